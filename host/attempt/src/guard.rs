//! Stops an attempt whose lease is lost, whose time is up, or that is aborted.
//!
//! Deadlines are checked in three places, because a handler can be in three: the sandbox checks before each host call
//! and fuel yield, a timer wakes an attempt that waits in a call, and each resumption checks before it goes on.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::{Notify, oneshot};
use wasmcron_model::{Outcome, duration};

use crate::{Lease, Stop, uptime};

pub struct Guard {
    deadlines: Deadlines,
    abort: oneshot::Receiver<Outcome>,
}

impl Guard {
    pub(crate) fn new(lease: Lease, timeout: Option<Duration>, abort: oneshot::Receiver<Outcome>) -> Guard {
        let timeout = timeout.map(|length| {
            Arc::new(Timeout { length, ends_micros: micros(uptime() + length).into(), moved: Notify::new() })
        });
        Guard { deadlines: Deadlines { lease, timeout }, abort }
    }

    /// Drives `work`, and drops it as soon as the attempt must stop.
    pub async fn watch<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Stop> {
        let Guard { deadlines, abort } = self;
        let mut work = pin!(work);
        // After a freeze, the work may be woken before the timer is.
        let checked = poll_fn(|cx| match deadlines.check(uptime()) {
            Ok(()) => work.as_mut().poll(cx).map(Ok),
            Err(stop) => Poll::Ready(Err(stop)),
        });
        let output = tokio::select! {
            biased;
            Ok(outcome) = &mut *abort, if !abort.is_terminated() => return Err(Stop::aborted(outcome)),
            output = checked => output?,
            stop = deadlines.passed() => return Err(stop),
        };
        if deadlines.lease.is_held() { Ok(output) } else { Err(lease_lost()) }
    }

    /// Work that goes on between the handler's calls checks these deadlines for itself.
    pub fn deadlines(&self) -> Deadlines {
        self.deadlines.clone()
    }

    pub fn lease(&self) -> Lease {
        self.deadlines.lease.clone()
    }
}

#[derive(Clone)]
pub struct Deadlines {
    lease: Lease,
    timeout: Option<Arc<Timeout>>,
}

struct Timeout {
    length: Duration,
    /// When the time is up, on the [`uptime`] clock.
    ends_micros: AtomicU64,
    moved: Notify,
}

impl Deadlines {
    pub fn hold(&self) -> bool {
        self.check(uptime()).is_ok()
    }

    /// Stops the timeout's clock during `wait`. The attempt must end if this is dropped.
    pub async fn untimed<T>(&self, wait: impl Future<Output = T>) -> T {
        let Some(timeout) = &self.timeout else { return wait.await };
        let left = timeout.ends_micros.swap(u64::MAX, Relaxed).saturating_sub(micros(uptime()));
        let output = wait.await;
        timeout.ends_micros.store(micros(uptime()).saturating_add(left), Relaxed);
        timeout.moved.notify_waiters();
        output
    }

    pub fn check(&self, now: Duration) -> Result<(), Stop> {
        match &self.timeout {
            _ if !self.lease.is_held_at(now) => Err(lease_lost()),
            Some(timeout) if micros(now) >= timeout.ends_micros.load(Relaxed) => Err(timed_out(timeout.length)),
            _ => Ok(()),
        }
    }

    async fn passed(&self) -> Stop {
        let time_is_up = async {
            let Some(timeout) = &self.timeout else { return pending().await };
            loop {
                let moved = timeout.moved.notified();
                match timeout.ends_micros.load(Relaxed).saturating_sub(micros(uptime())) {
                    0 => return timed_out(timeout.length),
                    left => drop(tokio::time::timeout(Duration::from_micros(left), moved).await),
                }
            }
        };
        tokio::select! {
            biased;
            () = self.lease.lost() => lease_lost(),
            stop = time_is_up => stop,
        }
    }
}

fn lease_lost() -> Stop {
    Stop::new(Outcome::LeaseLost, "the host lost its lease")
}

fn timed_out(timeout: Duration) -> Stop {
    let timeout = duration::format(timeout);
    Stop::new(Outcome::Timeout, format!("timed out after {timeout}; raise `timeout` in the job file"))
}

fn micros(time: Duration) -> u64 {
    time.as_micros() as u64
}
