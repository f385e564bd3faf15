//! What a handle knows of its SQL store's format, which another host may upgrade at any time.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::{FORMAT, Result, Store, StoreError};

#[derive(Default)]
pub struct KnownFormat {
    is_current: AtomicBool,
}

impl KnownFormat {
    /// Remembers the format that the store has just reported, and refuses one that this release does not know.
    pub fn note(&self, found: i64) -> Result<i64> {
        self.is_current.store(found == FORMAT, Ordering::Relaxed);
        StoreError::check_format(found).map(|()| found)
    }

    /// Costs a request only while the store has an older format.
    pub async fn is_current(&self, store: &impl Store) -> Result<bool> {
        Ok(self.is_current.load(Ordering::Relaxed) || store.format().await? == FORMAT)
    }

    pub async fn require_current(&self, store: &impl Store) -> Result<()> {
        if self.is_current(store).await? { Ok(()) } else { Err(StoreError::outdated()) }
    }
}
