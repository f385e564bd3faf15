//! Setting, pausing, deleting and reading keyed schedules.
//!
//! A keyed cursor is written only around its slots, so a change writes that cursor itself, a thousand of them in one
//! commit. If the cursor stays busy, the change goes as a message, which cannot starve.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use wasmcron_model::{Change, Item, Kind, Record, RecordId, Scan, Time, Version, Write};
use wasmcron_schedule::{Options, Schedule};

use super::{Client, Connection, Result, body, live};
use crate::job::Transaction;
use crate::stored::{
    Action, Cursor, Edit, EditOutcome, Envelope, JobRecord, Keyed, NamespaceRecord, Parent, Receipt, StoredJob,
    address, decode, key_of,
};
use crate::{Found, Read, Refusal};

/// The most changes in one request, and the most schedules on one page.
pub const MAX_SCHEDULE_CHANGES: usize = 1_000;
const MAX_KEY_BYTES: usize = 256;
/// The input is part of the cursor, which each slot writes twice.
const MAX_INPUT_BYTES: usize = 16 << 10;
/// A commit takes on no further write once it is past this size.
const COMMIT_BYTES: usize = 768 << 10;
const DIRECT_TRIES: usize = 2;

/// A change whose key and settings have been checked. Each constructor's error is a sentence for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScheduleChange {
    key: String,
    edit: Edit,
    /// The one write that carries the change consumes this record, so it cannot land again after a later change.
    pub consumes: Option<RecordId>,
}

/// A keyed schedule as the store holds it.
pub struct KeyedSchedule {
    pub key: String,
    pub schedule: Schedule,
    pub input: Option<String>,
    /// By a pause of its own, not of its job.
    pub paused: bool,
    /// The job that the cursor follows.
    pub job: JobRecord,
    pub cursor: Cursor,
}

type Checked<T> = std::result::Result<T, String>;

pub fn check_schedule_key(key: &str) -> Checked<()> {
    if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
        return Err(format!("a schedule's key must have 1 to {MAX_KEY_BYTES} bytes, and this has {}", key.len()));
    }
    key.chars().find(|c| c.is_control()).map_or(Ok(()), |c| Err(format!("a schedule's key must not contain {c:?}")))
}

impl ScheduleChange {
    pub fn set(key: &str, expression: &str, timezone: Option<&str>, input: Option<String>) -> Checked<ScheduleChange> {
        if input.as_ref().is_some_and(|input| input.len() > MAX_INPUT_BYTES) {
            let limit = MAX_INPUT_BYTES >> 10;
            return Err(format!("a schedule's input is longer than {limit} KiB; pass a reference to the data"));
        }
        let schedule = Schedule::parse(expression, Options { timezone, ..Options::default() });
        ScheduleChange::new(key, Edit::Set { schedule: schedule.map_err(|error| error.to_string())?, input })
    }

    pub fn pause(key: &str) -> Checked<ScheduleChange> {
        ScheduleChange::new(key, Edit::Pause)
    }

    pub fn resume(key: &str) -> Checked<ScheduleChange> {
        ScheduleChange::new(key, Edit::Resume)
    }

    pub fn delete(key: &str) -> Checked<ScheduleChange> {
        ScheduleChange::new(key, Edit::Delete)
    }

    fn new(key: &str, edit: Edit) -> Checked<ScheduleChange> {
        check_schedule_key(key).map(|()| ScheduleChange { key: key.to_owned(), edit, consumes: None })
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn is_set(&self) -> bool {
        matches!(self.edit, Edit::Set { .. })
    }
}

impl KeyedSchedule {
    /// `None` if the schedule has been deleted.
    fn new(parent: &Arc<Parent>, address: &str, cursor: Cursor) -> Option<KeyedSchedule> {
        let (key, schedule, keyed) = (key_of(address)?, cursor.follows.schedule.clone()?, cursor.keyed.as_ref()?);
        let (input, paused) = (keyed.input.clone(), keyed.pauses.is_paused());
        Some(KeyedSchedule { key, schedule, input, paused, job: parent.job_for(address, &cursor), cursor })
    }

