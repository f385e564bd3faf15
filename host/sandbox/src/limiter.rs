//! Charges the growth of a handler's memories and tables to its attempt's budget.

use async_trait::async_trait;
use wasmcron_attempt::{MemoryBudget, Stop};
use wasmtime::{Error, ResourceLimiterAsync, Result};

use crate::bounds;

pub struct Limiter {
    pub budget: MemoryBudget,
}

impl Limiter {
    /// Growth past the maximum that the handler itself declared is refused, as WebAssembly specifies.
    async fn permit(&mut self, bytes: usize, past_own_maximum: bool) -> Result<bool> {
        if past_own_maximum {
            self.budget.check(bytes)?;
        } else {
            self.budget.grow(bytes).await?;
        }
        Ok(!past_own_maximum)
    }
}

#[async_trait]
impl ResourceLimiterAsync for Limiter {
    async fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.permit(desired.saturating_sub(current), maximum.is_some_and(|maximum| desired > maximum)).await
    }

    fn memory_grow_failed(&mut self, error: Error) -> Result<()> {
        Err(Stop::out_of_memory(format!("asked for more than this machine can give ({error:#})")).into())
    }

    async fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        if desired > bounds::TABLE_ELEMENTS {
            return Err(
                Stop::out_of_memory(format!("needs a table of more than {} elements", bounds::TABLE_ELEMENTS)).into()
            );
        }
        let bytes = desired.saturating_sub(current) * size_of::<usize>();
        self.permit(bytes, maximum.is_some_and(|maximum| desired > maximum)).await
    }

    fn instances(&self) -> usize {
        bounds::INSTANCES
    }
}
