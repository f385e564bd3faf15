//! One budget for all of an attempt's memories and tables, which it draws from the host's.

use async_trait::async_trait;
use wasmcron_model::{Name, Outcome, Size};
use wasmtime::{Error, ResourceLimiterAsync, Result};

use super::{Stop, Waiting};
use crate::bounds;
use crate::capacity::{Capacity, Share};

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
    pub fn new(limit: u64, job: &Name, capacity: &Capacity, waiting: Waiting) -> MemoryBudget {
        MemoryBudget { limit, used: 0, share: capacity.memory.share(job, cost(limit)), waiting }
    }

    /// Memories and tables never shrink, so this is also the peak.
    pub fn used(&self) -> u64 {
        self.used
    }

    /// Takes what any attempt costs, and tells whether it had to wait.
    pub async fn begin(&mut self) -> bool {
        self.waiting.grow(&mut self.share, FIRST_BYTES_COST).await
    }

    /// Waits while the host has too little.
    pub async fn grow(&mut self, bytes: usize) -> Result<()> {
        let wanted = self.check(bytes)?;
        if cost(wanted) > self.share.largest() {
            let largest = Size(self.share.largest() >> 20 << 20);
            return Err(out_of_memory(format!(
                "needs more than the {largest} that one attempt can have; raise the host's --memory"
            )));
        } else if cost(wanted) > cost(self.used) {
            self.waiting.grow(&mut self.share, cost(wanted)).await;
        }
        self.used = wanted;
        Ok(())
    }

    /// What the attempt would hold with this much more.
    fn check(&self, bytes: usize) -> Result<u64> {
        let (wanted, limit) = (self.used.saturating_add(bytes as u64), Size(self.limit));
        if wanted > self.limit {
            return Err(out_of_memory(format!("needs more than {limit}; raise `limits.memory` in the job file")));
        }
        Ok(wanted)
    }

    /// Growth past the maximum that the handler itself declared is refused, as WebAssembly specifies.
    async fn permit(&mut self, bytes: usize, past_own_maximum: bool) -> Result<bool> {
        if past_own_maximum { self.check(bytes).map(|_| false) } else { self.grow(bytes).await.map(|()| true) }
    }
}

fn cost(bytes: u64) -> u64 {
    FIRST_BYTES_COST + bytes.saturating_sub(FIRST_BYTES)
}

#[async_trait]
impl ResourceLimiterAsync for MemoryBudget {
    async fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.permit(desired.saturating_sub(current), maximum.is_some_and(|maximum| desired > maximum)).await
    }

    fn memory_grow_failed(&mut self, error: Error) -> Result<()> {
        Err(out_of_memory(format!("asked for more than this machine can give ({error:#})")))
    }

    async fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        if desired > bounds::TABLE_ELEMENTS {
            return Err(out_of_memory(format!("needs a table of more than {} elements", bounds::TABLE_ELEMENTS)));
        }
        let bytes = desired.saturating_sub(current) * size_of::<usize>();
        self.permit(bytes, maximum.is_some_and(|maximum| desired > maximum)).await
    }

    fn instances(&self) -> usize {
        bounds::INSTANCES
    }
}

fn out_of_memory(cause: String) -> Error {
    Stop::new(Outcome::OutOfMemory, format!("out of memory: the handler {cause}")).into()
}
