//! What a store can be asked.

use crate::{Kind, Name, Record, RecordId, Run, RunId, Status, Time, Version};

/// One atomic, conditional change: all of it lands if the record's version is `expect` and all that it
/// [consumes](Item::Consume) exists, or none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    /// `None` means that the record must not exist.
    pub expect: Option<Version>,
    pub change: Change,
    /// They land with the change, in order: of two for one key, the later counts.
    /// None of them names a record that a write of the same batch is conditional on.
    pub items: Vec<Item>,
    /// A store that is full still takes a commit whose writes all have this set. It is for deleting, and for the few
    /// small records without which nothing can be deleted.
    pub uses_reserve: bool,
}

impl Write {
    pub fn new(expect: Option<Version>, change: Change, items: Vec<Item>) -> Write {
        Write { expect, change, items, uses_reserve: false }
    }

    pub fn using_reserve(self) -> Write {
        Write { uses_reserve: true, ..self }
    }

    /// The records that must exist for it to win.
    pub fn consumed(&self) -> impl Iterator<Item = &RecordId> {
        self.items.iter().filter_map(|item| if let Item::Consume(id) = item { Some(id) } else { None })
    }

    /// Roughly what it weighs on the wire.
    pub fn size(&self) -> usize {
        self.change.size() + self.items.iter().map(Item::size).sum::<usize>()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Creates or replaces. The new version may equal the old one, to guard items and no more.
    Put(Record),
    Delete(RecordId),
}

impl Change {
    pub fn id(&self) -> &RecordId {
        match self {
            Change::Put(record) => &record.id,
            Change::Delete(id) => id,
        }
    }

    fn size(&self) -> usize {
        self.id().key.len() + if let Change::Put(record) = self { record.body.len() } else { 0 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    Record(Change),
    /// Deletes a record that the write acts on, and makes the write lose if that did not exist before the batch. So a
    /// store that rolled back takes no write that rests on what it has lost. No other write of the batch names the record.
    Consume(RecordId),
    /// Creates or replaces the history row with this run's id, also if that row was another job's.
    History(Run),
    /// Deletes a history row and its attachments, if there is one.
    Forget {
        job: Name,
        run: RunId,
    },
    /// Creates or replaces an attachment.
    Attach(Attachment),
}

impl Item {
    /// Roughly what it weighs on the wire.
    pub fn size(&self) -> usize {
        match self {
            Item::Record(change) => change.size(),
            Item::Consume(id) => id.key.len(),
            Item::History(run) => run.size(),
            Item::Forget { run, .. } => run.0.len(),
            Item::Attach(attachment) => attachment.name.len() + attachment.body.len(),
        }
    }
}

/// Bytes that live as long as their run's history row: its input, its checkpoint, a piece of its log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attachment {
    pub run: RunId,
    /// ASCII. A run has at most a few thousand attachments.
    pub name: String,
    pub body: Vec<u8>,
}

/// Which of the due records a poll returns, counted from the one that was due first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Poll {
    pub offset: u32,
    pub limit: u32,
}

/// The answer to a poll.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// The store's clock, read while it answered.
    pub now: Time,
    /// Records whose due time is `now` or earlier, in that order; ties in any stable order. Those of kind `Inbox` come
    /// with an empty body: it may be large, and a host only needs to know that they are there.
    pub due: Vec<Record>,
    /// The earliest due time that is later than `now`.
    pub next_due: Option<Time>,
    /// Every record of kind `Lease`, in any order.
    pub leases: Vec<Record>,
    /// Each holder that some record names, once, in any order.
    pub holders: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scan {
    /// Records of one kind whose key starts with `prefix` and sorts after `after`, in key order.
    Prefix { kind: Kind, prefix: String, after: Option<String>, limit: u32 },
    /// Any `limit` of the records that name this holder.
    Holder { holder: String, limit: u32 },
}

/// History rows, newest first: by slot, then by id, both descending.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HistoryQuery {
    /// `None` is every job.
    pub job: Option<String>,
    pub status: Option<Status>,
    /// Only rows with this [key](Run::key).
    pub key: Option<String>,
    /// Only rows that sort before this slot and id, so that the last row of a page starts the next.
    pub before: Option<(Time, RunId)>,
    pub limit: u32,
}

/// Which of a job's ended rows to delete, with their attachments: all but the `keep` that ended
/// last (ties by id), and all that ended before `before`. Open rows stay, and so do the success and
/// the failure that ended last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retention {
    pub job: Name,
    pub keep: u32,
    /// This many of the failures that ended last stay even if they are past `keep`, but not if they are past `before`.
    pub keep_failed: u32,
    pub before: Time,
    /// Bounds the logs of the ended rows that stay. Counted from the row that ended last, the row whose log takes the
    /// sum of their bodies past this loses its log, and so do all that ended before it; the one that ended last never
    /// does. A row that loses a log gets the empty attachment [`LOG_DROPPED`] in its place.
    pub log_bytes: Option<u64>,
}

/// The names of a log's pieces start with this, and sort in the order in which they were written.
pub const LOG_PREFIX: &str = "log/";
pub const LOG_DROPPED: &str = "log-dropped";
