//! Opening an ended run again.

use wasmcron_model::{Run, Status};

use crate::control::{Control, Error, Result};

impl Control {
    pub async fn retry(&self, run: &str) -> Result<Run> {
        self.reopen(self.run(run).await?).await
    }

    /// Returns the run as the retry left it, even if a host has started it since.
    async fn reopen(&self, ended: Run) -> Result<Run> {
        let current = self.on_job(&ended.job, self.client().retry(&ended)).await?;
        let last = ended.attempts.last().map_or(0, |attempt| attempt.number);
        Ok(match current.attempts.iter().find(|attempt| attempt.number > last) {
            Some(next) => Run { status: Status::Waiting, due: Some(next.started), ended: None, ..ended },
            None => current,
        })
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
            *shard = self.reopen(shard.clone()).await?;
        }
        Ok(shards)
    }
}
