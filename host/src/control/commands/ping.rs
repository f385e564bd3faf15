//! A sign of life from a job that runs elsewhere.

use wasmcron_protocol::{Ping, Signal};

use crate::control::{Control, Result};

impl Control {
    pub async fn ping(&self, job: &str, signal: Signal, pair: Option<String>, log: Vec<String>) -> Result<()> {
        self.on_job(job, self.client().ping(job, Ping { signal, pair, from: self.origin.to_string(), log })).await
    }
}
