use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Sleep, sleep};

/// Limits each wait of an operation that is polled again and again.
#[derive(Default)]
pub struct IdleTimeout(Option<Pin<Box<Sleep>>>);

impl IdleTimeout {
    /// The error is the limit.
    pub fn watch<T>(&mut self, cx: &mut Context<'_>, limit: Duration, polled: Poll<T>) -> Poll<Result<T, Duration>> {
        if polled.is_ready() {
            self.0 = None;
            return polled.map(Ok);
        }
        self.0.get_or_insert_with(|| Box::pin(sleep(limit))).as_mut().poll(cx).map(|()| Err(limit))
    }
}
