//! Format 1 kept idempotency keys and joins as memos of one kind, each under the id of the run that it was about. That
//! id is the digest under which format 2 looks for them.

use serde::Deserialize;
use wasmcron_model::{Change, Item, Origin, Record, Run, RunId, Time, Version};

use crate::Identity;
use crate::stored::{Join, JoinState, KeyRecord, Tally};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Memo {
    /// With the due time of the run, while that is open.
    Used(Option<Time>),
    Join {
        tallies: Vec<Tally>,
        skipped: bool,
    },
}

/// Whether the run follows triggers of several jobs upstream. The follower of a single job cannot be told by its id.
pub(super) fn is_follower(namespace: &str, row: &Run) -> bool {
    row.origin == Origin::Trigger
        && Identity::new(namespace, &row.job, 0).join_key(row.slot, Some(&row.id), false) == row.first_shard()
}

impl Memo {
    /// `may_be_follower` says that a used id may be that of a join which is done.
    pub fn items(self, record: &Record, may_be_follower: bool, version: Version, now: Time) -> Vec<Item> {
        let run = RunId(record.id.key.clone());
        let join = |state, tallies| {
            let join = Join { run: run.clone(), state, tallies }.record(Join::id(&run), version, now);
            Item::Record(Change::Put(Record { due: record.due.or(join.due), ..join }))
        };
        match self {
            Memo::Join { tallies, skipped } => {
                let state = if skipped { JoinState::Skipped } else { JoinState::Open };
                vec![Item::Record(Change::Delete(record.id.clone())), join(state, tallies)]
            }
            Memo::Used(due) => {
                let until = record.due.unwrap_or(due.unwrap_or(now).max(now) + KeyRecord::MEMORY);
                let key = KeyRecord::new(run.clone(), until).record(record.id.clone(), version);
                let done = may_be_follower.then(|| join(JoinState::Done, Vec::new()));
                done.into_iter().chain([Item::Record(Change::Put(key))]).collect()
            }
        }
    }
}

/// In format 1 `trigger` found a key's run in history after its memo had expired. An open run with a key has a memo.
pub(super) fn may_have_lapsed_key(row: &Run) -> bool {
    row.origin == Origin::Trigger && row.shard == 0 && !row.status.is_open()
}

/// A key that counts for `trigger` alone. Hosts first look at it in a week, so that all do not come due with the upgrade.
pub(super) fn lapsed_key(row: &Run, version: Version, now: Time) -> Item {
    let record = KeyRecord::new(row.id.clone(), Time::EPOCH).record(KeyRecord::id(&row.id.0), version);
    Item::Record(Change::Put(Record { due: Some(now + KeyRecord::MEMORY), ..record }))
}
