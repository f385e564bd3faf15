//! Opening an ended run again.

use wasmcron_model::{Run, Status};

use crate::control::{Control, Error, Result};

impl Control {
    pub async fn retry(&self, run: &str) -> Result<Run> {
        let run = self.run(run).await?;
        self.on_job(&run.job, self.client().retry(&run)).await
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
            let reopened = self.on_job(&shard.job, self.client().retry(shard)).await?;
            *shard = reopened;
        }
        Ok(shards)
    }
}
