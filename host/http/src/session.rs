//! What the requests of one attempt share: their limits, and the connections that lie idle.

use std::pin::pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};
use wasmcron_net::{Quota, descriptor_pause};

use crate::connection::Connection;
use crate::unread::Unread;
use crate::{Error, Origin};

/// Each open request holds a socket, and buffers of about half a MiB.
const OPEN_REQUESTS: usize = 128;
const IDLE_CONNECTIONS: usize = 32;

/// Clones share everything. Its connections keep their gates, so all its requests must have the same one.
#[derive(Clone)]
pub struct Session(Arc<Shared>);

struct Shared {
    permits: Arc<Semaphore>,
    /// How many requests have got a permit.
    admitted: AtomicU64,
    /// The most recently used connection is the last.
    idle: Mutex<Vec<(Connection, Instant)>>,
    quota: Quota,
    unread: Arc<Unread>,
}

impl Default for Session {
    fn default() -> Session {
        Session::new(Quota::default(), usize::MAX)
    }
}

impl Session {
    /// The most sockets that a session holds.
    pub const CONNECTIONS: usize = OPEN_REQUESTS + IDLE_CONNECTIONS;

    /// A response fails if it would take those that are not yet read past `unread_bytes`.
    pub fn new(quota: Quota, unread_bytes: usize) -> Session {
        let (permits, unread) = (Arc::new(Semaphore::new(OPEN_REQUESTS)), Unread::new(unread_bytes));
        Session(Arc::new(Shared { permits, admitted: AtomicU64::new(0), idle: Mutex::default(), quota, unread }))
    }

    /// The most bytes that the host has held of responses that were not yet read.
    pub fn peak_unread(&self) -> usize {
        self.0.unread.peak()
    }

    pub(crate) fn unread(&self) -> Arc<Unread> {
        self.0.unread.clone()
    }

    pub(crate) fn quota(&self) -> Quota {
        self.0.quota.clone()
    }

    /// The session gives up its idle connections while it waits, since their descriptors may be all that it can get.
    pub(crate) async fn descriptor(&self) -> Option<OwnedSemaphorePermit> {
        let mut descriptor = pin!(self.0.quota.descriptor());
        loop {
            tokio::select! {
                biased;
                descriptor = &mut descriptor => return descriptor,
                () = descriptor_pause() => self.close_idle(),
            }
        }
    }

    /// Closes the idle connections, and admits no more requests.
    pub fn close(&self) {
        self.0.permits.close();
        self.close_idle();
    }

    pub(crate) fn close_idle(&self) {
        self.idle().clear();
    }

    pub fn is_closed(&self) -> bool {
        self.0.permits.is_closed()
    }

    /// Waits in line for as long as the line moves. It stands still if the sender holds responses that it does not read.
    pub(crate) async fn permit(&self, idle_timeout: Duration) -> Result<OwnedSemaphorePermit, Error> {
        let mut turn = pin!(self.0.permits.clone().acquire_owned());
        loop {
            let admitted = self.0.admitted.load(Relaxed);
            match timeout(idle_timeout, &mut turn).await {
                Ok(permit) => {
                    self.0.admitted.fetch_add(1, Relaxed);
                    return permit.map_err(|_| Error::Broken("the sender was stopped".to_owned()));
                }
                Err(_) if self.0.admitted.load(Relaxed) == admitted => {
                    return Err(Error::Full { open: OPEN_REQUESTS, waited: idle_timeout });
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
