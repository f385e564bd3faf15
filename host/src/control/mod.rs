//! What an operator can ask and do. It needs only the store, prints nothing, and returns plain views.
//!
//! | module | job |
//! |---|---|
//! | `fleet`, `jobs`, `schedules`, `runs`, `logs` | look |
//! | `filter`, `search`, `log_search` | find runs and lines of logs |
//! | `lookup` | find a job by the name that was typed |
//! | `namespace` | pause every job, and tell what resuming would start |
//! | `feed` | watch runs change |
//! | `timeline` | the runs that are worth drawing |
//! | `why` | explain a slot or a run |
//! | `commands` | change a job or a run, exactly once |
//! | `wake` | tell hosts of a run that is due |
//! | `connection` | carry the requests of the protocol's client to the store |
//! | `gate` | write nothing to a namespace that is not ready |
//! | `deployments` | ship jobs through the store |
//! | `actions` | the audit log: who did what, and when |
//! | `words` | amounts and instants as people say them |

mod actions;
mod commands;
mod connection;
mod deployments;
mod error;
mod feed;
mod filter;
mod fleet;
mod gate;
mod jobs;
mod log_search;
mod logs;
mod lookup;
mod namespace;
mod runs;
mod schedules;
mod search;
mod timeline;
mod wake;
mod why;
pub mod words;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use wasmcron_model::{Kind, Poll, Record, RecordId, Scan, Snapshot, Time};
use wasmcron_store::Store;

pub use commands::{
    Backfilled, Deleted, Known, NewSchedule, Ordered, Paused, Renamed, ScheduleChanged, Triggered, input_text,
};
pub use connection::{StoreConnection, random_token, read};
pub use deployments::{Changes, DeployRequest, Deployed, Deployment, MAX_JOB_FILE_BYTES, NOT_DEPLOYED, Rollout};
pub use error::{Error, Result};
pub use filter::{Moment, RunFilter};
pub use fleet::{HostState, HostView};
pub use gate::require_ready;
pub use jobs::{JobError, JobState, JobView, description};
pub use log_search::LogFilter;
pub use logs::{LogEvent, Subject};
pub use namespace::{NamespacePaused, NamespaceResumed, NamespaceView, WouldStart};
pub use runs::RunView;
pub use schedules::ScheduleView;
pub use search::{Place, RunPage};
pub use timeline::Timeline;
pub use wake::wake_ups_in_process;
pub use wasmcron_protocol::client::MAX_INPUT_BYTES;
pub use why::{Explanation, RunContext};

/// How many records or rows one request reads.
const PAGE: u32 = 1_000;
/// How long whoever watches a run puts up with a store that is away.
const RETRY_FOR: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Control {
    store: Arc<dyn Store>,
    namespace: String,
    /// Who gives the commands, as the audit log names them.
    origin: Arc<str>,
    triggers: commands::Triggers,
    sets: commands::Sets,
}

impl Control {
    /// `namespace` is the one that `store` was opened with.
    pub fn new(store: Arc<dyn Store>, namespace: String) -> Control {
        Control {
            store: Arc::new(gate::Gate::new(store)),
            namespace,
            origin: "".into(),
            triggers: Default::default(),
            sets: Default::default(),
        }
    }

    /// Commands are recorded as coming from `origin`.
    pub fn acting_for(&self, origin: &str) -> Control {
        Control { origin: origin.into(), ..self.clone() }
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// On the store's clock.
    pub async fn now(&self) -> Result<Time> {
        Ok(self.snapshot().await?.now)
    }

    /// The store's clock, leases and holders.
    async fn snapshot(&self) -> Result<Snapshot> {
        Ok(self.store.poll(Poll { offset: 0, limit: 0 }).await?)
    }

    async fn record(&self, id: RecordId) -> Result<Option<Record>> {
        Ok(self.store.get(&[id]).await?.pop().flatten())
    }

    /// Visits every record of a kind, in key order.
    async fn each(&self, kind: Kind, mut visit: impl FnMut(Record)) -> Result<()> {
        let mut after = None;
        loop {
            let page = self.store.scan(&Scan::Prefix { kind, prefix: String::new(), after, limit: PAGE }).await?;
            after = page.last().filter(|_| page.len() >= PAGE as usize).map(|record| record.id.key.to_string());
            page.into_iter().for_each(&mut visit);
            if after.is_none() {
                return Ok(());
            }
        }
    }
}

/// Repeats a read while the store is away.
async fn with_retries<T, F: Future<Output = Result<T>>>(read: impl Fn() -> F) -> Result<T> {
    let deadline = Instant::now() + RETRY_FOR;
    loop {
        match read().await {
            Err(error) if error.may_pass() && Instant::now() < deadline => {}
            answer => return answer,
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}
