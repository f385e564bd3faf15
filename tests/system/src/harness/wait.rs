//! Waiting for conditions.

use std::thread::sleep;
use std::time::{Duration, Instant, UNIX_EPOCH};

use wasmcron_model::Time;

pub const SECOND: Duration = Duration::from_secs(1);
pub const MILLISECOND: Duration = Duration::from_millis(1);

/// Only a failing test waits this long. A host that starts on a fixture of long ago first doubts the clock for 30 s.
const PATIENCE: Duration = Duration::from_secs(60);

/// The machine's true time, which is also that of every store server.
pub fn now() -> Time {
    Time::EPOCH + UNIX_EPOCH.elapsed().unwrap()
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        let asked = Instant::now();
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "waited {PATIENCE:?} in vain for {what}");
        // A look that starts a process must leave the cores to the hosts.
        sleep((asked.elapsed() * 8).clamp(MILLISECOND * 5, MILLISECOND * 400));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// For when the passing of time is itself the condition, as in an outage that must outlast a lease.
pub fn wait_till(instant: Time) {
    sleep(instant.since(now()));
}
