//! How much a newcomer would have to replay, and so when to take a snapshot and when to trim.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use wasmcron_model::Time;

use super::wire::{Message, STALL};

/// A message takes about as long to replay as this many bytes.
const MESSAGE_COST: u64 = 4096;
/// A snapshot is due when the entries since the last one cost as much as it did, within these bounds.
const MIN_COST: u64 = 2 << 20;
const MAX_COST: u64 = 256 << 20;
/// How much further a snapshot is put off while its barrier would void a half-sent entry.
const COURTESY: u64 = 64 << 20;
/// Snapshots that wait for their trim. Leaving out one only keeps the stream longer.
const MAX_TRIMS: usize = 256;

/// Up to here, RabbitMQ's retention always leaves a whole snapshot and all that follows it.
pub const MAX_SNAPSHOT_BYTES: u64 = 512 << 20;
const MAX_TOTAL_COST: u64 = 1 << 30;

#[derive(Default)]
pub struct Backlog {
    /// The position of the last snapshot barrier with a whole snapshot, or 0.
    pub base: u64,
    pub snapshot_bytes: u64,
    /// What the server stores from the base on.
    pub stored_bytes: u64,
    /// The cost of replaying all since the base, apart from its snapshot.
    cost: u64,
    unfinished: Option<Unfinished>,
    is_requested: bool,
    /// When each snapshot was whole, on the server's clock, and its base.
    trims: VecDeque<(Time, u64)>,
}

/// A barrier whose snapshot is still to come.
struct Unfinished {
    position: u64,
    cost_before: u64,
    stored_before: u64,
    progressed: Instant,
}

impl Backlog {
    pub fn starting_at(base: u64) -> Backlog {
        Backlog { base, ..Backlog::default() }
    }

    pub fn count(&mut self, message: &Message) {
        self.cost += MESSAGE_COST + message.body_bytes();
        self.stored_bytes += message.stored_bytes();
    }

    pub fn snapshot_requested(&mut self) {
        self.is_requested = true;
    }

    pub fn snapshot_began(&mut self, position: u64) {
        self.is_requested = false;
        let (cost_before, stored_before) = (self.cost, self.stored_bytes);
        self.unfinished = Some(Unfinished { position, cost_before, stored_before, progressed: Instant::now() });
    }

    pub fn snapshot_progressed(&mut self) {
        self.unfinished.iter_mut().for_each(|barrier| barrier.progressed = Instant::now());
    }

    pub fn snapshot_ended(&mut self, bytes: u64, pieces: u32, time: Option<Time>) {
        let Some(barrier) = self.unfinished.take() else { return };
        self.cost = self.cost.saturating_sub(barrier.cost_before + bytes + MESSAGE_COST * u64::from(pieces));
        self.stored_bytes -= barrier.stored_before;
        (self.base, self.snapshot_bytes) = (barrier.position, bytes);
        if self.trims.len() < MAX_TRIMS {
            self.trims.extend(time.map(|time| (time, barrier.position)));
        }
    }

    pub fn wants_snapshot(&self, is_urgent: bool, has_half_sent_entries: bool) -> bool {
        let allowed = self.snapshot_bytes.clamp(MIN_COST, MAX_COST) + if has_half_sent_entries { COURTESY } else { 0 };
        match &self.unfinished {
            Some(barrier) => barrier.progressed.elapsed() > STALL,
            None => is_urgent || self.is_requested || self.cost > allowed,
        }
    }

    pub fn is_trim_pending(&self) -> bool {
        !self.trims.is_empty()
    }

    /// Whether more writes without a snapshot could push the last one out of the stream.
    pub fn is_too_long(&self) -> bool {
        self.cost > MAX_TOTAL_COST
    }

    /// The base of the latest snapshot that has been whole for `delay`, once.
    pub fn take_trim(&mut self, now: Time, delay: Duration) -> Option<u64> {
        let ripe = self.trims.iter().take_while(|(ended, _)| now.since(*ended) >= delay).count();
        self.trims.drain(..ripe).next_back().map(|(_, base)| base)
    }
}
