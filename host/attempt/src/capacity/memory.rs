//! One budget for all of an attempt's memories and tables, which it draws from the host's.

use std::sync::Arc;

use wasmcron_model::{Name, Size};

use super::pool::{FairPool, Share};
use super::waiting::Waiting;
use crate::Stop;

/// A handler's memory begins with a stack of 1 MiB and a little data, and what it never touches costs nothing. So this
/// much of it counts toward the host's memory as what a small attempt really takes, with the host's own part.
const FIRST_BYTES: u64 = 1280 << 10;
const FIRST_BYTES_COST: u64 = 64 << 10;

/// Going over it ends the attempt. A mere refusal would surface later, as a crash like any other.
pub struct MemoryBudget {
    limit: u64,
    used: u64,
    share: Share,
    waiting: Waiting,
}

impl MemoryBudget {
    pub(crate) fn new(limit: u64, job: &Name, pool: &Arc<FairPool>, waiting: Waiting) -> MemoryBudget {
        MemoryBudget { limit, used: 0, share: pool.share(job, cost(limit)), waiting }
    }

    /// Memories and tables never shrink, so this is also the peak.
    pub fn used(&self) -> u64 {
        self.used
    }

    /// Takes what any attempt costs, and tells whether it had to wait.
    pub(crate) async fn begin(&mut self) -> bool {
        self.waiting.grow(&mut self.share, FIRST_BYTES_COST).await
    }

    /// Waits while the host has too little.
    pub async fn grow(&mut self, bytes: usize) -> Result<(), Stop> {
        let wanted = self.check(bytes)?;
        if cost(wanted) > self.share.largest() {
            let largest = Size(self.share.largest() >> 20 << 20);
            return Err(Stop::out_of_memory(format!(
                "needs more than the {largest} that one attempt can have; raise the host's --memory"
            )));
        } else if cost(wanted) > cost(self.used) {
            self.waiting.grow(&mut self.share, cost(wanted)).await;
        }
        self.used = wanted;
        Ok(())
    }

    /// What the attempt would hold with this much more.
    pub fn check(&self, bytes: usize) -> Result<u64, Stop> {
        let (wanted, limit) = (self.used.saturating_add(bytes as u64), Size(self.limit));
        if wanted > self.limit {
            return Err(Stop::out_of_memory(format!("needs more than {limit}; raise `limits.memory` in the job file")));
        }
        Ok(wanted)
    }
}

fn cost(bytes: u64) -> u64 {
    FIRST_BYTES_COST + bytes.saturating_sub(FIRST_BYTES)
}