    /// The next slot that will run, unless the schedule or its job is paused then.
    pub fn next(&self, now: Time) -> Option<Time> {
        self.cursor.next_to_run(&self.job, now)
    }
}

/// A change on its way, and where its outcome goes. Until that is certain, it is what the last write would have done.
type Pending<'a> = (&'a ScheduleChange, &'a mut Option<EditOutcome>);

impl<C: Connection> Client<C> {
    /// Returns an outcome for each change. The changes of one key apply in their order.
    pub async fn change_schedules(&self, job: &str, changes: &[ScheduleChange]) -> Result<Vec<EditOutcome>, C> {
        let mut outcomes = vec![None; changes.len()];
        let mut left: Vec<Pending> = changes.iter().zip(&mut outcomes).collect();
        while !left.is_empty() {
            let mut keys = BTreeSet::new();
            let mut distinct: Vec<Pending> =
                left.extract_if(.., |(change, _)| keys.insert(change.key.clone())).collect();
            for _ in 0..DIRECT_TRIES {
                if !distinct.is_empty() {
                    distinct = self.write_changes(job, distinct).await?;
                }
            }
            for (change, outcome) in distinct {
                settle(outcome, self.send_change(job, change).await?);
            }
        }
        Ok(outcomes.into_iter().flatten().collect())
    }

    /// Returns the changes whose cursors were busy.
    async fn write_changes<'a>(&self, name: &str, changes: Vec<Pending<'a>>) -> Result<Vec<Pending<'a>>, C> {
        let now = self.now().await?;
        let addresses = Vec::from_iter(changes.iter().map(|(change, _)| address(name, &change.key)));
        let ids = addresses.iter().flat_map(|address| [Cursor::id(address), Keyed::edits_marker(address)]);
        let ids = [JobRecord::id(name), Cursor::id(name), NamespaceRecord::id()].into_iter().chain(ids).collect();
        let found = self.connection.read(Read::Get(ids)).await?;
        let (_, job) = live(name, body(&found, &JobRecord::id(name))?)?;
        if changes.iter().any(|(change, _)| change.is_set()) {
            job.refuse_if_monitor()?;
        }
        let parent = Parent::new(job, body(&found, &Cursor::id(name))?.map(|(_, cursor)| cursor));
        let namespace: NamespaceRecord = body(&found, &NamespaceRecord::id())?.map(|(_, it)| it).unwrap_or_default();
        let records = BTreeMap::from_iter(found.records.iter().map(|record| (&record.id, record)));

