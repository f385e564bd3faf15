//! A checkpoint and state that last for one attempt. Other runs and schedules are only described.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

use async_trait::async_trait;
use wasmcron_attempt::{
    Checkpoint, Enqueue, KeyedSchedule, Level, LogLine, MAX_STATE_KEYS, ScheduleEdit, ServiceError, Services,
};
use wasmcron_catalog::Job;
use wasmcron_model::Progress;
use wasmcron_protocol::Identity;

use crate::control::words::count;
use crate::coordinator::checked_change;

/// How many enqueued and cancelled runs get a line in the log.
const MAX_DESCRIBED: u32 = 1_000;

pub struct InMemory {
    job: Arc<Job>,
    log: mpsc::Sender<LogLine>,
    saved: Mutex<Saved>,
}

#[derive(Default)]
struct Saved {
    checkpoint: Option<Vec<u8>>,
    state: HashMap<String, Vec<u8>>,
    progress: Option<Progress>,
    requests: u32,
}

impl InMemory {
    pub fn new(job: Arc<Job>, log: mpsc::Sender<LogLine>) -> InMemory {
        InMemory { job, log, saved: Mutex::default() }
    }

    pub fn latest_progress(&self) -> Option<Progress> {
        self.saved().progress
    }

    /// Logs what a host would have done, and returns how many such requests there have been.
    fn describe(&self, deed: &str, job: &str, details: [Option<String>; 3]) -> Result<u32, ServiceError> {
        self.require_grant(job)?;
        let requests = &mut self.saved().requests;
        *requests = requests.saturating_add(1);
        if *requests <= MAX_DESCRIBED {
            let details: String = details.into_iter().flatten().map(|detail| format!(", {detail}")).collect();
            self.log(LogLine { level: Level::Debug, text: format!("a host would {deed} of {job}{details}") });
        }
        Ok(*requests)
    }

    fn require_grant(&self, job: &str) -> Result<(), ServiceError> {
        if self.job.may_enqueue(job) { Ok(()) } else { Err(ServiceError::job_not_granted(job)) }
    }

    fn saved(&self) -> MutexGuard<'_, Saved> {
        self.saved.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Services for InMemory {
    fn log(&self, line: LogLine) {
        let _ = self.log.send(line);
    }

    fn progress(&self, progress: Progress) {
        self.saved().progress = Some(progress);
    }

    fn stopping(&self) -> bool {
        false
    }

    async fn checkpoint(&self) -> Result<Option<Checkpoint>, ServiceError> {
        Ok(self
            .saved()
            .checkpoint
            .clone()
            .map(|value| Checkpoint { value, revision: self.job.definition.revision.clone() }))
    }

    async fn save_checkpoint(&self, value: Vec<u8>) -> Result<(), ServiceError> {
        self.saved().checkpoint = Some(value);
        Ok(())
    }

    async fn state(&self, key: &str) -> Result<Option<Vec<u8>>, ServiceError> {
        Ok(self.saved().state.get(key).cloned())
    }

    async fn save_state(&self, key: &str, value: Option<Vec<u8>>) -> Result<(), ServiceError> {
        let state = &mut self.saved().state;
        match value {
            Some(_) if state.len() >= MAX_STATE_KEYS && !state.contains_key(key) => {
                return Err(ServiceError::state_full());
            }
            Some(value) => state.insert(key.to_owned(), value),
            None => state.remove(key),
        };
        Ok(())
    }

    // Inputs and keys are not shown: only the sandbox knows which secrets to mask.
    async fn enqueue(&self, Enqueue { job, input, at, key, .. }: Enqueue) -> Result<String, ServiceError> {
        let input = input.map(|input| format!("with {} of input", count(input.len() as u64, "byte")));
        let details = [at.map(|at| format!("due at {at}")), input, key.as_ref().map(|_| "under a key".to_owned())];
        let number = self.describe("enqueue a run", &job, details)?;
        Ok(Identity::new("try", &job, 0).key_digest(&key.unwrap_or_else(|| format!("\0{number}"))).into())
    }

    async fn cancel(&self, job: &str, _: &str) -> Result<(), ServiceError> {
        self.describe("cancel a run", job, Default::default()).map(drop)
    }

    async fn edit_schedule(&self, job: &str, key: &str, edit: ScheduleEdit) -> Result<bool, ServiceError> {
        let deed = match edit {
            ScheduleEdit::Set { .. } => "set a schedule",
            ScheduleEdit::Pause => "pause a schedule",
            ScheduleEdit::Resume => "resume a schedule",
            ScheduleEdit::Delete => "delete a schedule",
        };
        checked_change(key, edit)?;
        self.describe(deed, job, Default::default()).map(|_| false)
    }

    async fn schedule(&self, job: &str, _: &str) -> Result<Option<KeyedSchedule>, ServiceError> {
        self.require_grant(job).map(|()| None)
    }

    async fn schedules(&self, job: &str, _: &str, _: Option<&str>, _: u32) -> Result<Vec<KeyedSchedule>, ServiceError> {
        self.require_grant(job).map(|()| Vec::new())
    }
}
