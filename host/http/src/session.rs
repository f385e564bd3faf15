//! What the requests of one attempt share: a limit on how many are open, and the connections that lie idle.

use std::pin::pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};

use crate::connection::Connection;
use crate::{Error, Origin};

/// Each holds a socket, and buffers of about half a MiB.
const OPEN_REQUESTS: usize = 128;
const IDLE_CONNECTIONS: usize = 32;

/// Clones share everything. Its connections keep their gates, so all its requests must have the same one.
#[derive(Clone)]
pub struct Session(Arc<Shared>);

struct Shared {
    seats: Arc<Semaphore>,
    /// How many requests have got a seat.
    seated: AtomicU64,
    /// The most recently used is the last.
    idle: Mutex<Vec<(Connection, Instant)>>,
}

impl Default for Session {
    fn default() -> Session {
        let seats = Arc::new(Semaphore::new(OPEN_REQUESTS));
        Session(Arc::new(Shared { seats, seated: AtomicU64::new(0), idle: Mutex::default() }))
    }
}

impl Session {
    /// Closes the idle connections, and admits no more requests.
    pub fn close(&self) {
        self.0.seats.close();
        self.close_idle();
    }

    pub(crate) fn close_idle(&self) {
        self.idle().clear();
    }

    pub fn is_closed(&self) -> bool {
        self.0.seats.is_closed()
    }

    /// Waits in line for as long as the line moves. It stands still if the sender holds responses that it does not read.
    pub(crate) async fn seat(&self, patience: Duration) -> Result<OwnedSemaphorePermit, Error> {
        let mut turn = pin!(self.0.seats.clone().acquire_owned());
        loop {
            let seated = self.0.seated.load(Relaxed);
            match timeout(patience, &mut turn).await {
                Ok(seat) => {
                    self.0.seated.fetch_add(1, Relaxed);
                    return seat.map_err(|_| Error::Broken("the sender was stopped".to_owned()));
                }
                Err(_) if self.0.seated.load(Relaxed) == seated => {
                    return Err(Error::Full { open: OPEN_REQUESTS, waited: patience });
                }
                Err(_) => {}
            }
        }
    }

    /// A connection to `origin` that has been idle for less than `limit`.
    pub(crate) fn take(&self, origin: &Origin, limit: Duration) -> Option<Connection> {
        let mut idle = self.idle();
        idle.retain(|(connection, _)| !connection.is_closed());
        let index = idle.iter().rposition(|(connection, _)| connection.origin == *origin)?;
        Some(idle.remove(index)).filter(|(_, since)| since.elapsed() < limit).map(|(connection, _)| connection)
    }

    /// Whether [`Session::take`] would find one.
    pub(crate) fn has(&self, origin: &Origin, limit: Duration) -> bool {
        let is_usable = |connection: &Connection| connection.origin == *origin && !connection.is_closed();
        self.idle().iter().any(|(connection, since)| is_usable(connection) && since.elapsed() < limit)
    }

    pub(crate) fn keep(&self, connection: Connection) {
        let mut idle = self.idle();
        if idle.len() == IDLE_CONNECTIONS {
            idle.remove(0);
        }
        if !self.is_closed() {
            idle.push((connection, Instant::now()));
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Connection, Instant)>> {
        self.0.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
