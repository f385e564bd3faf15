//! Why a request is not carried out.

use serde::{Deserialize, Serialize};
use wasmcron_model::{RunId, Status};

/// The most runs of one job that may wait.
pub const MAX_WAITING: u64 = 1_000_000;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Refusal {
    #[error("there is no job {0:?}")]
    NoSuchJob(String),
    #[error("the job {old:?} has been renamed to {new:?}")]
    Renamed { old: String, new: String },
    #[error("the job {0:?} is being deleted or renamed; try again when that is done")]
    Busy(String),
    #[error("there is no run {:?}, or it has been pruned; `wasmcron runs` lists the ids", .0.0)]
    NoSuchRun(RunId),
    #[error("the run's schedule has been deleted; use `wasmcron trigger`")]
    ScheduleDeleted,
    #[error("run {run} has ended already, as {status}")]
    Ended { run: RunId, status: Status },
    #[error("{MAX_WAITING} runs of this job are waiting already; let some run, or cancel them")]
    QueueFull,
    #[error(
        "the key {key:?} stands for run {run}, which has another time, input or group; use `replace`, or another key"
    )]
    KeyTaken { key: String, run: RunId },
    #[error("the key {key:?} stands for run {run}, which was cancelled; use `replace`, or another key")]
    KeyCancelled { key: String, run: RunId },
    #[error("the run is still {0}; only a failed or cancelled run can be retried")]
    StillOpen(Status),
    #[error("the run succeeded; for one more, use `wasmcron trigger`")]
    Succeeded,
    #[error("this row stands for slots that never ran; to run them, use `wasmcron backfill`")]
    NeverRan,
    #[error("this shard never started, so what it stood for is not recorded; use `wasmcron trigger`")]
    UnstartedShard,
    #[error(
        "the job has no schedule, so it has no slots of its own; use `wasmcron trigger`, or backfill the jobs in its `after`"
    )]
    Unscheduled,
    #[error("the job runs a fixed delay after its last run, so its past slots cannot be run; use `wasmcron trigger`")]
    FixedDelay,
    #[error("the job is a monitor: it runs elsewhere, and only pings")]
    Monitor,
    #[error("the job is no monitor; only a job with a [monitor] table takes pings")]
    NoMonitor,
    #[error("the range holds {count} slots, and one backfill takes at most {limit}; split it")]
    TooManySlots { count: u64, limit: u64 },
    #[error("the job's history is being repaired after a correction of the clock; try again in a minute")]
    Repairing,
    #[error(
        "the command was stored, but not carried out in time; see `wasmcron actions` in a minute, before you repeat it"
    )]
    Unanswered,
    #[error("others kept changing {0}, so nothing was done; try again")]
    Contended(String),
}
