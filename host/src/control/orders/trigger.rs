//! One extra run.

use std::time::Duration;

use serde::Serialize;
use wasmcron_model::{Run, RunId, Time};
use wasmcron_protocol::{Draft, keyed_run_id};

use super::{Deed, Order, Round, tokens};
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
}

/// What is known of a run. A key may be remembered for longer than its run's history.
#[derive(Debug, Serialize, schemars::JsonSchema)]
#[serde(untagged)]
pub enum Known {
    Run(Run),
    Pruned { id: RunId, job: String },
}

struct Add {
    id: RunId,
    trigger: Trigger,
}

impl Control {
    pub async fn trigger(&self, job: &str, trigger: Trigger) -> Result<Triggered> {
        if trigger.input.as_ref().is_some_and(|input| input.len() > MAX_INPUT_BYTES) {
            let limit = MAX_INPUT_BYTES >> 10;
            return Err(Error::Invalid(format!("the input is longer than {limit} KiB; pass a reference to the data")));
        }
        let id = match &trigger.key {
            Some(key) => self.keyed_id(job, key)?,
            None => self.keyed_id(job, &format!("{:016x}{:016x}", tokens().token(), tokens().token()))?,
        };
        self.carry_out(job, Add { id, trigger }).await
    }

    pub(super) fn keyed_id(&self, job: &str, key: &str) -> Result<RunId> {
        match key.len() {
            1..=MAX_KEY_BYTES => Ok(keyed_run_id(&self.namespace, job, key)),
            length => Err(Error::Invalid(format!("a key must have 1 to {MAX_KEY_BYTES} bytes, and this has {length}"))),
        }
    }
}

impl Add {
    async fn earlier_run(&self, round: &Round<'_>) -> Result<Option<Known>> {
        if let Some(run) = round.control.store.run(&self.id).await? {
            return Ok(Some(Known::Run(run)));
        }
        let key = round.control.record(Draft::key_id(&self.id)).await?;
        Ok(key.map(|_| Known::Pruned { id: self.id.clone(), job: round.job.name.to_string() }))
    }
}

impl Order for Add {
    type Done = Triggered;

    async fn attempt(&mut self, round: &Round<'_>) -> Result<Option<Triggered>> {
        let Trigger { when, input, key } = &self.trigger;
        if (key.is_some() || round.in_doubt)
            && let Some(run) = self.earlier_run(round).await?
        {
            return Ok(Some(Triggered { run, duplicate: !round.in_doubt }));
        }
        let at = match *when {
            When::At(at) => at,
            When::In(delay) => round.now + delay,
        };
        let mut draft = round.draft();
        let run = draft.trigger(self.id.clone(), at, input.clone().map(String::into_bytes))?;
        if key.is_some() {
            draft.remember_key(&run);
        }
        let detail = (at != round.now).then(|| format!("for {at}"));
        let deed = Deed { action: "trigger", run: Some(run.id.clone()), detail };
        Ok(round.commit(draft, Some(deed)).await?.then_some(Triggered { run: Known::Run(run), duplicate: false }))
    }
}
