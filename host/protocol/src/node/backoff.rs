//! How long a host waits before it asks a store again that has failed.

use std::time::Duration;

use crate::Uptime;

/// A takeover that follows a short outage has a second to spare, and this comes out of it.
const SHORT_OUTAGE: Duration = Duration::from_millis(500);
const LONGEST: Duration = Duration::from_secs(4);

/// The wait before the next try, in an outage that has lasted this long. It prolongs a long one by an eighth at most.
pub fn retry_delay(outage: Duration) -> Duration {
    (outage / 8).clamp(SHORT_OUTAGE, LONGEST)
}

#[derive(Default)]
pub(super) struct Backoff {
    failures: u32,
    first_failure: Uptime,
    pub until: Uptime,
}

impl Backoff {
    pub fn record(&mut self, succeeded: bool, now: Uptime) {
        if self.failures == 0 {
            self.first_failure = now;
        }
        self.failures = if succeeded { 0 } else { self.failures.saturating_add(1) };
        if !succeeded {
            let doubled = Duration::from_millis(25) * (1 << self.failures.min(8));
            self.until = now + doubled.min(retry_delay(now - self.first_failure));
        }
    }
}
