//! This process's entries, from their call until they come back in the stream.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;
use wasmcron_model::Time;

use super::frame::{Entry, HEADER_BYTES, Header, fresh_id};
use super::replica::Replica;
use super::state::SharedState;
use super::wire::RESEND_AFTER;
use crate::{FORMAT, Result, StoreError};

/// An entry has only so many pieces of this size on their way, so a lease's renewal passes a large one.
const PIECE_BYTES: usize = 256 << 10;
const PIECES_IN_FLIGHT: u32 = 2;

pub type Reply = oneshot::Sender<Result<Applied>>;

pub struct Request {
    pub entry: Entry,
    pub body: Vec<u8>,
    /// Whether the entry may go into a stream that is full.
    pub uses_reserve: bool,
    /// A host creates a missing stream, and takes snapshots.
    pub is_host: bool,
    pub timeout: Duration,
    pub reply: Reply,
}

#[derive(Clone)]
pub struct Applied {
    pub verdicts: Vec<bool>,
    /// No older than the entry.
    pub state: SharedState,
    pub format: i64,
    pub now: Time,
    pub warnings: Arc<[String]>,
}

pub struct PendingEntries {
    entries: Vec<Outgoing>,
    piece_bytes: usize,
    /// The entry and the number of each piece that has not come back, in the order of sending.
    in_flight: VecDeque<(u64, u32)>,
    last_sent: Instant,
}

struct Outgoing {
    entry: Entry,
    id: u64,
    body: Vec<u8>,
    uses_reserve: bool,
    /// How many pieces have been sent at least once.
    sent: u32,
    /// The piece to send next. It is below `sent` after a loss.
    next: u32,
    returned: u32,
    progressed: Instant,
    timeout: Duration,
    replies: Vec<Reply>,
}

impl Outgoing {
    fn pieces(&self, piece_bytes: usize) -> u32 {
        self.body.len().div_ceil(piece_bytes).max(1) as u32
    }
}

impl PendingEntries {
    pub fn new(max_message_bytes: usize) -> PendingEntries {
        PendingEntries {
            entries: vec![],
            piece_bytes: max_message_bytes.saturating_sub(HEADER_BYTES).clamp(1, PIECE_BYTES),
            in_flight: VecDeque::new(),
            last_sent: Instant::now(),
        }
    }

    pub fn push(&mut self, entry: Entry, body: Vec<u8>, uses_reserve: bool, timeout: Duration, reply: Option<Reply>) {
        // Reads share a barrier, but only one that is sent after each of them began.
        let is_shared = |other: &&mut Outgoing| entry == Entry::ReadBarrier && other.entry == entry && other.sent == 0;
        if let Some(barrier) = self.entries.iter_mut().find(is_shared) {
            barrier.timeout = barrier.timeout.min(timeout);
            return barrier.replies.extend(reply);
        }
        let (id, progressed, replies) = (fresh_id(), Instant::now(), Vec::from_iter(reply));
        self.entries.push(Outgoing {
            entry,
            id,
            body,
            uses_reserve,
            sent: 0,
            next: 0,
            returned: 0,
            progressed,
            timeout,
            replies,
        });
    }

    pub fn holds(&self, entry: Entry) -> bool {
        self.entries.iter().any(|outgoing| outgoing.entry == entry)
    }

    /// Fails the entries for which there is no room, in bytes, and tells whether there were any. None of them can land,
    /// since their last piece was not sent.
    pub fn limit(&mut self, mut room: u64, full: impl Fn() -> StoreError) -> bool {
        let (size, count) = (self.piece_bytes, self.entries.len());
        self.entries.retain_mut(|outgoing| {
            let to_come = outgoing.body.len().saturating_sub(outgoing.returned as usize * size) as u64;
            if outgoing.uses_reserve || outgoing.sent == outgoing.pieces(size) || to_come <= room {
                room = room.saturating_sub(if outgoing.entry == Entry::Commit { to_come } else { 0 });
                return true;
            }
            outgoing.replies.drain(..).for_each(|reply| drop(reply.send(Err(full()))));
            false
        });
        self.entries.len() < count
    }

    /// The next message to append. Short entries go first.
    pub fn next_message(&mut self, replica: &Replica) -> Option<Vec<u8>> {
        let size = self.piece_bytes;
        let pieces = |outgoing: &Outgoing| outgoing.pieces(size);
        let may_send =
            |outgoing: &&mut Outgoing| outgoing.next < pieces(outgoing).min(outgoing.returned + PIECES_IN_FLIGHT);
        let outgoing = self.entries.iter_mut().filter(may_send).min_by_key(|outgoing| pieces(outgoing))?;
        let (entry, id, piece) = (outgoing.entry, outgoing.id, outgoing.next);
        outgoing.next += 1;
        outgoing.sent = outgoing.sent.max(outgoing.next);
        self.in_flight.push_back((id, piece));
        self.last_sent = Instant::now();
        // A mere read must not stop the hosts of an older release.
        let format = if entry == Entry::ReadBarrier { replica.format() } else { FORMAT };
        let (is_last, base) = (outgoing.next == pieces(outgoing), Some(replica.backlog.base));
        let header = Header { format, entry, id, piece, is_last, epoch: replica.epoch, base };
        Some(header.encode(outgoing.body.chunks(size).nth(piece as usize).unwrap_or_default()))
    }

    /// Notes a piece that came back. Those that it overtook were dropped, as a cluster does while it has no leader, and
    /// are sent again. If one was only late, replicas ignore its second copy.
    pub fn saw(&mut self, header: Header) {
        let place = self.in_flight.iter().position(|piece| *piece == (header.id, header.piece));
        let overtaken = Vec::from_iter(self.in_flight.drain(..place.unwrap_or(0)).map(|(id, _)| id));
        self.in_flight.drain(..usize::from(place.is_some()));
        for outgoing in &mut self.entries {
            if (outgoing.id, outgoing.returned) == (header.id, header.piece) {
                (outgoing.returned, outgoing.progressed) = (header.piece + 1, Instant::now());
            }
            outgoing.next =
                if overtaken.contains(&outgoing.id) { outgoing.returned } else { outgoing.next.max(outgoing.returned) };
        }
    }

    /// When to send a barrier after the pieces in flight, to learn whether they were dropped.
    pub fn probe_at(&self) -> Option<Instant> {
        (!self.in_flight.is_empty()).then(|| self.last_sent + RESEND_AFTER)
    }

    pub fn probe(&mut self) {
        self.last_sent = Instant::now();
        self.push(Entry::ReadBarrier, vec![], true, Duration::MAX, None);
    }

    /// Those who wait for this entry, if it is one of this process.
    pub fn finish(&mut self, id: u64) -> Option<Vec<Reply>> {
        let index = self.entries.iter().position(|outgoing| outgoing.id == id)?;
        Some(self.entries.remove(index).replies)
    }

    /// A snapshot barrier has voided what was on its way. All that somebody still waits for starts over.
    pub fn start_over(&mut self) {
        self.entries.retain(|outgoing| outgoing.replies.iter().any(|reply| !reply.is_closed()));
        for outgoing in self.entries.iter_mut().filter(|outgoing| outgoing.entry != Entry::ReadBarrier) {
            (outgoing.id, outgoing.progressed) = (fresh_id(), Instant::now());
            (outgoing.sent, outgoing.next, outgoing.returned) = (0, 0, 0);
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
