//! One message of the stream: a header, and a piece of an entry.

use serde::{Deserialize, Serialize};

use crate::{OLDEST_FORMAT, Result, StoreError};

/// Every format starts a message with this and its number.
const MAGIC: &[u8] = b"wasmcron";
pub const HEADER_BYTES: usize = 40;
const NO_BASE: u64 = u64::MAX;

/// The order of the variants is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Entry {
    /// Changes nothing. Whoever sees it come back has seen all that came before.
    ReadBarrier,
    Commit,
    Prune,
    /// Starts the epoch that has this entry's id and format.
    SnapshotBarrier,
    /// The state at the start of its epoch.
    Snapshot,
    /// Asks the hosts for a snapshot, because the stream holds none.
    SnapshotRequest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub format: i64,
    pub entry: Entry,
    /// Random, and the same for all pieces of an entry.
    pub id: u64,
    pub piece: u32,
    pub is_last: bool,
    /// The id of the last snapshot barrier that its author had seen, or 0.
    pub epoch: u64,
    /// Where a replay can start, if its author knew.
    pub base: Option<u64>,
}

/// What follows the format's number: entry, whether it is the last piece, piece, id, epoch and base. Numbers are
/// little-endian.
type StoredHeader = (Entry, bool, [u8; 4], [u8; 8], [u8; 8], [u8; 8]);

pub struct Frame {
    pub header: Header,
    message: Vec<u8>,
}

impl Header {
    /// For an entry without a body, from a process that has no replica yet. That process cannot know whether hosts of
    /// an older release use the stream, and a message of a newer format would stop them.
    pub fn of_newcomer(entry: Entry) -> Header {
        Header { format: OLDEST_FORMAT, entry, id: fresh_id(), piece: 0, is_last: true, epoch: 0, base: None }
    }

    pub fn encode(&self, body: &[u8]) -> Vec<u8> {
        let [id, epoch, base] = [self.id, self.epoch, self.base.unwrap_or(NO_BASE)].map(u64::to_le_bytes);
        let (format, flags) = ((self.format as u16).to_le_bytes(), [self.entry as u8, self.is_last.into()]);
        [MAGIC, &format, &flags, &self.piece.to_le_bytes(), &id, &epoch, &base, body].concat()
    }
}

impl Frame {
    pub fn decode(message: Vec<u8>) -> Result<Option<Frame>> {
        let Some(rest) = message.strip_prefix(MAGIC) else { return Ok(None) };
        let (format, rest) = postcard::take_from_bytes(rest).map_err(StoreError::corrupt)?;
        let format = u16::from_le_bytes(format).into();
        StoreError::check_format(format)?;
        let (entry, is_last, piece, id, epoch, base): StoredHeader =
            postcard::from_bytes(rest).map_err(StoreError::corrupt)?;
        let [id, epoch, base] = [id, epoch, base].map(u64::from_le_bytes);
        let (piece, base) = (u32::from_le_bytes(piece), (base != NO_BASE).then_some(base));
        Ok(Some(Frame { header: Header { format, entry, id, piece, is_last, epoch, base }, message }))
    }

    pub fn body(&self) -> &[u8] {
        &self.message[HEADER_BYTES..]
    }
}

/// Two processes must never draw the same, and the standard hasher is keyed by the operating system.
pub fn fresh_id() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(())
}
