//! Running past slots that never ran.

use serde::Serialize;
use wasmcron_model::Time;
use wasmcron_protocol::Backfill;

use crate::control::{Control, Error, Result};

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Backfilled {
    pub job: String,
    pub from: Time,
    pub to: Time,
    #[serde(flatten)]
    pub slots: Backfill,
}

impl Control {
    /// Both ends are included.
    pub async fn backfill(&self, job: &str, from: Time, to: Time) -> Result<Backfilled> {
        if from > to {
            return Err(Error::Invalid(format!("the range starts at {from}, after its end at {to}; swap them")));
        }
        let slots = self.on_job(job, self.client().backfill(job, from, to)).await?;
        Ok(Backfilled { job: job.to_owned(), from, to, slots })
    }
}
