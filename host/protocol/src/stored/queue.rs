//! A job's two queues, in which each waiting run has a record of its own.

use serde::{Deserialize, Serialize};
use wasmcron_model::{Change, Item, Kind, Name, Origin, Record, RecordId, Run, Scan, Status, Time, Version};
use wasmcron_schedule::Schedule;

use super::{Group, OpenRun, address_of, encode};
use crate::Identity;

/// Each queue is served in the order in which its runs are due, and neither holds up the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// Open runs that wait for an attempt.
    Admitted = 0,
    /// Runs that the overlap policy has yet to admit. Anyone may add one, together with a message that says so. Those
    /// of a [`Group`] are kept in its queue.
    Pending = 1,
}

impl Queue {
    pub const ALL: [Queue; 2] = [Queue::Admitted, Queue::Pending];
    /// The most entries, or messages, that one write to a cursor considers.
    pub const PAGE: u32 = 512;

    pub fn prefix(self, job: &str) -> String {
        format!("{job}/{}/", self as u8)
    }

    /// Reads the queue's marker, and then its first entries.
    pub(crate) fn first_page(self, job: &str, entries: u32) -> Scan {
        Scan::Prefix { kind: Kind::Inbox, prefix: self.prefix(job), after: None, limit: entries + 1 }
    }

    /// Where a waiting row is kept, if it is in this queue and has this [edition](OpenRun::edition).
    pub fn id_of(self, row: &Run, edition: u32) -> RecordId {
        let of_group =
            Group::of(row).filter(|_| self == Queue::Pending).map(|group| Group::queue_prefix(&row.job, &group));
        let key = format!(
            "{}{:016x}/{}",
            of_group.unwrap_or_else(|| self.prefix(&address_of(row))),
            place(row).micros(),
            row.id
        );
        RecordId::new(Kind::Inbox, if edition == 0 { key } else { format!("{key}~{edition:08x}") })
    }

    /// Finds a row's entry in the pending queue, whatever its edition.
    pub(crate) fn find_pending(row: &Run) -> Scan {
        Scan::Prefix { kind: Kind::Inbox, prefix: Queue::Pending.id_of(row, 0).key.into(), after: None, limit: 1 }
    }

    /// The marker holds the serial of the cursor's last write to the queue. A reader can tell from it that a page is
    /// newer than its copy of the cursor, which the cursor's version does not tell once the store has lost writes.
    pub(crate) fn marker(self, job: &str, serial: u64) -> Item {
        let id = RecordId::new(Kind::Inbox, self.prefix(job));
        Item::Record(Change::Put(Record::plain(id, Version(0), encode(&serial))))
    }

    pub fn is_marker(id: &RecordId) -> bool {
        id.kind == Kind::Inbox && id.key.ends_with('/')
    }
}

pub(crate) fn place(row: &Run) -> Time {
    row.due.unwrap_or(row.slot)
}

/// Whether a `replace` may move the run at any moment, with no write to its job's cursor.
pub(crate) fn is_movable(row: &Run) -> bool {
    row.key.is_some() && row.origin == Origin::Trigger && row.status == Status::Waiting && row.attempts.is_empty()
}

/// An entry of a queue. Only a write to the job's cursor takes one out for good.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Waiting {
    Admitted(OpenRun),
    Pending(OpenRun),
    /// Consecutive slots that are pending as one row, however many they are.
    Slots {
        row: Run,
        schedule: Schedule,
        turn_ends: Time,
        /// The job that queued them, if that has since been merged into this one, which may have had the same slots.
        /// Their runs' ids derive from it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        queued_by: Option<Identity>,
    },
}

impl Waiting {
    pub fn queue(&self) -> Queue {
        if matches!(self, Waiting::Admitted(_)) { Queue::Admitted } else { Queue::Pending }
    }

    /// The group in whose queue the entry is kept.
    pub fn group(&self) -> Option<Name> {
        if let Waiting::Pending(run) = self { Group::of(&run.row) } else { None }
    }

    pub fn row(&self) -> &Run {
        match self {
            Waiting::Admitted(run) | Waiting::Pending(run) => &run.row,
            Waiting::Slots { row, .. } => row,
        }
    }

    pub(crate) fn row_mut(&mut self) -> &mut Run {
        match self {
            Waiting::Admitted(run) | Waiting::Pending(run) => &mut run.row,
            Waiting::Slots { row, .. } => row,
        }
    }

    pub fn id(&self) -> RecordId {
        self.queue().id_of(self.row(), if let Waiting::Pending(run) = self { run.edition } else { 0 })
    }

    /// The entry and its history row. No write is conditional on an entry's version.
    pub fn items(&self) -> [Item; 2] {
        let record = Record::plain(self.id(), Version(0), encode(self));
        [Item::History(self.row().clone()), Item::Record(Change::Put(record))]
    }
}
