//! The one shape in which a store keeps all coordination state.

use crate::{Name, Time, keywords};

keywords! {
    /// What a record is for. A back end treats all kinds alike, but for what a poll returns.
    pub enum Kind {
        /// A job's definition, and whether it is paused, held or deleted. No run writes it.
        Job = "job",
        /// One attempt of a run that is not inline in its cursor.
        Run = "run",
        /// A waiting run or a message, which only a write to its cursor consumes.
        Inbox = "inbox",
        /// A host's right to run attempts.
        Lease = "lease",
        /// The jobs that a host holds, and its load errors.
        Catalog = "catalog",
        /// One key of a job's state.
        State = "state",
        /// An idempotency key, with the run that it stands for.
        Key = "key",
        /// An alert that has yet to reach one address.
        Alert = "alert",
        /// What an operator did, until it is due.
        Action = "action",
        /// The releases of deployed jobs, the log of their changes, and the reference counts of their files.
        Deployments = "deployments",
        /// A piece of a deployed file.
        Chunk = "chunk",
        /// The last slot that is accounted for, the counters of the open runs, and at most one of those runs.
        Cursor = "cursor",
        /// A revision that has been a job's current one.
        Revision = "revision",
        /// The switch that holds every job.
        Namespace = "namespace",
        /// Which upstream jobs have succeeded for a slot.
        Join = "join",
        /// Makes a request land once, however often it is sent, and holds its answer.
        Receipt = "receipt",
        /// The cursor of a keyed schedule, with its settings.
        Schedule = "schedule",
        /// An order to retry or cancel many runs, or a page of their ids.
        Order = "order",
    }
}

impl Kind {
    pub fn is_cursor(self) -> bool {
        matches!(self, Kind::Cursor | Kind::Schedule)
    }
}

/// Keys are UTF-8 without NUL, at most 512 bytes long, and compare and sort byte by byte.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordId {
    pub kind: Kind,
    pub key: Name,
}

impl RecordId {
    pub fn new(kind: Kind, key: impl Into<Name>) -> RecordId {
        RecordId { kind, key: key.into() }
    }
}

/// A random token that its writer picks, so that it never recurs, even after a store lost writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version(pub i64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub id: RecordId,
    pub version: Version,
    /// From this instant on, polls return the record.
    pub due: Option<Time>,
    /// The host that runs the attempt in this record.
    pub holder: Option<String>,
    /// Opaque to the store: any bytes, at most 16 MiB.
    pub body: Vec<u8>,
}

impl Record {
    /// A record that no poll returns and no host holds.
    pub fn plain(id: RecordId, version: Version, body: Vec<u8>) -> Record {
        Record { id, version, due: None, holder: None, body }
    }

    /// A copy, as a poll returns it among the due records.
    pub fn as_polled(&self) -> Record {
        let body = if self.id.kind == Kind::Inbox { Vec::new() } else { self.body.clone() };
        Record { id: self.id.clone(), holder: self.holder.clone(), body, ..*self }
    }
}
