//! One message of the stream: a header, and a piece of an entry.

use super::codec::Reader;
use crate::{FORMAT, Result, StoreError};

/// Every format starts a message with this and its number.
const MAGIC: &[u8] = b"wasmcron";
pub const HEADER_BYTES: usize = 40;
const NO_BASE: u64 = u64::MAX;

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// Changes nothing. Whoever sees it come back has seen all that came before.
    Mark = 0,
    Commit = 1,
    Prune = 2,
    /// Starts the epoch that has this entry's id.
    Cut = 3,
    /// The state at the start of its epoch.
    Snapshot = 4,
    /// Asks the hosts for a snapshot, because the stream holds none.
    Plea = 5,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub entry: Entry,
    /// Random, and the same for all pieces of an entry.
    pub id: u64,
    pub piece: u32,
    pub is_last: bool,
    /// The id of the last cut that its author had seen, or 0.
    pub epoch: u64,
    /// Where a replay can start, if its author knew.
    pub base: Option<u64>,
}

pub struct Frame {
    pub header: Header,
    message: Vec<u8>,
}

impl Header {
    /// For an entry without a body, from a process that has no replica yet.
    pub fn of_stranger(entry: Entry) -> Header {
        Header { entry, id: fresh_id(), piece: 0, is_last: true, epoch: 0, base: None }
    }

    pub fn encode(&self, body: &[u8]) -> Vec<u8> {
        let [id, epoch, base] = [self.id, self.epoch, self.base.unwrap_or(NO_BASE)].map(u64::to_le_bytes);
        let (format, flags) = ((FORMAT as u16).to_le_bytes(), [self.entry as u8, self.is_last.into()]);
        [MAGIC, &format, &flags, &self.piece.to_le_bytes(), &id, &epoch, &base, body].concat()
    }
}

impl Frame {
    pub fn decode(message: Vec<u8>) -> Result<Option<Frame>> {
        let Some(mut reader) = message.strip_prefix(MAGIC).map(Reader) else { return Ok(None) };
        StoreError::check_format(u16::from_le_bytes(reader.array()?).into())?;
        let [entry, is_last] = reader.array()?;
        let known = [Entry::Mark, Entry::Commit, Entry::Prune, Entry::Cut, Entry::Snapshot, Entry::Plea];
        let entry = known.into_iter().find(|known| *known as u8 == entry);
        let header = Header {
            entry: entry.ok_or_else(|| StoreError::corrupt("an unknown kind of message"))?,
            is_last: is_last != 0,
            piece: reader.u32()?,
            id: reader.u64()?,
            epoch: reader.u64()?,
            base: Some(reader.u64()?).filter(|base| *base != NO_BASE),
        };
        Ok(Some(Frame { header, message }))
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
