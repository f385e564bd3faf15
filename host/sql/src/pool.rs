//! The host's connections: a bounded pool for each URL, of which no job gets all.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Error;
use crate::address::Address;
use crate::bounds::{CONNECTIONS, ERRAND, FIRST_CONNECTIONS, FURTHER_CONNECTIONS, HOST_SPOOL_BYTES, IDLE, WAIT};
use crate::dialects::Connection;

/// Pools are keyed by URL, so that a rotated password gets a new pool and the old one runs dry. Clones share everything.
#[derive(Clone)]
pub struct Pools {
    lease: Duration,
    by_url: Arc<Mutex<HashMap<String, Weak<Pool>>>>,
    /// The bytes that spools may still take on the disk.
    pub(crate) disk: Arc<Semaphore>,
}

/// The default is for a process that holds no lease.
impl Default for Pools {
    fn default() -> Pools {
        Pools::new(Duration::from_secs(15))
    }
}

/// Leaves out the URLs.
impl fmt::Debug for Pools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pools").field("lease", &self.lease).finish_non_exhaustive()
    }
}

impl Pools {
    /// A server ends a transaction once it has not heard from this host for `lease`.
    pub fn new(lease: Duration) -> Pools {
        // MySQL counts in whole seconds, and Postgres in 31 bits of milliseconds.
        let lease = Duration::from_secs(lease.as_secs().clamp(1, 86_400));
        Pools { lease, by_url: Arc::default(), disk: Arc::new(Semaphore::new(HOST_SPOOL_BYTES)) }
    }

    pub(crate) fn get(&self, url: &str) -> Result<Arc<Pool>, Error> {
        let mut by_url = lock(&self.by_url);
        if let Some(pool) = by_url.get(url).and_then(Weak::upgrade) {
            return Ok(pool);
        }
        let pool = Arc::new(Pool {
            address: Address::parse(url)?,
            lease: self.lease,
            permits: Arc::new(Semaphore::new(CONNECTIONS)),
            shares: Mutex::default(),
            idle: Mutex::default(),
        });
        by_url.retain(|_, pool| pool.strong_count() > 0);
        by_url.insert(url.to_owned(), Arc::downgrade(&pool));
        tokio::spawn(pool.clone().tend());
        Ok(pool)
    }
}

pub(crate) struct Pool {
    pub address: Address,
    pub lease: Duration,
    permits: Arc<Semaphore>,
    shares: Mutex<HashMap<(String, Need), Weak<Semaphore>>>,
    /// The oldest connection comes first.
    idle: Mutex<Vec<Idle>>,
}

/// Whether the attempt has a connection from this pool already.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Need {
    First,
    Further,
}

/// The right to use one connection.
pub(crate) struct Permit {
    _of_job: OwnedSemaphorePermit,
    _of_pool: OwnedSemaphorePermit,
}

pub(crate) struct Idle {
    pub connection: Box<dyn Connection>,
    pub since: Instant,
    /// The session whose state it may still hold. No other gets it.
    pub owner: Option<u64>,
}

impl Pool {
    /// Callers get their permits in the order in which they came.
    pub async fn permit(&self, job: &str, need: Need) -> Result<Permit, Error> {
        let deadline = tokio::time::Instant::now() + WAIT;
        let take = async |semaphore: Arc<Semaphore>, holders: &str| {
            let permit = tokio::time::timeout_at(deadline, semaphore.acquire_owned()).await;
            permit.ok().and_then(Result::ok).ok_or_else(|| {
                Error::refused(format_args!("no connection came free in {WAIT:?}: {holders}; keep transactions short"))
            })
        };
        Ok(Permit {
            _of_job: take(self.share(job, need), "this job holds all that one job may").await?,
            _of_pool: take(self.permits.clone(), "this host's jobs hold all of the pool").await?,
        })
    }

    fn share(&self, job: &str, need: Need) -> Arc<Semaphore> {
        let mut shares = lock(&self.shares);
        let known = shares.entry((job.to_owned(), need)).or_default();
        known.upgrade().unwrap_or_else(|| {
            let size = if need == Need::First { FIRST_CONNECTIONS } else { FURTHER_CONNECTIONS };
            let share = Arc::new(Semaphore::new(size));
            *known = Arc::downgrade(&share);
            share
        })
    }

    /// The caller must hold a permit. If there is nothing for this session, it makes room for a new connection.
    pub fn take_idle(&self, session: u64) -> Option<Idle> {
        let mut idle = lock(&self.idle);
        if let Some(at) = idle.iter().rposition(|idle| idle.owner.is_none_or(|owner| owner == session)) {
            return Some(idle.remove(at));
        }
        if idle.len() > self.permits.available_permits() {
            close(idle.remove(0).connection, false, None);
        }
        None
    }

    pub fn put_idle(&self, connection: Box<dyn Connection>, owner: Option<u64>) {
        lock(&self.idle).push(Idle { connection, since: Instant::now(), owner });
    }

    pub fn close_idle(&self, is_done: impl Fn(&Idle) -> bool) {
        lock(&self.idle).extract_if(.., |idle| is_done(idle)).for_each(|idle| close(idle.connection, false, None));
    }

    /// Keeps the pool for as long as it is used or has a connection.
    async fn tend(self: Arc<Pool>) {
        while Arc::strong_count(&self) > 1 || !lock(&self.idle).is_empty() {
            tokio::time::sleep(IDLE / 6).await;
            self.close_idle(|idle| idle.since.elapsed() >= IDLE);
            lock(&self.shares).retain(|_, share| share.strong_count() > 0);
        }
    }
}

/// Closes a connection in the background. The permit stays taken until it is done.
pub(crate) fn close(connection: Box<dyn Connection>, is_busy: bool, permit: Option<Permit>) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(async move {
            let _ =
                tokio::time::timeout(ERRAND, if is_busy { connection.interrupt() } else { connection.close() }).await;
            drop(permit);
        });
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
