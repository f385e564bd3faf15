//! Checks an attempt's deadlines before each host call and fuel yield.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use wasmcron_attempt::{Deadlines, uptime};
use wasmtime::{CallHook, CallHookHandler, StoreContextMut};

use crate::interfaces::Guest;

/// Host calls burn next to no fuel, so a handler that loops on them is made to yield by the clock.
const TIME_PER_TURN: Duration = Duration::from_millis(1);

/// The hook's error is a trap, which no handler can catch.
pub struct Hook {
    deadlines: Deadlines,
    turn_ends_micros: AtomicU64,
}

impl Hook {
    pub fn new(deadlines: Deadlines) -> Hook {
        Hook { deadlines, turn_ends_micros: AtomicU64::new(turn_end(uptime())) }
    }
}

fn turn_end(start: Duration) -> u64 {
    (start + TIME_PER_TURN).as_micros() as u64
}

#[async_trait]
impl CallHookHandler<Guest> for Hook {
    async fn handle_call_event(&self, mut store: StoreContextMut<'_, Guest>, event: CallHook) -> wasmtime::Result<()> {
        if matches!(event, CallHook::CallingHost) {
            let mut now = uptime();
            if now > Duration::from_micros(self.turn_ends_micros.load(Relaxed)) {
                tokio::task::yield_now().await;
                now = uptime();
                self.turn_ends_micros.store(turn_end(now), Relaxed);
            }
            self.deadlines.check(now)?;
        } else if matches!(event, CallHook::ReturningFromHost) {
            store.data_mut().charge_for_tmp().await?;
            store.data_mut().charge_for_responses().await?;
        }
        Ok(())
    }
}
