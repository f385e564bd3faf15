//! An attempt's wait for a descriptor, when the process is close to its `ulimit -n`.
//!
//! Attempts keep their files while they wait for more, so they could wait for each other for ever. Therefore as many
//! descriptors as one attempt may hold are left for one attempt at a time, which can then always go on. Some more are
//! left for attempts that hold only a few, so that a job which opens many stops no other.

use std::sync::Arc;

use tokio::sync::{Semaphore, SemaphorePermit};
use wasmcron_net::{descriptor_pause, has_spare_descriptors};

use super::pool::FairPool;
use super::waiting::Waiting;

const FEW: usize = 2;

static PRECEDENCE: Semaphore = Semaphore::const_new(1);

pub struct OpenFiles {
    count: usize,
    /// The most that one attempt may hold.
    most: u64,
    precedence: Option<SemaphorePermit<'static>>,
    pool: Arc<FairPool>,
    waiting: Waiting,
}

impl OpenFiles {
    pub(crate) fn new(most: usize, pool: &Arc<FairPool>, waiting: Waiting) -> OpenFiles {
        OpenFiles { count: 0, most: most as u64, precedence: None, pool: pool.clone(), waiting }
    }

    pub fn limit(&self) -> usize {
        self.most as usize
    }

    pub fn opened(&mut self) {
        self.count += 1;
    }

    pub fn closed(&mut self) {
        self.count = self.count.saturating_sub(1);
    }

    pub async fn until_one_is_spare(&mut self) {
        if self.may_open() {
            return;
        }
        self.pool.warn();
        self.waiting.services.waits(true);
        while !self.may_open() {
            descriptor_pause().await;
        }
        self.waiting.services.waits(false);
    }

    fn may_open(&mut self) -> bool {
        if has_spare_descriptors(if self.count < FEW { self.most } else { self.most * 3 / 2 }) {
            return true;
        }
        self.precedence = self.precedence.take().or_else(|| PRECEDENCE.try_acquire().ok());
        self.precedence.is_some() && has_spare_descriptors(0)
    }
}
