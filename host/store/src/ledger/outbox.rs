//! This process's entries, from their call until they come back in the stream.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;
use wasmcron_model::Time;

use super::frame::{Entry, HEADER_BYTES, Header, fresh_id};
use super::state::SharedState;
use crate::{Result, StoreError};

/// An entry has only so many pieces of this size on their way, so a lease's renewal passes a large one.
const PIECE_BYTES: usize = 256 << 10;
const PIECES_IN_FLIGHT: u32 = 2;

pub type Reply = oneshot::Sender<Result<Receipt>>;

pub struct Call {
    pub entry: Entry,
    pub body: Vec<u8>,
    /// A host creates a missing stream, and takes snapshots.
    pub is_host: bool,
    pub timeout: Duration,
    pub reply: Reply,
}

#[derive(Clone)]
pub struct Receipt {
    pub verdicts: Vec<bool>,
    /// No older than the entry.
    pub state: SharedState,
    pub now: Time,
    pub warnings: Arc<[String]>,
}

pub struct Outbox {
    entries: Vec<Outgoing>,
    piece_bytes: usize,
}

struct Outgoing {
    entry: Entry,
    id: u64,
    body: Vec<u8>,
    sent: u32,
    returned: u32,
    progressed: Instant,
    timeout: Duration,
    replies: Vec<Reply>,
}

impl Outbox {
    pub fn new(max_message_bytes: usize) -> Outbox {
        Outbox { entries: vec![], piece_bytes: max_message_bytes.saturating_sub(HEADER_BYTES).clamp(1, PIECE_BYTES) }
    }

    pub fn push(&mut self, entry: Entry, body: Vec<u8>, timeout: Duration, reply: Option<Reply>) {
        // Reads share a mark, but only one that is sent after each of them began.
        let is_shared = |other: &&mut Outgoing| entry == Entry::Mark && other.entry == entry && other.sent == 0;
        if let Some(mark) = self.entries.iter_mut().find(is_shared) {
            mark.timeout = mark.timeout.min(timeout);
            return mark.replies.extend(reply);
        }
        let (id, progressed, replies) = (fresh_id(), Instant::now(), Vec::from_iter(reply));
        self.entries.push(Outgoing { entry, id, body, sent: 0, returned: 0, progressed, timeout, replies });
    }

    pub fn holds(&self, entry: Entry) -> bool {
        self.entries.iter().any(|outgoing| outgoing.entry == entry)
    }

    /// The next message to append. Short entries go first.
    pub fn next_message(&mut self, epoch: u64, base: u64) -> Option<Vec<u8>> {
        let size = self.piece_bytes;
        let pieces = |outgoing: &Outgoing| outgoing.body.len().div_ceil(size).max(1) as u32;
        let may_send =
            |outgoing: &&mut Outgoing| outgoing.sent < pieces(outgoing).min(outgoing.returned + PIECES_IN_FLIGHT);
        let outgoing = self.entries.iter_mut().filter(may_send).min_by_key(|outgoing| pieces(outgoing))?;
        let (entry, id, piece) = (outgoing.entry, outgoing.id, outgoing.sent);
        outgoing.sent += 1;
        let header = Header { entry, id, piece, is_last: outgoing.sent == pieces(outgoing), epoch, base: Some(base) };
        Some(header.encode(outgoing.body.chunks(size).nth(piece as usize).unwrap_or_default()))
    }

    /// Notes a piece that came back.
    pub fn saw(&mut self, header: Header) {
        if let Some(outgoing) = self.entries.iter_mut().find(|outgoing| outgoing.id == header.id) {
            outgoing.returned = outgoing.returned.max(header.piece.saturating_add(1)).min(outgoing.sent);
            outgoing.progressed = Instant::now();
        }
    }

    /// Those who wait for this entry, if it is one of this process.
    pub fn finish(&mut self, id: u64) -> Option<Vec<Reply>> {
        let index = self.entries.iter().position(|outgoing| outgoing.id == id)?;
        Some(self.entries.remove(index).replies)
    }

    /// A cut has voided what was on its way. All that somebody still waits for starts over.
    pub fn start_over(&mut self) {
        self.entries.retain(|outgoing| outgoing.replies.iter().any(|reply| !reply.is_closed()));
        for outgoing in self.entries.iter_mut().filter(|outgoing| outgoing.entry != Entry::Mark) {
            (outgoing.id, outgoing.sent, outgoing.returned, outgoing.progressed) = (fresh_id(), 0, 0, Instant::now());
        }
    }

    /// When the connection counts as hung.
    pub fn deadline(&self) -> Option<Instant> {
        self.entries.iter().filter_map(|outgoing| outgoing.progressed.checked_add(outgoing.timeout)).min()
    }

    pub fn fail(self, error: &StoreError) {
        for reply in self.entries.into_iter().flat_map(|outgoing| outgoing.replies) {
            let _ = reply.send(Err(error.clone()));
        }
    }
}
