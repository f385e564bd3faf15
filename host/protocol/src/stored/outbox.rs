//! The rows of an outbox that are on their way into the store.

use serde::{Deserialize, Serialize};
use wasmcron_model::{Change, Item, Kind, Record, RecordId, Version};

use super::encode;

/// A row's id, and a hash of when it was inserted. The hash tells it from a later row with the same id, as after the
/// table was emptied or made anew.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RowId(pub i64, pub u32);

/// An outbox has one such record, which is never deleted and never due.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutboxBatch {
    /// Sets the batch's tickets apart from those of every other batch.
    pub token: u64,
    /// The rows that each ticket stands for. If a ticket is gone, its rows have taken effect. The write that takes a
    /// ticket back also empties its list.
    pub parts: Vec<Vec<RowId>>,
}

impl OutboxBatch {
    pub fn id(outbox: &str) -> RecordId {
        RecordId::new(Kind::Receipt, format!("/outbox/{outbox}"))
    }

    pub fn is_open(&self) -> bool {
        self.parts.iter().any(|rows| !rows.is_empty())
    }

    pub fn ticket(&self, part: usize) -> RecordId {
        RecordId::new(Kind::Receipt, format!("/ticket/{:016x}/{part}", self.token))
    }

    pub fn tickets(&self) -> impl Iterator<Item = Item> {
        let record = |part| Record::plain(self.ticket(part), Version(0), Vec::new());
        (0..self.parts.len()).map(move |part| Item::Record(Change::Put(record(part))))
    }

    pub fn record(&self, outbox: &str, version: Version) -> Record {
        Record::plain(OutboxBatch::id(outbox), version, encode(self))
    }
}
