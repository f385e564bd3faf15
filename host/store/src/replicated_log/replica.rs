//! Replays messages. What becomes of an entry depends on the stream alone, so all replicas agree.

use std::collections::{HashMap, HashSet};

use super::backlog::Backlog;
use super::codec;
use super::frame::{Entry, Frame, Header};
use super::state::SharedState;
use super::wire::Message;
use crate::{FORMAT, Result};

#[derive(Default)]
pub struct Replica {
    pub state: SharedState,
    pub epoch: u64,
    /// The format of this epoch's entries. In a new stream, the first of them settles it.
    format: Option<i64>,
    pub backlog: Backlog,
    /// The last message, by which a new connection tells that the stream is still the same.
    pub last: Option<(u64, Header)>,
    half_sent: HashMap<u64, Pieces>,
    /// A server may store a message twice.
    applied: HashSet<u64>,
}

#[derive(Default)]
struct Pieces {
    count: u32,
    length: u64,
    /// Stays empty for a snapshot, which tells a replica nothing new.
    body: Vec<u8>,
}

impl Replica {
    /// The replica just after the snapshot barrier with this position and header.
    pub fn restore(position: u64, barrier: Header, snapshot: &[u8]) -> Result<Replica> {
        let mut replica = Replica { backlog: Backlog::starting_at(position), ..Replica::default() };
        codec::decode_snapshot(barrier.format, snapshot)?.into_iter().for_each(|op| replica.state.lock().apply(op));
        replica.last = Some((position, barrier));
        replica.start_epoch(position, barrier);
        Ok(replica)
    }

    /// If the message completes an entry that counts, returns that entry's verdicts.
    pub fn apply(&mut self, message: &Message) -> Result<Option<Vec<bool>>> {
        self.backlog.count(message);
        let Some(frame @ Frame { header, .. }) = &message.frame else { return Ok(None) };
        self.last = Some((message.position, *header));
        match header.entry {
            Entry::ReadBarrier => {}
            Entry::SnapshotRequest => self.backlog.snapshot_requested(),
            _ if header.epoch != self.epoch || self.applied.contains(&header.id) => return Ok(None),
            Entry::SnapshotBarrier if self.format <= Some(header.format) => self.start_epoch(message.position, *header),
            Entry::SnapshotBarrier => return Ok(None),
            _ if *self.format.get_or_insert(header.format) != header.format => return Ok(None),
            Entry::Commit => {
                let Some(whole) = self.assemble(frame) else { return Ok(None) };
                let (writes, mut state) = (codec::decode_writes(header.format, &whole.body)?, self.state.lock());
                return Ok(Some(writes.into_iter().map(|write| state.commit(write)).collect()));
            }
            Entry::Prune => {
                let Some(whole) = self.assemble(frame) else { return Ok(None) };
                let (retentions, mut state) =
                    (codec::decode_retentions(header.format, &whole.body)?, self.state.lock());
                retentions.iter().for_each(|retention| state.history.prune(retention));
            }
            Entry::Snapshot => {
                self.backlog.snapshot_progressed();
                let Some(whole) = self.assemble(frame) else { return Ok(None) };
                self.backlog.snapshot_ended(whole.length, whole.count, message.time);
            }
        }
        Ok(Some(vec![]))
    }

    pub fn format(&self) -> i64 {
        self.format.unwrap_or(FORMAT)
    }

    pub fn wants_snapshot(&self, is_urgent: bool) -> bool {
        self.backlog.wants_snapshot(is_urgent, !self.half_sent.is_empty())
    }

    fn start_epoch(&mut self, position: u64, barrier: Header) {
        (self.epoch, self.format) = (barrier.id, Some(barrier.format));
        self.half_sent.clear();
        self.applied.clear();
        self.backlog.snapshot_began(position);
    }

    /// Returns the entry once its last piece has followed all the others.
    fn assemble(&mut self, frame: &Frame) -> Option<Pieces> {
        let Header { entry, id, piece, is_last, .. } = frame.header;
        let pieces = self.half_sent.entry(id).or_default();
        if piece != pieces.count {
            return None;
        }
        pieces.count += 1;
        pieces.length += frame.body().len() as u64;
        if entry != Entry::Snapshot {
            pieces.body.extend_from_slice(frame.body());
        }
        if is_last && self.applied.insert(id) { self.half_sent.remove(&id) } else { None }
    }
}
