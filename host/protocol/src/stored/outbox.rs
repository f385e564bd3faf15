//! The rows of an outbox that are on their way into the store.

use serde::{Deserialize, Serialize};
use wasmcron_model::{Change, Item, Kind, Record, RecordId, Version};

use super::encode;

/// A row's id, and a hash of when it was inserted. The hash tells it from a later row with the same id, as after the
/// table was emptied or made anew.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowId(pub i64, pub u32);

/// An outbox has one such record, which is never deleted and never due.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutboxBatch {
    /// Sets the batch's tickets apart from those of every other batch.
    pub token: u64,
    /// The rows that each ticket stands for. If a ticket is gone, its rows have taken effect. The write that takes a
    /// ticket back also empties its list.
    #[serde(with = "in_ranges")]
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

/// The rows of one transaction have consecutive ids and one hash as a rule, and are stored as one range.
mod in_ranges {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::RowId;

    /// The first id, the hash, and how many rows follow the first.
    type Range = (i64, u32, u8);

    pub fn serialize<S: Serializer>(parts: &[Vec<RowId>], serializer: S) -> Result<S::Ok, S::Error> {
        let ranges = |rows: &Vec<RowId>| {
            let ranges = rows.chunk_by(|a, b| a.0.checked_add(1) == Some(b.0) && a.1 == b.1);
            let ranges = ranges.flat_map(|range| range.chunks(1 << u8::BITS));
            Vec::<Range>::from_iter(ranges.map(|range| (range[0].0, range[0].1, (range.len() - 1) as u8)))
        };
        Vec::from_iter(parts.iter().map(ranges)).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Vec<RowId>>, D::Error> {
        let rows =
            |(first, hash, more): Range| (first..=first.saturating_add(more.into())).map(move |id| RowId(id, hash));
        let parts = Vec::<Vec<Range>>::deserialize(deserializer)?;
        Ok(parts.into_iter().map(|ranges| ranges.into_iter().flat_map(rows).collect()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_comes_back_whole_and_consecutive_rows_take_little_room() {
        let consecutive = Vec::from_iter((-300..700).map(|id| RowId(id, 7)));
        let scattered = vec![RowId(700, 7), RowId(701, 8), RowId(703, 8), RowId(i64::MAX - 1, 8), RowId(i64::MAX, 8)];
        let batch = OutboxBatch { token: 1, parts: vec![consecutive, Vec::new(), scattered] };
        let stored = encode(&batch);
        assert!(stored.len() < 200, "{} bytes", stored.len());
        assert_eq!(serde_json::from_slice::<OutboxBatch>(&stored).unwrap(), batch);
    }
}
