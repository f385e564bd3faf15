//! Keeps a stream away from the server's limit on bytes.
//!
//! At that limit nothing would work any more: a read appends a message, and only a snapshot lets the stream shrink. So
//! commits stop earlier, while there is still room for a snapshot and a reserve. All that is not a commit, and the
//! commits that use the reserve, go on.

use std::time::{Duration, Instant};

use super::wire::Space;
use crate::StoreError;

/// The state may take this share of the limit. That leaves room for the last snapshot, the one that replaces it, and
/// a third in case its author dies.
const STATE_SHARE: u64 = 4;
/// This share is the reserve. A snapshot is also due whenever it would free this share.
const RESERVE_SHARE: u64 = 8;
/// With less than this share free, the stream is about to stop for good.
const LAST_SHARE: u64 = 16;
/// The server is asked again after this share has been written, or after the interval.
const MEASURING_SHARE: u64 = 32;
const MEASURING_INTERVAL: Duration = Duration::from_secs(5);

pub struct Headroom {
    /// The server's latest answer, if it has a limit.
    space: Option<Space>,
    /// Bytes that have arrived since the question that `space` answers, and since the latest question.
    since_answered: u64,
    since_asked: u64,
    /// `None` if the answer is out of date.
    asked: Option<Instant>,
}

impl Headroom {
    pub fn new(space: Option<Space>) -> Headroom {
        Headroom { space, since_answered: 0, since_asked: 0, asked: Some(Instant::now()) }
    }

    pub fn count(&mut self, bytes: u64) {
        self.since_answered += bytes;
        self.since_asked += bytes;
    }

    pub fn wants_measuring(&self) -> bool {
        self.asked.is_none_or(|asked| asked.elapsed() > MEASURING_INTERVAL)
            || self.space.is_some_and(|space| self.since_asked > space.limit / MEASURING_SHARE)
    }

    pub fn start_measuring(&mut self) {
        (self.asked, self.since_asked) = (Some(Instant::now()), 0);
    }

    pub fn measured(&mut self, space: Option<Space>) {
        (self.space, self.since_answered) = (space, self.since_asked);
    }

    /// Has the server asked again, because there may be more room by now.
    pub fn doubt(&mut self) {
        self.asked = None;
    }

    /// The limit, and what is free at least.
    fn estimate(&self) -> Option<(u64, u64)> {
        self.space.map(|Space { limit, used }| (limit, limit.saturating_sub(used.saturating_add(self.since_answered))))
    }

    /// How many bytes of commits the stream takes beside a state of this size. Each byte counts twice against what is
    /// free, since the next snapshot may repeat it.
    pub fn room(&self, state: u64) -> u64 {
        self.estimate().map_or(u64::MAX, |(limit, free)| {
            let spare = free.saturating_sub(state + limit / RESERVE_SHARE);
            (limit / STATE_SHARE).saturating_sub(state).min(spare / 2)
        })
    }

    /// Whether a snapshot would free so many bytes that it must not be put off.
    pub fn needs_snapshot(&self, freed: u64) -> bool {
        self.space.is_some_and(|space| freed > space.limit / RESERVE_SHARE)
    }

    /// While an earlier snapshot waits for its trim, a further one frees nothing yet, and so it must leave half free.
    pub fn fits_snapshot(&self, state: u64, is_trim_pending: bool) -> bool {
        self.estimate().is_none_or(|(limit, free)| {
            free >= state + if is_trim_pending { limit / 2 } else { limit / MEASURING_SHARE }
        })
    }

    pub fn is_nearly_gone(&self) -> bool {
        self.estimate().is_some_and(|(limit, free)| free < limit / LAST_SHARE)
    }

    pub fn full(&self, state: u64) -> StoreError {
        let limit = self.space.map_or(0, |space| space.limit);
        let [limit, share, state] = [limit, limit / STATE_SHARE, state].map(|bytes| bytes >> 10);
        StoreError::Full(format!(
            "its stream is near the server's limit of {limit} KiB, and the rest is kept for snapshots (the namespace \
             holds {state} KiB, and may hold {share} KiB); raise the limit, or keep less history"
        ))
    }
}
