//! One budget for all of an attempt's memories and tables.

use wasmcron_model::{Outcome, Size};
use wasmtime::{Error, ResourceLimiter, Result};

use super::Stop;
use crate::bounds;

/// Going over it ends the attempt. A mere refusal would surface later, as a crash like any other.
pub struct MemoryBudget {
    limit: u64,
    used: u64,
}

impl MemoryBudget {
    pub fn new(limit: u64) -> MemoryBudget {
        MemoryBudget { limit, used: 0 }
    }

    /// Memories and tables never shrink, so this is also the peak.
    pub fn used(&self) -> u64 {
        self.used
    }

    /// For memory that the host keeps on the handler's behalf until the attempt ends.
    pub fn charge(&mut self, bytes: u64) -> Result<()> {
        self.grow(bytes as usize, false).map(drop)
    }

    /// Growth past the maximum that the handler itself declared is refused, as WebAssembly specifies.
    fn grow(&mut self, bytes: usize, past_own_maximum: bool) -> Result<bool> {
        let wanted = self.used.saturating_add(bytes as u64);
        if wanted > self.limit {
            let limit = Size(self.limit);
            return Err(out_of_memory(format!("needs more than {limit}; raise `limits.memory` in the job file")));
        }
        if !past_own_maximum {
            self.used = wanted;
        }
        Ok(!past_own_maximum)
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.grow(desired.saturating_sub(current), maximum.is_some_and(|maximum| desired > maximum))
    }

    fn memory_grow_failed(&mut self, error: Error) -> Result<()> {
        Err(out_of_memory(format!("asked for more than this machine can give ({error:#})")))
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        if desired > bounds::TABLE_ELEMENTS {
            return Err(out_of_memory(format!("needs a table of more than {} elements", bounds::TABLE_ELEMENTS)));
        }
        let bytes = desired.saturating_sub(current) * size_of::<usize>();
        self.grow(bytes, maximum.is_some_and(|maximum| desired > maximum))
    }

    fn instances(&self) -> usize {
        bounds::INSTANCES
    }
}

fn out_of_memory(cause: String) -> Error {
    Stop::new(Outcome::OutOfMemory, format!("out of memory: the handler {cause}")).into()
}
