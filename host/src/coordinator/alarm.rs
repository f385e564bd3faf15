//! Wakes the loop on time. tokio's timers round up to a millisecond, which would be half of a slot's start lag.

use std::io;
use std::time::Duration;

use wasmcron_attempt::uptime;

pub struct Alarm {
    #[cfg(target_os = "linux")]
    timer: Timer,
}

impl Alarm {
    pub fn new() -> io::Result<Alarm> {
        Ok(Alarm {
            #[cfg(target_os = "linux")]
            timer: Timer::new()?,
        })
    }

    /// Waits until [`uptime`] reads `wake`.
    pub async fn until(&mut self, wake: Duration) {
        // An earlier wait that was dropped may have left the timer ringing.
        while let Some(pause) = wake.checked_sub(uptime()).filter(|pause| !pause.is_zero()) {
            #[cfg(target_os = "linux")]
            if self.timer.sleep(pause).await.is_ok() {
                continue;
            }
            tokio::time::sleep(pause).await;
        }
        // A loop that is always late must still let the store's connections run.
        tokio::task::yield_now().await;
    }
}

#[cfg(target_os = "linux")]
struct Timer(tokio::io::unix::AsyncFd<std::os::fd::OwnedFd>);

#[cfg(target_os = "linux")]
impl Timer {
    #[expect(unsafe_code, reason = "tokio has no safe way to watch a descriptor")]
    fn new() -> io::Result<Timer> {
        use rustix::time::{TimerfdClockId, TimerfdFlags, timerfd_create};
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK)?;
        // SAFETY: the descriptor is owned, so it stays open and the same until it is dropped with its registration.
        Ok(Timer(unsafe { tokio::io::unix::AsyncFd::register(timer) }?))
    }

    async fn sleep(&mut self, pause: Duration) -> io::Result<()> {
        use rustix::time::{Itimerspec, TimerfdTimerFlags, timerfd_settime};
        let it_value = pause.try_into().map_err(io::Error::other)?;
        timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &Itimerspec { it_value, it_interval: <_>::default() })?;
        self.0.readable().await?.clear_ready();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::task::Poll;

    use super::*;

    const MOMENT: Duration = Duration::from_millis(2);

    #[tokio::test]
    async fn it_rings_each_time_and_never_early() {
        let mut alarm = Alarm::new().unwrap();
        for _ in 0..20 {
            let dropped = uptime() + MOMENT;
            let mut wait = Box::pin(alarm.until(dropped));
            std::future::poll_fn(|cx| Poll::Ready(wait.as_mut().poll(cx).is_ready())).await;
            drop(wait);
            tokio::time::sleep(MOMENT * 2).await;

            let wake = uptime() + MOMENT;
            tokio::time::timeout(Duration::from_secs(30), alarm.until(wake)).await.expect("it never rang");
            assert!(uptime() >= wake);
        }
        alarm.until(Duration::ZERO).await;
    }
}
