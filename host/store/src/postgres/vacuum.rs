//! Vacuums the two tables that churn.
//!
//! Autovacuum comes once a minute. By then a busy fleet has left millions of dead rows, and each poll
//! steps over them. So a host also vacuums in step with what it writes, and an idle one never does.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::task::JoinHandle;
use wasmcron_model::Write;

use super::pool::Pool;
use super::sql;

const ROWS_PER_VACUUM: usize = 100_000;
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Vacuum(Mutex<State>);

#[derive(Default)]
struct State {
    /// Written since the last vacuum began.
    rows: usize,
    task: Option<JoinHandle<()>>,
}

impl Vacuum {
    pub fn after(&self, writes: &[Write], pool: &Arc<Pool>) {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        state.rows += writes.iter().map(|write| 1 + write.items.len()).sum::<usize>();
        if state.rows >= ROWS_PER_VACUUM && state.task.as_ref().is_none_or(JoinHandle::is_finished) {
            *state = State { rows: 0, task: Some(tokio::spawn(vacuum(pool.clone()))) };
        }
    }
}

async fn vacuum(pool: Arc<Pool>) {
    let statement = sql::vacuum(pool.address.schema.as_deref());
    if let Ok(Err(error)) = tokio::time::timeout(TIMEOUT, pool.run(statement)).await {
        tracing::debug!(%error, "dead rows are left to autovacuum for now");
    }
}
