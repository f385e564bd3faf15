//! The next write to one job's cursor. Every policy is a method of [`Transaction`].
//!
//! A transaction starts from the cursor at some version and becomes one write that is conditional on that version.
//! Nothing that it decides counts unless the write wins, so one that was made from a stale cursor is harmless.
//!
//! A run's way leads from [`slots`], [`commands`] or [`dependencies`] into a [`queue`], through [`admission`] and
//! [`placement`] to an attempt, and on to its [`endings`].

mod admission;
mod adoption;
mod alerts;
mod backfill;
mod commands;
mod dependencies;
mod edited;
mod endings;
mod forecast;
mod front;
mod groups;
mod health;
mod inbox;
mod keyed;
mod lending;
mod messages;
mod monitor;
mod placement;
mod pruning;
mod queue;
mod refusal;
mod rewind;
mod round_robin;
mod slots;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use wasmcron_model::{Change, Item, Name, RecordId, Retention, Run, Status, Time, Version, Write};
use wasmcron_schedule::Slots;

pub(crate) use admission::Claimant;
pub(crate) use adoption::Hosting;
pub use backfill::Backfill;
use edited::Edited;
use front::Front;
pub(crate) use inbox::{Inbox, PageSizes, Wanted};
pub use monitor::{Ping, Signal};
pub(crate) use placement::Candidate;
pub(crate) use queue::is_queued_slot;
pub use refusal::{MAX_WAITING, Refusal};
use round_robin::RoundRobin;

use crate::stored::{Cursor, Envelope, JobRecord, Join, Life, Message, Pauses, Queue, RunRecord, earliest};
use crate::write_limit::WriteLimit;
use crate::{Notice, Tokens};

pub(crate) struct Transaction<'a> {
    job: &'a JobRecord,
    /// The pauses of the whole namespace.
    pauses: &'a Pauses,
    now: Time,
    cursor: Edited<'a>,
    /// One for each queue.
    fronts: [Front; 2],
    round_robin: RoundRobin,
    /// The group of each run that ceases to count against it.
    left: Vec<Name>,
    /// The joins that this write changes, or with `None` deletes.
    joins: BTreeMap<RecordId, Option<Join>>,
    items: Vec<Item>,
    /// The run records that this write creates.
    detached: Vec<RunRecord>,
    pruning: Option<Retention>,
    notices: Vec<Notice>,
    limit: WriteLimit,
    /// The bytes of the saves that will go along.
    saves: usize,
    weighed: Cell<Weighed>,
    /// How long a host may take to learn of an invitation, beyond one poll.
    poll_delay: Duration,
}

/// The size of a transaction's first items and run records. It is asked for at every run, and both lists only grow.
#[derive(Clone, Copy, Default)]
struct Weighed {
    items: usize,
    detached: usize,
    bytes: usize,
}

/// A transaction as it goes to the store, and what follows if it wins.
pub(crate) struct Proposal {
    pub write: Write,
    pub cursor: Box<Cursor>,
    /// The version of the cursor, and of the run records.
    pub version: Version,
    pub detached: Vec<RunRecord>,
    pub prune: Option<Retention>,
    pub notices: Vec<Notice>,
}

impl<'a> Transaction<'a> {
    /// If the cursor has another generation than the job's record, the transaction begins by adopting that.
    pub fn new(job: &'a JobRecord, cursor: &'a Cursor, pauses: &'a Pauses, now: Time) -> Transaction<'a> {
        let mut transaction = Transaction {
            job,
            pauses,
            now,
            cursor: Edited::new(cursor),
            fronts: [Front::unread(cursor.admitted.head), Front::unread(cursor.pending.head)],
            round_robin: RoundRobin::unread(cursor.turns, job.policy().per_group, now),
            left: Vec::new(),
            joins: BTreeMap::new(),
            items: Vec::new(),
            detached: Vec::new(),
            pruning: None,
            notices: Vec::new(),
            limit: WriteLimit::default(),
            saves: 0,
            weighed: Cell::default(),
            poll_delay: Duration::ZERO,
        };
        if cursor.generation != job.generation {
            transaction.adopt();
        } else if job.parent.is_some() && matches!(job.life, Life::Deleting { .. }) {
            transaction.stop_runs();
        }
        transaction
    }

    pub fn with_poll_delay(self, poll_delay: Duration) -> Self {
        Transaction { poll_delay, ..self }
    }

    pub fn within(self, limit: WriteLimit, saves: usize) -> Transaction<'a> {
        Transaction { limit, saves, ..self }
    }

