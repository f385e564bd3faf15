//! The next write to one job. Every policy is a method of [`Draft`].
//!
//! A draft starts from the job's record at some version and becomes one write that is conditional
//! on that version. Nothing that it decides counts unless the write wins, so a draft made from a
//! stale record is harmless.

mod attempts;
mod backfill;
mod orders;
mod queue;
mod revisions;
mod slots;
#[cfg(test)]
mod tests;

use wasmcron_model::{Change, Item, Origin, Retention, Run, RunId, Status, Time, Version, Write};
use wasmcron_schedule::Slots;

pub(crate) use attempts::Claimant;
pub use backfill::Backfill;
pub use orders::Refusal;
use queue::Queue;
pub(crate) use revisions::Hosting;

use crate::stored::{JobRecord, Letter, OpenRun};
use crate::{Notice, Tokens};

pub struct Draft<'a> {
    namespace: &'a str,
    now: Time,
    before: &'a JobRecord,
    job: JobRecord,
    queue: Queue,
    items: Vec<Item>,
    /// Runs whose attempt this write opens in records of their own.
    detached: Vec<OpenRun>,
    notices: Vec<Notice>,
}

/// A draft as it goes to the store, and what follows if it wins.
pub(crate) struct Proposal {
    pub write: Write,
    pub job: JobRecord,
    pub version: Version,
    pub detached: Vec<(OpenRun, Version)>,
    pub prune: Option<Retention>,
    pub notices: Vec<Notice>,
}

impl<'a> Draft<'a> {
    pub fn new(namespace: &'a str, job: &'a JobRecord, now: Time) -> Draft<'a> {
        Draft {
            namespace,
            now,
            before: job,
            job: job.clone(),
            queue: Queue::unread(job.queue.head),
            items: Vec::new(),
            detached: Vec::new(),
            notices: Vec::new(),
        }
    }

    pub fn job(&self) -> &JobRecord {
        &self.job
    }

    /// Takes in [`Letter::first_page`], which must have been read after the job's record.
    /// Call it before anything else that touches the queue.
    pub fn read_inbox(&mut self, page: Vec<Letter>) {
        for message in self.queue.read(page) {
            self.items.push(Item::Record(Change::Delete(message.id())));
            if let Letter::Returned { run, ending, at } = message {
                self.job.detached = self.job.detached.saturating_sub(1);
                if let Some(run) = self.settle(run, ending, at) {
                    self.enqueue(Letter::Run(run));
                }
            }
        }
        self.job.queue.head = self.queue.head();
    }

    pub fn is_changed(&self) -> bool {
        self.job != *self.before || !self.items.is_empty() || self.queue.is_changed()
    }

    /// The write that an operator's command commits, on condition of the version that was read.
    pub fn into_write(mut self, expect: Version, tokens: &mut Tokens) -> Write {
        // Hosts decide again whether the job can run.
        self.job.parked = false;
        self.propose(Some(expect), tokens).write
    }

    pub(crate) fn propose(mut self, expect: Option<Version>, tokens: &mut Tokens) -> Proposal {
        let version = tokens.version();
        self.job.serial = self.job.serial.wrapping_add(1);
        let mut items = self.items;
        self.queue.write_to(&mut items, version);
        let seated_before = self.before.run.as_ref().map(|run| &run.row);
        let seated = self.job.run.as_ref().map(|run| &run.row).filter(|row| Some(*row) != seated_before);
        items.extend(seated.cloned().map(Item::History));
        for run in &self.detached {
            items.extend([Item::Record(Change::Put(run.detached(version))), Item::History(run.row.clone())]);
        }
        let pruned = self.job.rows.pruned != self.before.rows.pruned;
        let policy = self.job.policy();
        Proposal {
            write: Write { expect, change: Change::Put(self.job.record(version)), items },
            prune: pruned.then(|| Retention {
                job: self.job.name.clone(),
                keep: policy.history,
                before: self.now - policy.keep_for,
            }),
            job: self.job,
            version,
            detached: self.detached.into_iter().map(|run| (run, version)).collect(),
            notices: self.notices,
        }
    }

    /// Decides to prune, if that is due. Pruning itself follows the write.
    pub(crate) fn prune(&mut self) {
        if self.job.prune_due().is_none_or(|due| due > self.now) {
            return;
        }
        let (keep, before) = (self.job.policy().history, self.now - self.job.policy().keep_for);
        let rows = &mut self.job.rows;
        let any_left = rows.newest >= Some(before);
        rows.count = if any_left { rows.count.min(keep.into()) } else { 0 };
        rows.oldest = rows.oldest.max(Some(before)).filter(|_| any_left);
        rows.pruned = Some(self.now);
    }

    fn waiting_row(&self, id: RunId, slots: Slots, origin: Origin, due: Time) -> Run {
        Run {
            id,
            job: self.job.name.clone(),
            slot: slots.first,
            last_slot: slots.last,
            count: slots.count,
            shard: 0,
            origin,
            status: Status::Waiting,
            reason: None,
            due: Some(due),
            ended: None,
            result: None,
            attempts: Vec::new(),
        }
    }

    /// Writes a row for the last time, or for a skipped row, the latest.
    fn close(&mut self, row: Run, status: Status, at: Time) {
        let rows = &mut self.job.rows;
        rows.count = rows.count.saturating_add(1);
        rows.oldest.get_or_insert(at);
        rows.newest = rows.newest.max(Some(at));
        self.items.push(Item::History(Run { status, due: None, ended: Some(at), ..row }));
    }
}

fn one(slot: Time) -> Slots {
    Slots { first: slot, last: slot, count: 1 }
}

/// Slot ranges exclude their start, so this is how one begins at `time` itself.
fn just_before(time: Time) -> Time {
    time - std::time::Duration::from_micros(1)
}
