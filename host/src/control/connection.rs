//! The store, as the protocol's [`Client`](wasmcron_protocol::client::Client) uses it.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::Instant;
use wasmcron_model::{Poll, Snapshot, Write};
use wasmcron_protocol::client::Connection;
use wasmcron_protocol::{Found, Read};
use wasmcron_store::{Store, StoreError};

use super::{Error, Result};

const RESEND_FOR: Duration = Duration::from_secs(15);
const MAX_PAUSE: Duration = Duration::from_millis(250);

/// Serves one procedure. It sends each request again for as long as the store is unavailable, up to [`RESEND_FOR`].
pub struct StoreConnection {
    store: Arc<dyn Store>,
    /// Once a write may have landed, no failure means that nothing was done.
    may_have_written: AtomicBool,
}

impl StoreConnection {
    pub fn new(store: Arc<dyn Store>) -> StoreConnection {
        StoreConnection { store, may_have_written: AtomicBool::new(false) }
    }

    pub async fn resend<T, F: Future<Output = Result<T, StoreError>>>(&self, request: impl Fn() -> F) -> Result<T> {
        let (deadline, mut pause) = (Instant::now() + RESEND_FOR, Duration::from_millis(2));
        loop {
            match request().await {
                Ok(answer) => return Ok(answer),
                Err(StoreError::Unavailable(_)) if Instant::now() < deadline => {}
                Err(error) if self.may_have_written.load(Ordering::Relaxed) => return Err(Error::Unconfirmed(error)),
                Err(error) => return Err(Error::Store(error)),
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(MAX_PAUSE);
        }
    }
}

impl Connection for StoreConnection {
    type Error = Error;

    async fn snapshot(&self) -> Result<Snapshot> {
        self.resend(|| self.store.poll(Poll { offset: 0, limit: 0 })).await
    }

    async fn read(&self, query: Read) -> Result<Found> {
        self.resend(|| read(&*self.store, &query)).await
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<bool>> {
        let commit = || async {
            let won = self.store.commit(&writes).await;
            let may_have_landed = match &won {
                Ok(won) => won.contains(&true),
                Err(error) => matches!(error, StoreError::Unavailable(_)),
            };
            self.may_have_written.fetch_or(may_have_landed, Ordering::Relaxed);
            won
        };
        self.resend(commit).await
    }

    fn is_rejection(error: &Error) -> bool {
        matches!(error, Error::Store(StoreError::Rejected(_)) | Error::Unconfirmed(StoreError::Rejected(_)))
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }

    fn token(&self) -> u64 {
        random_token()
    }
}

/// Tokens become run ids and receipts, which no two processes may share, so the operating system seeds them.
pub fn random_token() -> u64 {
    RandomState::new().hash_one(())
}

/// Asks the store once.
pub async fn read(store: &dyn Store, query: &Read) -> Result<Found, StoreError> {
    Ok(match query {
        Read::Get(ids) => Found::records(store.get(ids).await?.into_iter().flatten()),
        Read::Scan(scan) => Found::records(store.scan(scan).await?),
        Read::Scans(scans) => {
            let pages = Vec::from_iter(scans.iter().map(|scan| store.scan(scan)));
            Found::records(try_join_all(pages).await?.into_iter().flatten())
        }
        Read::Runs(ids) => Found::rows(store.runs(ids).await?.into_iter().flatten()),
        Read::History(query) => Found::rows(store.history(query).await?),
    })
}
