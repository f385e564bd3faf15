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
use tokio::sync::Semaphore;

/// By then a firewall or the server may have forgotten a connection.
const MAX_IDLE: Duration = Duration::from_secs(30);

/// Each has connections of its own right, so that many reads never hold up a commit.
#[derive(Clone, Copy)]
pub enum Lane {
    Read,
    Write,
    Upkeep,
}

pub struct Connections<C> {
    /// By [`Lane`].
    seats: [Semaphore; 3],
    /// With the time of their last use, oldest first.
    idle: Mutex<Vec<(C, Instant)>>,
}

impl<C: Connection> Connections<C> {
    pub fn new() -> Connections<C> {
        Connections { seats: [3, 2, 2].map(Semaphore::new), idle: Mutex::default() }
    }

    /// `exchange` gets an idle connection if there is one, and gives back the one that it used.
    pub async fn lend<T, F>(&self, lane: Lane, exchange: impl FnOnce(Option<C>) -> F) -> sqlx::Result<T>
    where
        F: Future<Output = sqlx::Result<(C, T)>>,
    {
        let _seat = self.seats[lane as usize].acquire().await;
        let mut call = Call { connections: self, went_well: false };
        // sqlx panics on some malformed messages.
        let outcome = AssertUnwindSafe(exchange(self.take_idle())).catch_unwind().await;
        let (mut connection, reply) =
            outcome.unwrap_or_else(|_| Err(io::Error::other("the reply was malformed").into()))?;
        connection.shrink_buffers();
        self.idle().push((connection, Instant::now()));
        call.went_well = true;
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
struct Call<'a, C: Connection> {
    connections: &'a Connections<C>,
    went_well: bool,
}

impl<C: Connection> Drop for Call<'_, C> {
    fn drop(&mut self) {
        if !self.went_well {
            self.connections.idle().clear();
        }
    }
}
