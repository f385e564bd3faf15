//! One attempt's part of what all connections share: the threads for lookups, and the file descriptors.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const LOOKUPS_AT_ONCE: usize = 8;

/// Counts the descriptors that an attempt holds.
pub trait Descriptors: Send + Sync {
    /// Waits for the right to open one, which lasts until the permit is dropped.
    fn take(&self) -> BoxFuture<'_, OwnedSemaphorePermit>;
}

/// The default is for the host's own requests, whose descriptors are not counted. Clones share everything.
#[derive(Clone)]
pub struct Quota {
    pub(crate) lookups: Arc<Semaphore>,
    descriptors: Option<Arc<dyn Descriptors>>,
}

impl Default for Quota {
    fn default() -> Quota {
        Quota { lookups: Arc::new(Semaphore::new(LOOKUPS_AT_ONCE)), descriptors: None }
    }
}

impl Quota {
    pub fn new(descriptors: Arc<dyn Descriptors>) -> Quota {
        Quota { descriptors: Some(descriptors), ..Quota::default() }
    }

    /// The caller keeps the permit for as long as its socket is open.
    pub async fn descriptor(&self) -> Option<OwnedSemaphorePermit> {
        Some(self.descriptors.as_ref()?.take().await)
    }
}
