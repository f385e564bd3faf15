//! Adding a run. The run goes straight into its job's pending queue, on condition of its key alone.

use wasmcron_model::{Attachment, Change, Item, Name, Origin, RecordId, Run, RunId, Time, Version, Write};
use wasmcron_schedule::Slots;

use super::{Client, Connection, Result, Tries, body};
use crate::Read;
use crate::stored::{Action, Command, Envelope, INPUT, JobRecord, KeyRecord, OpenRun, Receipt, Waiting};

pub struct NewRun {
    /// The run's slot, and the instant before which it does not start.
    pub at: Time,
    pub input: Option<Vec<u8>>,
    pub key: Option<Key>,
    /// An operator's trigger is in the audit log, and its key counts for as long as history has the run.
    pub is_trigger: bool,
}

pub enum Key {
    Given(String),
    /// From [`child_key`](crate::child_key).
    Derived(Name),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Enqueued {
    pub id: RunId,
    /// `None` if the key is remembered for longer than its run's row.
    pub row: Option<Run>,
    /// The key was in use, so this is its earlier run.
    pub duplicate: bool,
}

/// What the store holds about a key.
enum Lookup {
    InUse(RunId, Option<Run>),
    /// With the version of its record, if it has one that has lapsed.
    Free(Option<Version>),
}

impl Key {
    /// The key's record under the job's present identity, and then under its former ones.
    fn ids(&self, job: &JobRecord) -> Vec<RecordId> {
        match self {
            Key::Given(key) => job.identities().map(|identity| KeyRecord::id(&identity.key_digest(key))).collect(),
            Key::Derived(digest) => vec![KeyRecord::id(digest)],
        }
    }
}

impl<C: Connection> Client<C> {
    /// The caller has checked that the job has room, by its cursor's count.
    pub async fn enqueue(&self, job: &JobRecord, new: NewRun, now: Time) -> Result<Enqueued, C> {
        job.refuse_if_monitor()?;
        let (mut tokens, slot) = (self.tokens(), Slots { first: new.at, last: new.at, count: 1 });
        let due = if new.is_trigger { new.at.max(now) } else { new.at };
        let mut row = job.waiting_row(tokens.run_id(), slot, Origin::Trigger, due);
        row.key = if let Some(Key::Given(key)) = &new.key { Some(key.replace('\0', "\u{fffd}")) } else { None };

        let input = new.input.map(|body| Item::Attach(Attachment { run: row.id.clone(), name: INPUT.into(), body }));
        let entry = Waiting::Pending(OpenRun { is_delayed: new.at > now, ..OpenRun::new(row.clone()) });
        let mut items = Vec::from_iter(input.into_iter().chain(entry.items()));
        items.extend(Envelope::added([&row], now).map(|added| added.item()));
        if new.is_trigger {
            let detail = (new.at != now).then(|| format!("for {}", new.at));
            let action = Action { run: Some(row.id.clone()), detail, ..self.action(Action::TRIGGER, &job.name, now) };
            items.extend(action.items(tokens.version()));
        }
        let added = Enqueued { id: row.id.clone(), row: Some(row), duplicate: false };

        let Some(key) = new.key else {
            // Only a copy of this write can have created the receipt, so the run is there whether it wins or loses.
            self.commit(Write::new(None, Change::Put(Receipt::Done.record(tokens.token(), now)), items)).await?;
            return Ok(added);
        };
        let record = KeyRecord { run: added.id.clone(), until: due.max(now) + KeyRecord::MEMORY };
        Ok(match self.use_key(&key.ids(job), &record, items, new.is_trigger, now).await? {
            Some((id, row)) if id != added.id => Enqueued { id, row, duplicate: true },
            _ => added,
        })
    }

    /// A handler's `cancel`. A key that has no run yet is used up, so the order of the two calls does not matter.
    pub async fn withdraw(&self, job: &JobRecord, key: &str, now: Time) -> Result<(), C> {
        let (ids, mut tokens) = (Key::Given(key.to_owned()).ids(job), self.tokens());
        let unused = KeyRecord { run: tokens.run_id(), until: now + KeyRecord::MEMORY };
        if let Some((run, Some(row))) = self.use_key(&ids, &unused, Vec::new(), false, now).await?
            && row.status.is_open()
        {
            let message = Envelope::command(&job.name, Command::Withdraw(run), now.micros().unsigned_abs());
            let receipt = Change::Put(Receipt::Done.record(tokens.token(), now));
            self.commit(Write::new(None, receipt, vec![message.item()])).await?;
        }
        Ok(())
    }

    /// The run that a key stands for.
    pub async fn keyed_run(&self, job: &JobRecord, key: &str) -> Result<Option<RunId>, C> {
        let found = self.look_up(&Key::Given(key.to_owned()).ids(job), true, Time::EPOCH).await?;
        Ok(if let Lookup::InUse(run, _) = found { Some(run) } else { None })
    }

    /// Stores the key with these items, or returns the run that it already stands for.
    async fn use_key(
        &self,
        ids: &[RecordId],
        record: &KeyRecord,
        items: Vec<Item>,
        goes_by_history: bool,
        now: Time,
    ) -> Result<Option<(RunId, Option<Run>)>, C> {
        // Most keys are new, so with only one place to look the write comes first.
        let mut found =
            if ids.len() == 1 { Lookup::Free(None) } else { self.look_up(ids, goes_by_history, now).await? };
        let mut tries = Tries::new();
        loop {
            let expect = match found {
                Lookup::InUse(run, row) => return Ok(Some((run, row))),
                Lookup::Free(expect) => expect,
            };
            let change = Change::Put(record.record(ids[0].clone(), self.tokens().version()));
            if self.commit(Write::new(expect, change, items.clone())).await? {
                return Ok(None);
            }
            found = self.look_up(ids, goes_by_history, now).await?;
            if matches!(found, Lookup::Free(_)) {
                self.try_again(&mut tries, "the key").await?;
            }
        }
    }

    async fn look_up(&self, ids: &[RecordId], goes_by_history: bool, now: Time) -> Result<Lookup, C> {
        let found = self.connection.read(Read::Get(ids.to_vec())).await?;
        for id in ids {
            let Some((_, KeyRecord { run, until })) = body(&found, id)? else { continue };
            let row = self.row(&run).await?;
            let is_recent = |row: &Run| row.ended.is_none_or(|ended| now < ended + KeyRecord::MEMORY);
            if now < until || row.as_ref().is_some_and(|row| goes_by_history || is_recent(row)) {
                return Ok(Lookup::InUse(run, row));
            }
        }
        Ok(Lookup::Free(ids.first().and_then(|id| found.record(id)).map(|record| record.version)))
    }
}
