//! All that a namespace holds, indexed. The conformance suite compares it with `wasmcron_model::Memory`.
//!
//! Values are shared, so that a read or a snapshot copies only pointers while it holds the lock.

mod attachments;
mod history;
mod records;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use wasmcron_model::{Attachment, Record, RecordId, RunId, Version};

use self::history::History;
pub use self::history::Row;
use self::records::Records;

/// In a snapshot, a value takes at most this much beside its text and bytes.
const OP_BYTES: usize = 64;

/// An unconditional change.
pub enum Op {
    Put(Arc<Record>),
    Delete(RecordId),
    Row(Arc<Row>),
    Forget(RunId),
    Attach(Arc<Attachment>),
}

/// Changes that land if a record has the expected version, and all that they consume exists.
pub struct Guarded {
    pub id: RecordId,
    pub expect: Option<Version>,
    pub consumed: Vec<RecordId>,
    pub ops: Vec<Op>,
}

#[derive(Default)]
pub struct State {
    pub records: Records,
    pub history: History,
}

impl State {
    /// Tells whether the write won.
    pub fn commit(&mut self, write: Guarded) -> bool {
        let wins = self.records.get(&write.id).map(|record| record.version) == write.expect
            && write.consumed.iter().all(|id| self.records.get(id).is_some());
        if wins {
            write.ops.into_iter().for_each(|op| self.apply(op));
        }
        wins
    }

    pub fn apply(&mut self, op: Op) {
        match op {
            Op::Put(record) => self.records.put(record),
            Op::Delete(id) => self.records.delete(&id),
            Op::Row(row) => self.history.put(row),
            Op::Forget(run) => self.history.forget(&run.0),
            Op::Attach(attachment) => self.history.attach(attachment),
        }
    }

    /// What a snapshot would take, at most.
    pub fn snapshot_bytes(&self) -> u64 {
        self.records.snapshot_bytes + self.history.snapshot_bytes()
    }

    /// The changes that turn an empty state into this one.
    pub fn ops(&self) -> Vec<Op> {
        self.records.all().map(Op::Put).chain(self.history.ops()).collect()
    }
}

#[derive(Clone, Default)]
pub struct SharedState(Arc<Mutex<State>>);

impl SharedState {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn copies<T: Clone>(shared: Vec<Arc<T>>) -> Vec<T> {
    shared.into_iter().map(Arc::unwrap_or_clone).collect()
}
