//! What an attempt needs from the rest of the host.

use std::time::Duration;

use async_trait::async_trait;
use wasmcron_model::{Progress, Time, keywords};

use crate::MAX_STATE_KEYS;

/// One attempt's way to its log, checkpoint and state, and to other runs. Sizes and keys have been checked before any call.
///
/// When the attempt is stopped, a call in progress is dropped.
#[async_trait]
pub trait Services: Send + Sync {
    /// This call must not block.
    fn log(&self, line: LogLine);

    /// Logs a line that was held back since it was written, at this reading of [`uptime`](crate::uptime).
    fn log_late(&self, line: LogLine, _written: Duration) {
        self.log(line);
    }

    /// This call must not block.
    fn progress(&self, progress: Progress);

    fn stopping(&self) -> bool;

    /// The attempt begins or ceases to wait for memory or file descriptors. Must not block.
    fn waits(&self, _is_waiting: bool) {}

    async fn checkpoint(&self) -> Result<Option<Checkpoint>, ServiceError>;

    async fn save_checkpoint(&self, value: Vec<u8>) -> Result<(), ServiceError>;

    async fn state(&self, key: &str) -> Result<Option<Vec<u8>>, ServiceError>;

    /// `None` deletes the key.
    async fn save_state(&self, key: &str, value: Option<Vec<u8>>) -> Result<(), ServiceError>;

    /// Returns the run's id.
    async fn enqueue(&self, run: Enqueue) -> Result<String, ServiceError>;

    async fn cancel(&self, job: &str, key: &str) -> Result<(), ServiceError>;

    /// Tells whether the key had a schedule before. This call and the next two check their arguments themselves.
    async fn edit_schedule(&self, job: &str, key: &str, edit: ScheduleEdit) -> Result<bool, ServiceError>;

    async fn schedule(&self, job: &str, key: &str) -> Result<Option<KeyedSchedule>, ServiceError>;

    /// The schedules whose keys start with `prefix` and come after `after`, in the order of their keys.
    async fn schedules(
        &self,
        job: &str,
        prefix: &str,
        after: Option<&str>,
        limit: u32,
    ) -> Result<Vec<KeyedSchedule>, ServiceError>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScheduleEdit {
    Set { schedule: String, timezone: Option<String>, input: Option<String> },
    Pause,
    Resume,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyedSchedule {
    pub key: String,
    pub schedule: String,
    pub timezone: String,
    pub input: Option<String>,
    pub paused: bool,
    pub next: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Enqueue {
    pub job: String,
    pub input: Option<String>,
    /// `None` is now.
    pub at: Option<Time>,
    pub key: Option<String>,
    /// Moves the key's run if that has not started, and otherwise gives the key a new one.
    pub replace: bool,
    pub group: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub value: Vec<u8>,
    /// The revision of the job that wrote it.
    pub revision: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ServiceError {
    /// Ends the attempt as lease-lost. The handler cannot catch it.
    Superseded,
    /// The handler gets the text, and goes on.
    Refused(String),
}

impl ServiceError {
    pub fn state_full() -> ServiceError {
        ServiceError::Refused(format!("a job's state holds at most {MAX_STATE_KEYS} keys; delete some"))
    }

    pub fn job_not_granted(job: &str) -> ServiceError {
        let job: String = job.chars().take(256).collect();
        ServiceError::Refused(format!("the job {job:?} is not granted; add to the job file: allow.jobs = [{job:?}]"))
    }
}

/// One line, with no control character but tabs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogLine {
    pub level: Level,
    pub text: String,
}

keywords! {
    pub enum Level {
        Debug = "debug",
        Info = "info",
        Warn = "warn",
        Error = "error",
        Stdout = "stdout",
        Stderr = "stderr",
    }
}
