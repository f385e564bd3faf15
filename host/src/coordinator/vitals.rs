//! Whether this host is fit for work, for other threads to see.

use std::sync::{Arc, Mutex, PoisonError};

use wasmcron_attempt::Lease;

/// Clones share everything.
#[derive(Clone, Default)]
pub struct Vitals(Arc<Mutex<Signs>>);

#[derive(Default)]
pub(super) struct Signs {
    pub lease: Option<Lease>,
    pub store_is_away: bool,
    pub is_stopping: bool,
    pub is_upgrading: bool,
    pub is_resting: bool,
}

impl Vitals {
    /// The error says what is lacking.
    pub fn readiness(&self) -> Result<(), &'static str> {
        match &*self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            Signs { is_stopping: true, .. } => Err("the host is stopping"),
            Signs { store_is_away: true, .. } => Err("the store is away"),
            Signs { lease: Some(lease), .. } if lease.is_held() => Ok(()),
            _ => Err("the host holds no lease"),
        }
    }

    /// Whether the host waits for those of an older release to stop, or migrates the store.
    pub fn is_upgrading(&self) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).is_upgrading
    }

    /// Whether the host has seen nothing happen for a while, and spares the store.
    pub(super) fn is_resting(&self) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).is_resting
    }

    pub(super) fn set(&self, signs: Signs) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = signs;
    }
}
