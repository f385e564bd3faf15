//! Cancelling a run, or all shards of one.

use wasmcron_model::{Run, Status};
use wasmcron_protocol::Refusal;
use wasmcron_protocol::client::check_key;

use crate::control::{Control, Error, Result};

impl Control {
    /// A run that is at work is only marked: it stays open until its host has stopped it.
    pub async fn cancel(&self, run: &str) -> Result<Run> {
        self.cancel_row(&self.run(run).await?).await
    }

    /// Cancels every shard of the run that has this key.
    pub async fn cancel_keyed(&self, job: &str, key: &str) -> Result<Run> {
        check_key(key).map_err(Error::Invalid)?;
        let client = self.client();
        let (record, _) = self.on_job(job, client.live_job(job)).await?;
        let run = match client.keyed_run(&record, key).await? {
            Some(id) => self.store.run(&id).await?,
            None => None,
        };
        self.cancel_group(&run.ok_or_else(|| Error::NoSuchKey { job: job.to_owned(), key: key.to_owned() })?).await
    }

    /// Cancels every shard of this run's slot or trigger.
    pub async fn cancel_shards(&self, run: &str) -> Result<Run> {
        self.cancel_group(&self.run(run).await?).await
    }

    async fn cancel_row(&self, row: &Run) -> Result<Run> {
        self.on_job(&row.job, self.client().cancel(row)).await
    }

    /// Returns the first shard that was still open.
    async fn cancel_group(&self, first: &Run) -> Result<Run> {
        let mut outcome = match self.cancel_row(first).await {
            outcome @ (Ok(_) | Err(Error::Refused(Refusal::Ended { .. }))) => outcome,
            Err(error) => return Err(error),
        };
        let mut others = self.shards(first).await?;
        others.retain(|row| row.id != first.id && row.status.is_open());
        // The shards that wait go first, or each would start in the place of one that was stopped.
        others.sort_by_key(|row| row.status == Status::Running);
        for shard in others {
            match self.cancel_row(&shard).await {
                Ok(run) => outcome = outcome.or(Ok(run)),
                Err(Error::Refused(Refusal::Ended { .. } | Refusal::NoSuchRun(_))) => {}
                Err(error) => return Err(error),
            }
        }
        outcome
    }
}
