//! Tells hosts of a run that is due, so that it need not wait for their next poll. A wake-up is only a hint: if it is
//! lost, that poll finds the run.

use std::sync::LazyLock;

use tokio::sync::broadcast;

use super::Control;

/// A listener that lags by more than this misses the oldest.
const BACKLOG: usize = 1_024;

/// Reaches this process's own host, on a store that carries no wake-ups.
static IN_PROCESS: LazyLock<broadcast::Sender<String>> = LazyLock::new(|| broadcast::Sender::new(BACKLOG));

/// The names of the jobs that this process wakes from now on.
pub fn wake_ups_in_process() -> broadcast::Receiver<String> {
    IN_PROCESS.subscribe()
}

impl Control {
    pub async fn wake(&self, job: &str) {
        let _ = IN_PROCESS.send(job.to_owned());
        let _ = self.store.wake(job).await;
    }
}
