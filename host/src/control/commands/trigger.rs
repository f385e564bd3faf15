//! One extra run.

use std::time::Duration;

use serde::Serialize;
use wasmcron_model::{Run, RunId, Status, Time};
use wasmcron_protocol::client::{Enqueued, Key, NewRun};
use wasmcron_protocol::stored::JobRecord;
use wasmcron_protocol::{MAX_WAITING, Refusal};

use crate::control::why::standstill;
use crate::control::{Control, Error, Result};

pub const MAX_INPUT_BYTES: usize = 256 << 10;
const MAX_KEY_BYTES: usize = 256;

#[derive(Clone, Debug)]
pub struct Trigger {
    pub when: When,
    pub input: Option<String>,
    /// The same key twice is one run.
    pub key: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub enum When {
    At(Time),
    /// From now, on the store's clock.
    In(Duration),
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Triggered {
    #[serde(flatten)]
    pub run: Known,
    /// The key had been used, so this is the earlier run.
    pub duplicate: bool,
    /// The run is stored, but no host can start it at present, and this says why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// What is known of a run. A key may be remembered for longer than its run's history.
#[derive(Debug, Serialize, schemars::JsonSchema)]
#[serde(untagged)]
pub enum Known {
    Run(Run),
    Pruned { id: RunId, job: String },
}

impl Control {
    pub async fn trigger(&self, name: &str, Trigger { when, input, key }: Trigger) -> Result<Triggered> {
        if input.as_ref().is_some_and(|input| input.len() > MAX_INPUT_BYTES) {
            let limit = MAX_INPUT_BYTES >> 10;
            return Err(Error::Invalid(format!("the input is longer than {limit} KiB; pass a reference to the data")));
        }
        key.as_deref().map(check_key).transpose()?;
        let client = self.client();
        let ((job, cursor), now) = tokio::try_join!(self.on_job(name, client.live_job(name)), client.now())?;
        if cursor.pending.waiting() >= MAX_WAITING {
            // A key that is in use adds no run, so it needs no room.
            let earlier = match &key {
                Some(key) => client.keyed_run(&job, key).await?,
                None => None,
            };
            earlier.ok_or(Refusal::QueueFull)?;
        }
        let at = match when {
            When::At(at) => at,
            When::In(delay) => now + delay,
        };
        let new = NewRun { at, input: input.map(String::into_bytes), key: key.map(Key::Given), is_trigger: true };
        let Enqueued { id, row, duplicate } = client.enqueue(&job, new, now).await?;
        // The run is stored by now, so a failure in what follows is none of the command's.
        let warning = match &row {
            Some(row) if row.status == Status::Waiting => self.follow_up(&job).await.ok().flatten(),
            _ => None,
        };
        let run = row.map_or_else(|| Known::Pruned { id, job: name.to_owned() }, Known::Run);
        Ok(Triggered { run, duplicate, warning })
    }

    /// Has the job's cursor count a new run if no host will see to that, and tells what keeps the run from starting.
    async fn follow_up(&self, job: &JobRecord) -> Result<Option<String>> {
        let (fleet, pauses) = tokio::try_join!(self.fleet_for(&job.name), self.namespace_pauses())?;
        if fleet.holders(&job.name).next().is_none() {
            let _ = self.client().deliver(&job.name).await;
        }
        Ok(standstill(job, &pauses, &fleet).map(|obstacle| obstacle.warning(&job.name)))
    }
}

pub(super) fn check_key(key: &str) -> Result<()> {
    match key.len() {
        1..=MAX_KEY_BYTES => Ok(()),
        length => Err(Error::Invalid(format!("a key must have 1 to {MAX_KEY_BYTES} bytes, and this has {length}"))),
    }
}