        let (mut busy, mut writes, mut written, mut tokens) = (Vec::new(), Vec::new(), Vec::new(), self.tokens());
        for ((change, outcome), address) in changes.into_iter().zip(&addresses) {
            if records.contains_key(&Keyed::edits_marker(address)) {
                busy.push((change, outcome));
                continue;
            }
            let record = records.get(&Cursor::id(address));
            let cursor = record.map(|record| decode(record)).transpose()?.unwrap_or_else(|| Cursor::vacant(now));
            let job = parent.job_for(address, &cursor);
            let mut transaction = Transaction::new(&job, &cursor, &namespace.pauses, now);
            settle(outcome, transaction.edit(&change.edit));
            if transaction.is_changed() {
                let mut write = transaction.propose(Version(0), &mut tokens).write;
                write.items.extend(self.items_of(name, change, now));
                let (expect, uses_reserve) = (record.map(|record| record.version), !change.is_set());
                writes.push(Write { expect, uses_reserve, ..write });
                written.push((change, outcome));
            }
        }
        let creates = writes.iter().any(|write| write.expect.is_none());
        let verdicts = self.commit_in_parts(writes).await?;
        busy.extend(written.into_iter().zip(verdicts).filter(|(_, won)| !won).map(|(change, _)| change));
        if creates {
            self.confirm_live(name).await?;
        }
        Ok(busy)
    }

    /// What goes into the one write that carries a change. Applications set schedules by the million, so only the other
    /// changes are in the audit log.
    fn items_of(&self, job: &str, change: &ScheduleChange, now: Time) -> Vec<Item> {
        let verb = match change.edit {
            _ if change.consumes.is_some() || self.origin.is_empty() => None,
            Edit::Set { .. } => None,
            Edit::Pause => Some("schedule pause"),
            Edit::Resume => Some("schedule resume"),
            Edit::Delete => Some("schedule delete"),
        };
        let action = verb.map(|verb| Action { detail: Some(change.key.clone()), ..self.action(verb, job, now) });
        let audit = action.iter().flat_map(|action| action.items(self.tokens().version()));
        audit.chain(change.consumes.clone().map(Item::Consume)).collect()
    }

    pub(super) async fn commit_in_parts(&self, mut writes: Vec<Write>) -> Result<Vec<bool>, C> {
        let mut verdicts = Vec::new();
        while !writes.is_empty() {
            let mut bytes = 0;
            let fits = |write: &&Write| {
                let before = bytes;
                bytes += write.size();
                before <= COMMIT_BYTES
            };
            let rest = writes.split_off(writes.iter().take_while(fits).count());
            verdicts.extend(self.connection.commit(std::mem::replace(&mut writes, rest)).await?);
        }
        Ok(verdicts)
    }

    /// A deletion or a rename that began after this check finds the cursors that were created before it.
    async fn confirm_live(&self, name: &str) -> Result<(), C> {
        let stored = self.get::<StoredJob>(JobRecord::id(name)).await?;
        if stored.as_ref().is_some_and(|(_, stored)| stored.tombstone().is_some_and(|it| !it.clearing)) {
            self.finish_removal(name).await?;
        }
        Ok(live(name, stored).map(drop)?)
    }

    async fn send_change(&self, job: &str, change: &ScheduleChange) -> Result<EditOutcome, C> {
        let (address, now, receipt) = (address(job, &change.key), self.now().await?, self.connection.token());
        let marker = Record::plain(Keyed::edits_marker(&address), Version(0), Vec::new());
        let mut items = self.items_of(job, change, now);
        items.extend([
            Envelope::edit(&address, change.edit.clone(), receipt, now).item(),
            Item::Record(Change::Put(marker)),
        ]);
        let write = Write::new(None, Change::Put(Receipt::Sent.record(receipt, now)), items);
        self.commit(Write { uses_reserve: !change.is_set(), ..write }).await?;
        match self.await_answer(&address, receipt, !change.is_set()).await? {
            Receipt::Edited(outcome) => Ok(outcome),
            _ => Err(Refusal::Unanswered.into()),
        }
    }

    pub async fn schedule(&self, job: &str, key: &str) -> Result<Option<KeyedSchedule>, C> {
        let address = address(job, key);
        let found = self.connection.read(Read::Get(vec![JobRecord::id(job), Cursor::id(&address)])).await?;
        let parent = parent_in::<C>(&found, job)?;
        Ok(body(&found, &Cursor::id(&address))?.and_then(|(_, cursor)| KeyedSchedule::new(&parent, &address, cursor)))
    }

    /// The schedules whose keys start with `prefix` and come after `after`, in the order of their keys.
    pub async fn schedules(
        &self,
        job: &str,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<KeyedSchedule>, C> {
        let parent = parent_in::<C>(&self.connection.read(Read::Get(vec![JobRecord::id(job)])).await?, job)?;
        let (mut schedules, mut after) = (Vec::new(), after.map(|key| address(job, key).to_string()));
        // The cursors of deleted schedules take up places, so a further page is a large one.
        let mut page = limit.min(MAX_SCHEDULE_CHANGES);
        while schedules.len() < limit {
            let records = self.keyed_cursors(job, prefix, &mut after, page).await?;
            for record in &records {
                schedules.extend(KeyedSchedule::new(&parent, &record.id.key, decode(record)?));
            }
            if records.len() < std::mem::replace(&mut page, MAX_SCHEDULE_CHANGES) {
                break;
            }
        }
        schedules.truncate(limit);
        Ok(schedules)
    }

    /// The page of a job's keyed cursors that follows the address `after`, which it moves on.
    pub(super) async fn keyed_cursors(
        &self,
        job: &str,
        prefix: &str,
        after: &mut Option<String>,
        limit: usize,
    ) -> Result<Vec<Record>, C> {
        let (kind, prefix, limit) = (Kind::Schedule, address(job, prefix).to_string(), limit as u32);
        let records =
            self.connection.read(Read::Scan(Scan::Prefix { kind, prefix, after: after.take(), limit })).await?.records;
        *after = records.last().map(|record| record.id.key.to_string());
        Ok(records)
    }
}

/// A write that has landed reads as lost if it was sent twice. The next try then finds nothing to do, and the outcome is
/// still that of the write.
fn settle(outcome: &mut Option<EditOutcome>, latest: EditOutcome) {
    if outcome.is_none() || matches!(latest, EditOutcome::Created | EditOutcome::Changed) {
        *outcome = Some(latest);
    }
}

/// A job that is being deleted or renamed can still be read.
fn parent_in<C: Connection>(found: &Found, name: &str) -> Result<Arc<Parent>, C> {
    let job = match body(found, &JobRecord::id(name))? {
        Some((_, StoredJob::Job(job))) => job,
        other => live(name, other)?.1,
    };
    Ok(Parent::new(job, None))
}
