use std::time::{Duration, SystemTime};

use crate::host::{context, secrets};
use crate::{Checkpoint, Progress, Result, Runs, Schedules, State};

/// The attempt that a handler is running in.
#[derive(Clone, Copy, Debug)]
pub struct Context(pub(crate) ());

impl Context {
    /// The job's name.
    pub fn job(&self) -> String {
        context::job()
    }

    /// The run's id. Every attempt of a run sees the same one, so it serves as an idempotency key.
    pub fn run(&self) -> String {
        context::run()
    }

    /// The instant at which the run was due, as RFC 3339 in UTC.
    pub fn slot(&self) -> String {
        context::slot()
    }

    /// The instant at which the run was due, to the millisecond.
    pub fn slot_time(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(context::slot_unix_ms())
    }

    /// The attempt's number within the run, from 1.
    pub fn attempt(&self) -> u32 {
        context::attempt()
    }

    /// Grows with every attempt. A system that remembers the highest fence it has seen can refuse older attempts.
    pub fn fence(&self) -> u64 {
        context::fence()
    }

    /// This run's shard, from 0.
    pub fn shard(&self) -> u32 {
        context::shard()
    }

    /// How many shards the slot has.
    pub fn shards(&self) -> u32 {
        context::shards()
    }

    /// This shard's entry, if the job's `shards` is a list.
    pub fn parameter(&self) -> Option<String> {
        context::parameter()
    }

    /// The revision of the job that this attempt runs.
    pub fn revision(&self) -> String {
        context::revision()
    }

    /// The name of the host that runs this attempt.
    pub fn host(&self) -> String {
        context::host()
    }

    /// The input that the run was given.
    pub fn input(&self) -> Option<String> {
        context::input()
    }

    /// The key that the run was enqueued under, or the key of its schedule.
    pub fn key(&self) -> Option<String> {
        context::key()
    }

    /// Whose run this is, if it was given a group.
    pub fn group(&self) -> Option<String> {
        context::group()
    }

    /// The job's `args`.
    pub fn args(&self) -> Vec<String> {
        #[cfg(target_family = "wasm")]
        return std::env::args().skip(1).collect();
        #[cfg(not(target_family = "wasm"))]
        context::args()
    }

    /// Whether the host is shutting down. The attempt is cut off when the host's grace period ends.
    pub fn stopping(&self) -> bool {
        context::stopping()
    }

    /// One of the job's `secrets`. The host masks its value in the log, the error and the result.
    pub fn secret(&self, name: &str) -> Result<String> {
        Ok(secrets::get(name)?)
    }

    /// Where this run has got to, for a later attempt to resume from.
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(())
    }

    /// What the job keeps from run to run.
    pub fn state(&self) -> State {
        State(())
    }

    /// Starts and cancels other runs.
    pub fn runs(&self) -> Runs {
        Runs(())
    }

    /// The keyed schedules of this job, or of one in `allow.jobs`.
    pub fn schedules(&self, job: impl Into<String>) -> Schedules {
        Schedules(job.into())
    }

    /// Tells how far this run has come.
    pub fn progress(&self) -> Progress {
        Progress(())
    }
}
