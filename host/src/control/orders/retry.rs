//! Opening an ended run again.

use wasmcron_model::{Run, Status};

use super::{Deed, Order, Round};
use crate::control::{Control, Error, Result};

/// Holds the run as it was before the order's latest write.
struct Retry(Run);

impl Control {
    pub async fn retry(&self, run: &str) -> Result<Run> {
        let run = self.run(run).await?;
        self.carry_out(&run.job.clone(), Retry(run)).await
    }

    /// Retries each shard of this run's slot or trigger that failed or was cancelled, and returns them.
    pub async fn retry_shards(&self, run: &str) -> Result<Vec<Run>> {
        let mut shards = self.shards(&self.run(run).await?).await?;
        shards.retain(|row| matches!(row.status, Status::Failed | Status::Cancelled));
        if shards.is_empty() {
            return Err(Error::Invalid("no shard of this run's slot has failed or was cancelled".to_owned()));
        }
        // A shard that never started is refused, and that must come before any other is retried.
        shards.sort_by_key(|row| !row.attempts.is_empty());
        for shard in &mut shards {
            *shard = self.carry_out(&shard.job, Retry(shard.clone())).await?;
        }
        Ok(shards)
    }
}

impl Order for Retry {
    type Done = Run;

    async fn attempt(&mut self, round: &Round<'_>) -> Result<Option<Run>> {
        let row = round.control.run(&self.0.id.0).await?;
        // Only a retry changes an ended row, though the run may have failed again since.
        if round.in_doubt && row != self.0 {
            return Ok(Some(row));
        }
        let mut draft = round.draft();
        let reopened = draft.retry(&row)?;
        self.0 = row;
        let deed = Deed { action: "retry", run: Some(reopened.id.clone()), detail: None };
        Ok(round.commit(draft, Some(deed)).await?.then_some(reopened))
    }
}
