//! Starting other runs, and telling how far this one has come.

use std::time::{Duration, SystemTime};

use crate::Result;
use crate::host::{progress, runs};

/// Starts and cancels runs of this job, and of those that the job file lists in `allow.jobs`.
#[derive(Clone, Copy, Debug)]
pub struct Runs(pub(crate) ());

impl Runs {
    /// Returns the run's id. A later attempt that asks for the same run again doubles nothing.
    pub fn enqueue(&self, run: NewRun) -> Result<String> {
        let since_epoch = |at: SystemTime| at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let at = run.at.map(|at| u64::try_from(since_epoch(at).as_millis()).unwrap_or(u64::MAX));
        Ok(runs::enqueue_with(
            &run.job,
            run.input.as_deref(),
            at,
            run.key.as_deref(),
            run.replace,
            run.group.as_deref(),
        )?)
    }

    /// Cancels the run that has this key. It is no error if there is none, or if it has ended.
    pub fn cancel(&self, job: &str, key: &str) -> Result<()> {
        Ok(runs::cancel(job, key)?)
    }
}

/// A run to [enqueue](Runs::enqueue).
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "pass it to `ctx.runs().enqueue`"]
#[non_exhaustive]
pub struct NewRun {
    pub job: String,
    pub input: Option<String>,
    pub at: Option<SystemTime>,
    pub key: Option<String>,
    pub replace: bool,
    pub group: Option<String>,
}

impl NewRun {
    /// A run of this job, due at once.
    pub fn of(job: impl Into<String>) -> NewRun {
        NewRun { job: job.into(), input: None, at: None, key: None, replace: false, group: None }
    }

    /// Up to 256 KiB.
    pub fn input(self, input: impl Into<String>) -> NewRun {
        NewRun { input: Some(input.into()), ..self }
    }

    pub fn at(self, instant: SystemTime) -> NewRun {
        NewRun { at: Some(instant), ..self }
    }

    /// Due this long from now.
    pub fn delay(self, delay: Duration) -> NewRun {
        // The sum cannot overflow, and is still an instant that the host refuses.
        const TEN_THOUSAND_YEARS: Duration = Duration::from_secs(10_000 * 366 * 86_400);
        self.at(SystemTime::now() + delay.min(TEN_THOUSAND_YEARS))
    }

    /// The same key twice is one run. The key also serves to [cancel](Runs::cancel) it.
    pub fn key(self, key: impl Into<String>) -> NewRun {
        NewRun { key: Some(key.into()), ..self }
    }

    /// Moves the key's run if that is still waiting, and otherwise gives the key a new run.
    pub fn replace(self) -> NewRun {
        NewRun { replace: true, ..self }
    }

    /// Whose run it is. Groups take turns, and the job's `per_group` limits each.
    pub fn group(self, group: impl Into<String>) -> NewRun {
        NewRun { group: Some(group.into()), ..self }
    }
}

/// How far the run has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress(pub(crate) ());

impl Progress {
    /// Counts of items, for `wasmcron runs` to show. Cheap enough to call for each item.
    pub fn report(&self, done: u64, failed: u64, total: Option<u64>) {
        progress::report(done, failed, total);
    }

    /// If this attempt goes on to succeed, the run continues at once in a fresh sandbox, from its checkpoint.
    pub fn more(&self) {
        progress::more();
    }
}
