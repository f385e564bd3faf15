//! Connections that are reused only after a call went well.
//!
//! sqlx's own pool pings each connection that it takes back, which would double an idle host's requests,
//! and it takes back one that hangs.

use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use sqlx::Connection;

/// By then a firewall or the server may have forgotten a connection.
const MAX_IDLE: Duration = Duration::from_secs(30);

pub struct Connections<C> {
    /// With the time of their last use, oldest first.
    idle: Mutex<Vec<(C, Instant)>>,
}

impl<C: Connection> Connections<C> {
    pub fn new() -> Connections<C> {
        Connections { idle: Mutex::default() }
    }

    /// `exchange` gets an idle connection if there is one, and gives back the one that it used.
    pub async fn lend<T, F>(&self, exchange: impl FnOnce(Option<C>) -> F) -> sqlx::Result<T>
    where
        F: Future<Output = sqlx::Result<(C, T)>>,
    {
        let idle = self.take_idle();
        // A login that fails, as when the server has no room for another connection, says nothing about the open ones.
        let mut call = CallGuard { connections: self, is_suspect: idle.is_some() };
        // sqlx panics on some malformed messages.
        let outcome = AssertUnwindSafe(exchange(idle)).catch_unwind().await;
        let (mut connection, reply) =
            outcome.unwrap_or_else(|_| Err(io::Error::other("the reply was malformed").into()))?;
        connection.shrink_buffers();
        self.idle().push((connection, Instant::now()));
        call.is_suspect = false;
        Ok(reply)
    }

    fn take_idle(&self) -> Option<C> {
        let mut idle = self.idle();
        idle.retain(|(_, used)| used.elapsed() < MAX_IDLE);
        idle.pop().map(|(connection, _)| connection)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(C, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What broke or hung one connection has most likely hit the idle ones too, so they go with it.
struct CallGuard<'a, C: Connection> {
    connections: &'a Connections<C>,
    is_suspect: bool,
}

impl<C: Connection> Drop for CallGuard<'_, C> {
    fn drop(&mut self) {
        if self.is_suspect {
            self.connections.idle().clear();
        }
    }
}
