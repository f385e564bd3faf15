//! A checkpoint and state that last for one attempt.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};

use async_trait::async_trait;
use wasmcron_sandbox::{Checkpoint, LogLine, ServiceError, Services};

/// As on a host.
const MAX_STATE_KEYS: usize = 1_000;

pub struct InMemory {
    revision: String,
    log: mpsc::Sender<LogLine>,
    saved: Mutex<Saved>,
}

#[derive(Default)]
struct Saved {
    checkpoint: Option<Vec<u8>>,
    state: HashMap<String, Vec<u8>>,
}

impl InMemory {
    pub fn new(revision: String, log: mpsc::Sender<LogLine>) -> InMemory {
        InMemory { revision, log, saved: Mutex::default() }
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

    fn stopping(&self) -> bool {
        false
    }

    async fn checkpoint(&self) -> Result<Option<Checkpoint>, ServiceError> {
        Ok(self.saved().checkpoint.clone().map(|value| Checkpoint { value, revision: self.revision.clone() }))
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
                let refusal = format!("a job's state holds at most {MAX_STATE_KEYS} keys; delete some");
                return Err(ServiceError::Refused(refusal));
            }
            Some(value) => state.insert(key.to_owned(), value),
            None => state.remove(key),
        };
        Ok(())
    }
}
