//! How soon a replica connects again after it has lost its server.

use std::time::Duration;

use tokio::time::Instant;

use crate::StoreError;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub struct Outage {
    /// Why the latest attempt failed.
    pub cause: StoreError,
    pub retry_at: Instant,
    pause: Duration,
}

impl Outage {
    /// The pause doubles with each failure in a row. Up to half of it is left out at random, so that the hosts of a
    /// fleet do not all come back at once.
    pub fn after(earlier: Option<Outage>, cause: StoreError) -> Outage {
        let pause = earlier.map_or(FIRST_PAUSE, |earlier| (earlier.pause * 2).min(LONGEST_PAUSE));
        Outage { cause, retry_at: Instant::now() + pause.mul_f64(1.0 - fastrand::f64() / 2.0), pause }
    }
}
