//! History rows: what became of each slot and trigger.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, Time, keywords};

/// Twenty hexadecimal digits. The same slot of the same job always has the same id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct RunId(pub Name);

impl RunId {
    /// The id of one shard, given that of shard 0, and the other way round. So the shards of a slot
    /// differ in their last digits only.
    pub fn with_shard(&self, shard: u32) -> RunId {
        let bits = (shard != 0).then(|| u128::from_str_radix(&self.0, 16).ok()).flatten();
        bits.map_or_else(|| self.clone(), |bits| RunId(format!("{:020x}", bits ^ u128::from(shard)).into()))
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

keywords! {
    pub enum Status {
        Waiting = "waiting",
        Running = "running",
        Succeeded = "succeeded",
        Failed = "failed",
        Skipped = "skipped",
        Cancelled = "cancelled",
    }
}

impl Status {
    pub fn is_open(self) -> bool {
        matches!(self, Status::Waiting | Status::Running)
    }
}

keywords! {
    /// Why slots were skipped.
    pub enum Reason {
        Paused = "paused",
        Calendar = "calendar",
        Missed = "missed",
        Overlap = "overlap",
        /// A job that this one runs after did not succeed.
        Upstream = "upstream",
        /// A monitor got no ping for the slot, and a later slot was pinged or failed in its place.
        NoPing = "no-ping",
    }
}

keywords! {
    /// What asked for a run.
    pub enum Origin {
        Schedule = "schedule",
        CatchUp = "catch-up",
        Backfill = "backfill",
        Trigger = "trigger",
        /// The jobs that this one runs after succeeded for a slot of their schedule.
        Upstream = "upstream",
    }
}

keywords! {
    pub enum Outcome {
        Running = "running",
        Succeeded = "succeeded",
        Failed = "failed",
        Trapped = "trapped",
        Timeout = "timeout",
        OutOfFuel = "out-of-fuel",
        OutOfMemory = "out-of-memory",
        LeaseLost = "lease-lost",
        HandedOver = "handed-over",
        Replaced = "replaced",
        Cancelled = "cancelled",
    }
}

/// One run, or `count` slots in a row that were skipped or that wait together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub id: RunId,
    pub job: Name,
    pub slot: Time,
    pub last_slot: Time,
    pub count: u64,
    pub shard: u32,
    pub origin: Origin,
    pub status: Status,
    pub reason: Option<Reason>,
    /// While it waits: the earliest instant at which it may start.
    pub due: Option<Time>,
    /// Set exactly when the status is not open. Retention goes by it.
    pub ended: Option<Time>,
    /// What the handler returned. Like all text in a row, it holds no NUL.
    pub result: Option<String>,
    pub attempts: Vec<Attempt>,
    /// The idempotency key that it was enqueued under, or the key of its schedule. At most 256 bytes.
    #[serde(default)]
    pub key: Option<String>,
    /// Whose run it is, for `per_group`. At most 256 bytes.
    #[serde(default)]
    pub group: Option<String>,
}

impl Run {
    /// The id of shard 0, which stands for all shards of this slot or trigger.
    pub fn first_shard(&self) -> RunId {
        self.id.with_shard(self.shard)
    }

    /// Roughly what it weighs on the wire.
    pub fn size(&self) -> usize {
        const FIELDS: usize = 256;
        let text = |text: &Option<String>| text.as_ref().map_or(0, String::len);
        let attempts = self.attempts.iter().map(|attempt| FIELDS + text(&attempt.error) + text(&attempt.parameter));
        FIELDS + text(&self.result) + text(&self.key) + text(&self.group) + attempts.sum::<usize>()
    }
}

/// One try at a run, on one host, in one fresh sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub number: u32,
    pub host: Name,
    pub revision: Name,
    pub fence: u64,
    pub started: Time,
    pub ended: Option<Time>,
    pub outcome: Outcome,
    pub error: Option<String>,
    pub fuel: u64,
    /// Peak memory, in bytes.
    pub memory: u64,
    /// How many shards the run's slot has.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub shards: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parameter: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    /// How many of the run's earlier attempts ended with more to do.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub step: u32,
}

/// Items, as the handler counts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    pub done: u64,
    pub failed: u64,
    pub total: Option<u64>,
}

fn one() -> u32 {
    1
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

fn is_one(count: &u32) -> bool {
    *count == 1
}
