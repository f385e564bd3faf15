//! The next write to one job. Every policy is a method of [`Draft`].
//!
//! A draft starts from the job's record at some version and becomes one write that is conditional
//! on that version. Nothing that it decides counts unless the write wins, so a draft made from a
//! stale record is harmless.
//!
//! A run's way leads from [`slots`], [`orders`] or [`mail`] into the [`queue`], through
//! [`admission`] and [`placement`] to an attempt, and on to its [`endings`].

mod admission;
mod alerts;
mod backfill;
mod dependencies;
mod edited;
mod endings;
mod line;
mod mail;
mod monitor;
mod orders;
mod placement;
mod queue;
mod revisions;
mod slots;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use wasmcron_model::{Change, Item, Retention, Run, RunId, Status, Time, Version, Write};
use wasmcron_schedule::Slots;

pub(crate) use admission::Claimant;
pub use backfill::Backfill;
use edited::Edited;
use line::Line;
pub use mail::Inbox;
pub use monitor::{Ping, Signal};
pub use orders::{MAX_WAITING, Refusal};
pub(crate) use placement::Candidate;
pub(crate) use revisions::Hosting;

use crate::stored::{JobRecord, Mail, Memo, Message, RunRecord, earliest};
use crate::write_limit::WriteLimit;
use crate::{Notice, Tokens};

pub struct Draft<'a> {
    namespace: &'a str,
    now: Time,
    job: Edited<'a>,
    /// One for each lane of the inbox.
    lines: [Line; 2],
    /// The memos that this write changes: each with its expiry if it has one, or `None` to delete it.
    memos: BTreeMap<RunId, Option<(Memo, Option<Time>)>>,
    items: Vec<Item>,
    /// The run records that this write creates.
    detached: Vec<RunRecord>,
    notices: Vec<Notice>,
    limit: WriteLimit,
    /// The bytes of the saves that will go along.
    saves: usize,
}

/// A draft as it goes to the store, and what follows if it wins.
pub(crate) struct Proposal {
    pub write: Write,
    pub job: Box<JobRecord>,
    /// Of the job's record, and of the run records.
    pub version: Version,
    pub detached: Vec<RunRecord>,
    pub prune: Option<Retention>,
    pub notices: Vec<Notice>,
}

impl<'a> Draft<'a> {
    pub fn new(namespace: &'a str, job: &'a JobRecord, now: Time) -> Draft<'a> {
        Draft {
            namespace,
            now,
            job: Edited::new(job),
            lines: [Line::unread(job.admitted.head), Line::unread(job.queue.head)],
            memos: BTreeMap::new(),
            items: Vec::new(),
            detached: Vec::new(),
            notices: Vec::new(),
            limit: WriteLimit::default(),
            saves: 0,
        }
    }

    pub(crate) fn within(self, limit: WriteLimit, saves: usize) -> Draft<'a> {
        Draft { limit, saves, ..self }
    }

    /// Whether further work must be left to the next write.
    pub(crate) fn is_full(&self) -> bool {
        let items = self.items.iter().map(Item::size);
        let memos = self.memos.values().flatten().map(|(memo, _)| memo.size());
        // Each of these runs is written twice: in its record or its letter, and as a row.
        let runs = self.detached.iter().map(|record| &record.run.row).chain(self.lines.iter().flat_map(Line::unstored));
        self.saves + items.chain(memos).chain(runs.map(|row| 2 * row.size())).sum::<usize>() > self.limit.bytes()
    }

    pub fn job(&self) -> &JobRecord {
        &self.job
    }

    pub fn is_changed(&self) -> bool {
        self.job.is_changed() || !self.items.is_empty() || self.lines.iter().any(Line::is_changed)
    }

    /// The write that an operator's command commits, on condition of the version that was read.
    pub fn into_write(mut self, expect: Version, tokens: &mut Tokens) -> Write {
        // Hosts decide again whether the job can run.
        self.job.parked = false;
        self.propose(Some(expect), tokens).write
    }

    pub(crate) fn propose(mut self, expect: Option<Version>, tokens: &mut Tokens) -> Proposal {
        self.subscribe(expect.is_none());
        let version = tokens.version();
        self.job.serial = self.job.serial.wrapping_add(1);
        let mut items = self.items;
        self.lines.into_iter().for_each(|line| line.write_to(&mut items, version));
        items.extend(self.memos.into_iter().map(|(run, memo)| {
            Item::Record(match memo {
                Some((memo, expires)) => Change::Put(memo.record(&run, version, expires)),
                None => Change::Delete(Memo::id(&run)),
            })
        }));
        let seated_before = self.job.before.run.as_ref().map(|run| &run.row);
        let seated = self.job.run.as_ref().map(|run| &run.row).filter(|row| Some(*row) != seated_before);
        let can_wait = self.job.unlisted().is_some_and(|row| row.slot > self.job.before.cursor);
        items.extend(seated.filter(|_| !can_wait).cloned().map(Item::History));
        for record in &self.detached {
            items.extend([Item::Record(Change::Put(record.record(version))), Item::History(record.run.row.clone())]);
        }
        let first_line_only = expect.is_some() && self.job.differs_in_pulse_only(self.job.before);
        let pruned = self.job.rows.pruned != self.job.before.rows.pruned;
        Proposal {
            write: Write { expect, change: Change::Put(self.job.record(version)), items, first_line_only },
            prune: pruned.then(|| Retention {
                job: self.job.name.clone(),
                keep: self.job.rows_to_keep(),
                before: self.now - self.job.policy().keep_for,
            }),
            job: self.job.into_record(),
            version,
            detached: self.detached,
            notices: self.notices,
        }
    }

    /// Decides to prune, if that is due. Pruning itself follows the write.
    pub(crate) fn prune(&mut self) {
        if self.job.prune_due().is_none_or(|due| due > self.now) {
            return;
        }
        let (keep, before) = (self.job.rows_to_keep(), self.now - self.job.policy().keep_for);
        let rows = &mut self.job.rows;
        let any_left = rows.newest >= Some(before);
        rows.count = if any_left { rows.count.min(keep.into()) } else { 0 };
        rows.oldest = rows.oldest.max(Some(before)).filter(|_| any_left);
        rows.pruned = Some(self.now);
    }

    /// Another job gets this job's messages in the order in which they were sent.
    fn send(&mut self, to: &str, message: Message) {
        let tag = format!("{}/{:016x}/{:08x}", self.job.name, self.job.serial, self.items.len());
        self.items.push(Mail { to: to.to_owned(), tag, message }.into_item());
    }

    /// Writes a row for the last time, or for a skipped row, the latest.
    fn close(&mut self, row: Run, status: Status, at: Time) {
        let rows = &mut self.job.rows;
        rows.count = rows.count.saturating_add(1);
        rows.oldest = earliest([rows.oldest, Some(at)]);
        rows.newest = rows.newest.max(Some(at));
        self.items.push(Item::History(Run { status, due: None, ended: Some(at), ..row }));
    }
}

fn one(slot: Time) -> Slots {
    Slots { first: slot, last: slot, count: 1 }
}

fn slots_of(row: &Run) -> Slots {
    Slots { first: row.slot, last: row.last_slot, count: row.count }
}

/// Slot ranges exclude their start, so this is how one begins at `time` itself.
fn just_before(time: Time) -> Time {
    time - std::time::Duration::from_micros(1)
}
