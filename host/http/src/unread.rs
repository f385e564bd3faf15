//! Counts the bytes of responses that the host holds and their sender has not read.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::Error;

pub struct Unread {
    limit: usize,
    held: AtomicUsize,
    peak: AtomicUsize,
}

/// Its bytes count until it is dropped.
pub struct Charge {
    unread: Arc<Unread>,
    bytes: usize,
}

impl Unread {
    pub fn new(limit: usize) -> Arc<Unread> {
        Arc::new(Unread { limit, held: AtomicUsize::new(0), peak: AtomicUsize::new(0) })
    }

    pub fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }

    /// Bytes that are refused count toward the peak too, so that the owner sees that the limit was passed.
    pub fn charge(self: &Arc<Unread>, bytes: usize) -> Result<Charge, Error> {
        let held = self.held.fetch_add(bytes, Relaxed) + bytes;
        self.peak.fetch_max(held, Relaxed);
        let charge = Charge { unread: self.clone(), bytes };
        if held > self.limit { Err(Error::TooMuchUnread) } else { Ok(charge) }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.unread.held.fetch_sub(self.bytes, Relaxed);
    }
}