    /// Whether further work must be left to the next write.
    pub(crate) fn is_full(&self) -> bool {
        let Weighed { items, detached, bytes } = self.weighed.get();
        // Each detached or waiting run is written twice: in its record or its entry, and as a row.
        let runs = self.detached[detached..].iter().map(|record| 2 * record.run.row.size());
        let bytes = bytes + self.items[items..].iter().map(Item::size).chain(runs).sum::<usize>();
        self.weighed.set(Weighed { items: self.items.len(), detached: self.detached.len(), bytes });
        let joins = self.joins.values().flatten().map(Join::size);
        let waiting = self.fronts.iter().map(|front| 2 * front.unstored_bytes());
        self.saves + bytes + joins.chain(waiting).sum::<usize>() > self.limit.bytes()
    }

    pub fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    pub fn is_changed(&self) -> bool {
        let are_queues_changed = || self.fronts.iter().any(Front::is_changed) || self.round_robin.is_changed();
        self.cursor.is_changed() || !self.items.is_empty() || are_queues_changed()
    }

    pub fn propose(mut self, expect: Version, tokens: &mut Tokens) -> Proposal {
        self.forget_short_gaps();
        self.sign_for_parent();
        let (version, cursor) = (tokens.version(), &mut *self.cursor);
        (cursor.serial, cursor.clock) = (cursor.serial.wrapping_add(1), cursor.clock.max(self.now));
        let mut items = self.items;
        for (queue, front) in Queue::ALL.into_iter().zip(self.fronts).filter(|(_, front)| front.is_changed()) {
            items.push(queue.marker(&self.job.name, self.cursor.serial));
            front.write_to(&mut items);
        }
        self.round_robin.write_to(&self.job.name, self.cursor.serial, &mut items);
        if !self.left.is_empty() {
            items.push(Envelope::left(&self.job.name, self.left, self.cursor.serial).item());
        }
        items.extend(self.joins.into_iter().map(|(id, join)| {
            Item::Record(match join {
                Some(join) => Change::Put(join.record(id, version, self.now)),
                None => Change::Delete(id),
            })
        }));
        let inline_before = self.cursor.before.run.as_ref().map(|run| &run.row);
        let inline = self.cursor.run.as_ref().map(|run| &run.row).filter(|row| Some(*row) != inline_before);
        items.extend(inline.cloned().map(Item::History));
        for record in &self.detached {
            items.extend([Item::Record(Change::Put(record.record(version))), Item::History(record.run.row.clone())]);
        }
        let record = self.cursor.record(self.job, version, self.now);
        Proposal {
            write: Write::new(Some(expect), Change::Put(record), items),
            cursor: self.cursor.into_record(),
            version,
            detached: self.detached,
            prune: self.pruning,
            notices: self.notices,
        }
    }

    fn send(&mut self, to: &str, message: Message) {
        // The write that created the cursor has sent messages under its first serial.
        let tag = self.cursor.tag(&self.job.name, self.items.len() + 1);
        self.items.push(Envelope { to: to.to_owned(), tag, message }.item());
    }

    /// Writes a row for the last time, or for a skipped row, the latest.
    fn close(&mut self, row: Run, status: Status, at: Time) {
        let rows = &mut self.cursor.rows;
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
pub(crate) fn just_before(time: Time) -> Time {
    time - Duration::from_micros(1)
}
