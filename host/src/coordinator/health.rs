//! One log line when the store goes away, one for each new cause, and one when it is back, however many requests
//! fail between. The same goes for a store that is full, and for a clock that is off.

use std::collections::BTreeMap;
use std::time::Duration;

use tracing::{error, info, warn};
use wasmcron_model::{Time, duration, keywords};
use wasmcron_store::StoreError;

use crate::metrics::METRICS;

/// A request that failed is normally tried again well within this time. If not, it is no longer needed.
const FORGET_FAILURE_AFTER: Duration = Duration::from_secs(7);
/// Causes may alternate, or differ only in a number. So each is logged once in this time, and only so many of them.
const REPEAT_CAUSE_AFTER: Duration = Duration::from_secs(60);
const MAX_CAUSES: usize = 8;
/// A store at its limit takes one write and refuses the next, so it counts as full until it has refused none for this long.
const FULL_FOR: Duration = Duration::from_secs(10);
const NOTABLE_SKEW: Duration = Duration::from_secs(10);

keywords! {
    /// Kinds of request that can fail on their own: a store may answer reads and refuse writes.
    pub enum RequestKind {
        Poll = "poll",
        Read = "read",
        Write = "write",
        Lease = "lease",
    }
}

#[derive(Default)]
pub struct Health {
    /// The kinds of request whose last request failed, when and why.
    failing: BTreeMap<RequestKind, (Duration, StoreError)>,
    /// The causes that were logged lately, and when.
    logged: Vec<(Duration, StoreError)>,
    away_since: Option<Duration>,
    /// While the store is full, when it last refused a write.
    full_at: Option<Duration>,
    is_skewed: bool,
}

impl Health {
    pub fn is_away(&self) -> bool {
        self.away_since.is_some()
    }

    pub fn note_full(&mut self, error: &str, now: Duration) {
        if self.full_at.replace(now).is_none() {
            METRICS.store_is_full(true);
            error!(
                error,
                "the store is full, and no run starts until it has room; lower `history` or `keep_logs` in job files, \
                 delete a job, or raise the store's limit"
            );
        }
    }

    pub fn note_room(&mut self, now: Duration) {
        if self.full_at.take_if(|at| now >= *at + FULL_FOR).is_some() {
            METRICS.store_is_full(false);
            info!("the store has room again");
        }
    }

    pub fn compare_clocks(&mut self, own: Time, store: Time) {
        let skew = own.since(store).max(store.since(own));
        // Less is needed to stay skewed, so that a clock at the limit does not fill the log.
        let is_skewed = skew > if self.is_skewed { NOTABLE_SKEW / 2 } else { NOTABLE_SKEW };
        if is_skewed && !self.is_skewed {
            let (seconds, side) = (skew.as_secs_f64().round(), if own > store { "ahead of" } else { "behind" });
            warn!(
                "this machine's clock is {seconds}s {side} the store's; slots follow the store's, but handlers see this one"
            );
        }
        self.is_skewed = is_skewed;
    }

    pub fn note(&mut self, kind: RequestKind, result: Result<(), StoreError>, now: Duration) {
        if let Err(error) = result {
            if self.away_since.is_none() {
                warn!(%error, "the store is away; nothing starts until it is back");
                (self.away_since, self.logged) = (Some(now), vec![(now, error.clone())]);
            } else if self.is_new_cause(&error, now) {
                warn!(%error, "the store is still away, for another reason");
                self.logged.push((now, error.clone()));
            }
            self.failing.insert(kind, (now, error));
            return;
        }
        self.failing.retain(|failing, (at, _)| *failing != kind && now < *at + FORGET_FAILURE_AFTER);
        if let Some(since) = self.away_since.take_if(|_| self.failing.is_empty()) {
            info!(after = %duration::format(now.saturating_sub(since)), "the store is back");
        }
    }

    fn is_new_cause(&mut self, error: &StoreError, now: Duration) -> bool {
        self.logged.retain(|(at, _)| now < *at + REPEAT_CAUSE_AFTER);
        self.logged.len() < MAX_CAUSES && self.failing.values().chain(&self.logged).all(|(_, known)| known != error)
    }
}
