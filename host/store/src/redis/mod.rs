//! The store on Redis or Valkey, alone or as a cluster.
//!
//! Every request is one Lua script, which makes it atomic and one round trip. `lua/keys.lua` has
//! the layout.

mod batch;
mod codec;
mod durability;
mod errors;
mod link;
mod scripts;
mod target;

use async_trait::async_trait;
use wasmcron_model::{
    Attachment, HistoryQuery, Kind, Poll, Record, RecordId, Retention, Run, RunId, Scan, Snapshot, Status, Time, Write,
};

use self::codec::Records;
use self::link::Link;
use self::scripts::{ATTACHMENTS, COMMIT, HISTORY, POLL, PRUNE, RECORDS, RUN};
use crate::{Options, Result, Store, StoreError};

/// The server does nothing else while a script runs, so long requests go in pieces.
const ROWS_PER_QUERY: u32 = 2_000;
const JOBS_PER_PRUNE: usize = 256;

/// Sorts after all UTF-8, and after every instant.
const PAST_ALL: &[u8] = b"\xff";

/// Names, and for each what is stored under it.
type Found = (Vec<String>, Vec<Option<Vec<u8>>>);

pub struct Redis {
    link: Link,
}

pub async fn open(options: &Options) -> Result<Redis> {
    Ok(Redis { link: Link::open(options).await? })
}

#[async_trait]
impl Store for Redis {
    async fn commit(&self, writes: &[Write]) -> Result<Vec<bool>> {
        let mut call = self.link.long_call(&COMMIT, writes.len() * batch::USUAL_ARGUMENTS);
        batch::encode(writes, &mut call)?;
        let verdicts: String = self.link.run(&call).await?;
        one_each(verdicts.bytes().map(|verdict| verdict == b'1').collect(), writes.len())
    }

    async fn poll(&self, poll: Poll) -> Result<Snapshot> {
        let (now, due, leases, holders) = self.link.run(self.link.call(&POLL).arg(poll.offset).arg(poll.limit)).await?;
        Ok(Snapshot { now: Time::from_micros(now), due: present(due)?, leases: present(leases)?, holders })
    }

    async fn get(&self, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        let wanted: Vec<String> = ids.iter().map(|id| codec::id(id.kind, &id.key)).collect();
        let found = self.link.run(self.link.call(&RECORDS).arg("get").arg(wanted)).await?;
        one_each(codec::records(found)?, ids.len())
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Record>> {
        let mut call = self.link.call(&RECORDS);
        match scan {
            Scan::Prefix { kind, prefix, after, limit } => {
                call.arg("range").arg(&range(*kind, prefix, after.as_deref())).arg(limit)
            }
            Scan::Holder { holder, limit } => call.arg("held").arg(holder).arg(limit),
        };
        present(self.link.run(&call).await?)
    }

    async fn count(&self, kind: Kind, prefix: &str) -> Result<u64> {
        self.link.run(self.link.call(&RECORDS).arg("count").arg(&range(kind, prefix, None))).await
    }

    async fn run(&self, id: &RunId) -> Result<Option<Run>> {
        let row: Option<Vec<u8>> = self.link.run(self.link.call(&RUN).arg(id.0.as_str())).await?;
        row.map(|row| codec::run(&id.0, &row)).transpose()
    }

    async fn history(&self, query: &HistoryQuery) -> Result<Vec<Run>> {
        let is_wanted = |status: &Status| query.status.is_none_or(|wanted| wanted == *status);
        let statuses: Vec<u8> = Status::ALL.iter().copied().filter(is_wanted).map(codec::letter).collect();
        let place = |slot: Time, id: &RunId| [&codec::instant(slot), id.0.as_bytes()].concat();
        let mut before = query.before.as_ref().map_or(PAST_ALL.to_vec(), |(slot, id)| place(*slot, id));
        let (mut runs, mut left) = (Vec::<Run>::new(), query.limit);
        while left > 0 {
            let (limit, had) = (left.min(ROWS_PER_QUERY), runs.len());
            let mut call = self.link.call(&HISTORY);
            let found: Found = self.link.run(call.arg(&statuses).arg(&before).arg(limit).arg(&query.job)).await?;
            for (id, row) in stored(found) {
                runs.push(codec::run(&id, &row)?);
            }
            let Some(last) = runs.last().filter(|_| runs.len() - had == limit as usize) else { break };
            (before, left) = (place(last.slot, &last.id), left - limit);
        }
        Ok(runs)
    }

    async fn attachments(&self, run: &RunId, prefix: &str, after: Option<&str>) -> Result<Vec<Attachment>> {
        let found = self.link.run(self.link.call(&ATTACHMENTS).arg(run.0.as_str()).arg(prefix).arg(after)).await?;
        let mut found: Vec<_> = stored(found).map(|(name, body)| Attachment { run: run.clone(), name, body }).collect();
        found.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(found)
    }

    async fn prune(&self, mut retentions: &[Retention]) -> Result<()> {
        while !retentions.is_empty() {
            let mut call = self.link.call(&PRUNE);
            for Retention { job, keep, before } in retentions.iter().take(JOBS_PER_PRUNE) {
                call.arg(job.as_str()).arg(keep).arg(&codec::instant(*before)[..]);
            }
            let finished: usize = self.link.run(&call).await?;
            retentions = retentions.get(finished..).unwrap_or_default();
        }
        Ok(())
    }

    async fn warnings(&self) -> Result<Vec<String>> {
        durability::warnings(&self.link).await
    }
}

/// The bounds of a lexical range of ids.
fn range(kind: Kind, prefix: &str, after: Option<&str>) -> [Vec<u8>; 2] {
    let bound = |edge: &[u8], key: &str, tail: &[u8]| [edge, codec::id(kind, key).as_bytes(), tail].concat();
    let from = after.filter(|after| *after >= prefix).map_or(bound(b"[", prefix, b""), |after| bound(b"(", after, b""));
    [from, bound(b"(", prefix, PAST_ALL)]
}

fn present(records: Records) -> Result<Vec<Record>> {
    Ok(codec::records(records)?.into_iter().flatten().collect())
}

fn stored((names, values): Found) -> impl Iterator<Item = (String, Vec<u8>)> {
    names.into_iter().zip(values).filter_map(|(name, value)| Some((name, value?)))
}

fn one_each<T>(answers: Vec<T>, questions: usize) -> Result<Vec<T>> {
    (answers.len() == questions).then_some(answers).ok_or_else(|| StoreError::corrupt("a reply of the wrong length"))
}
