//! The deadline past which a host's handlers may do nothing more.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use tokio::sync::Notify;

/// The clock of all deadlines. Unlike `Instant`, it runs on while the machine is suspended.
pub fn uptime() -> Duration {
    #[cfg(target_os = "linux")]
    let now = clock_gettime(ClockId::Boottime);
    #[cfg(not(target_os = "linux"))]
    let now = clock_gettime(ClockId::Monotonic);
    Duration::try_from(now).unwrap_or_default()
}

/// A deadline on the [`uptime`] clock, shared by its clones. Once it has passed, nothing revives it.
#[derive(Clone, Debug)]
pub struct Lease(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    deadline_nanos: AtomicU64,
    ended: Notify,
}

const OVER: u64 = 0;

impl Lease {
    /// A lease that is held until [`uptime`] reaches `deadline`.
    pub fn until(deadline: Duration) -> Lease {
        Lease(Arc::new(Shared { deadline_nanos: AtomicU64::new(nanos(deadline)), ended: Notify::new() }))
    }

    pub fn endless() -> Lease {
        Lease::until(Duration::MAX)
    }

    /// Moves the deadline to a later reading of [`uptime`], unless it has passed.
    pub fn extend(&self, deadline: Duration) {
        let now = nanos(uptime());
        let later = |old: u64| Some(if now < old { old.max(nanos(deadline)) } else { OVER });
        let _ = self.0.deadline_nanos.fetch_update(SeqCst, SeqCst, later);
    }

    /// Ends the lease now, and with it every attempt that runs under it.
    pub fn end(&self) {
        self.0.deadline_nanos.store(OVER, SeqCst);
        self.0.ended.notify_waiters();
    }

    pub fn deadline(&self) -> Duration {
        Duration::from_nanos(self.0.deadline_nanos.load(SeqCst))
    }

    pub fn is_held(&self) -> bool {
        self.is_held_at(uptime())
    }

    pub(crate) fn is_held_at(&self, now: Duration) -> bool {
        // Writing the expiry down defeats an `extend` that read the clock just before the deadline.
        let expire = |deadline: u64| (nanos(now) >= deadline).then_some(OVER);
        self.0.deadline_nanos.fetch_update(SeqCst, SeqCst, expire).is_err()
    }

    /// Returns once the lease is no longer held.
    pub async fn lost(&self) {
        loop {
            let ended = self.0.ended.notified();
            let now = uptime();
            if !self.is_held_at(now) {
                return;
            }
            let left = self.deadline().saturating_sub(now);
            let _ = tokio::time::timeout(left, ended).await;
        }
    }
}

fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn a_deadline_only_moves_forward() {
        let now = uptime();
        let lease = Lease::until(now + HOUR);
        lease.extend(now + HOUR * 3);
        lease.extend(now);
        assert!(lease.is_held_at(now + HOUR * 2));
        assert!(!lease.is_held_at(now + HOUR * 3));
    }

    #[test]
    fn nothing_revives_a_lease() {
        let passed_unseen = Lease::until(uptime());
        let ended = Lease::endless();
        ended.clone().end();
        let seen_expired = Lease::until(uptime() + HOUR);
        assert!(!seen_expired.is_held_at(uptime() + HOUR));

        for lease in [passed_unseen, ended, seen_expired] {
            lease.extend(Duration::MAX);
            assert!(!lease.is_held());
        }
    }
}
