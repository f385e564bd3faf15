//! Pausing and resuming a job, or all of them.

use serde::Serialize;
use wasmcron_protocol::client::Brake;

use crate::control::{Control, Result};

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Paused {
    pub job: String,
    pub paused: bool,
    /// No run of the job starts either. The key is left out otherwise.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub held: bool,
    /// False if the job was that way already.
    pub changed: bool,
}

impl Control {
    pub async fn set_brake(&self, job: &str, brake: Brake) -> Result<Paused> {
        let client = self.client();
        let changed = self.on_job(job, client.set_brake(job, brake)).await?;
        // A plain pause leaves a hold in place.
        let held = brake == Brake::Hold || (brake == Brake::Pause && !changed && client.live_job(job).await?.0.held);
        Ok(Paused { job: job.to_owned(), paused: brake != Brake::Resume, held, changed })
    }
}
