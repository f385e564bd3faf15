//! History rows: what became of each slot and trigger.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Time, keywords};

/// Twenty hexadecimal digits. The same slot of the same job always has the same id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RunId(pub String);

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
        Missed = "missed",
        Overlap = "overlap",
    }
}

keywords! {
    /// What asked for a run.
    pub enum Origin {
        Schedule = "schedule",
        CatchUp = "catch-up",
        Backfill = "backfill",
        Trigger = "trigger",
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub job: String,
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
}

/// One try at a run, on one host, in one fresh sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub number: u32,
    pub host: String,
    pub revision: String,
    pub fence: u64,
    pub started: Time,
    pub ended: Option<Time>,
    pub outcome: Outcome,
    pub error: Option<String>,
    pub fuel: u64,
    /// Peak memory, in bytes.
    pub memory: u64,
}
