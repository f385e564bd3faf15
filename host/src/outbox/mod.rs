//! Drains the table `wasmcron_outbox` of an application's database into the store.
//!
//! [`wasmcron_protocol::outbox`] decides everything. This module has the SQL, and a thread with connections of its own,
//! so that neither a flood of rows nor a database that hangs delays a slot.

mod columns;
mod table;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tracing::{info, warn};
use wasmcron_attempt::uptime;
use wasmcron_protocol::outbox::{Drainer, MAX_BATCH_ROWS, Round};
use wasmcron_protocol::retry_delay;
use wasmcron_sql::Link;

use crate::control::{self, Control};
use crate::coordinator::Vitals;
use crate::metrics::METRICS;
use table::SqlTable;
pub use table::ddl;

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A look that finds nothing is followed by a pause this many times as long, which bounds the load on the database.
const REST: u32 = 4;
const LONGEST_REST: Duration = Duration::from_secs(1);
/// A host that steps in too early only wastes another's work, so it need not wait for a whole lease.
const STEP_IN_WITHIN: Duration = Duration::from_secs(5);
const WARN_AGAIN_AFTER: Duration = Duration::from_secs(60);

pub struct Settings {
    pub database: Link,
    pub store: wasmcron_store::Options,
    /// The host's jobs directory.
    pub dir: Option<PathBuf>,
    pub lease: Duration,
    pub vitals: Vitals,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("the application's database: {0}")]
    Database(#[from] wasmcron_sql::Error),
    #[error("its tables cannot be set up: {0}; let this user create them, or run what `wasmcron outbox-ddl` prints")]
    Setup(String),
    #[error("the table wasmcron_outbox has other columns than those that `wasmcron outbox-ddl` prints")]
    Layout,
    #[error(transparent)]
    Store(#[from] control::Error),
}

struct Outbox {
    table: SqlTable,
    drainer: Drainer,
    control: Control,
    dir: Option<PathBuf>,
    /// Since when no round has worked, and the last cause that was logged.
    outage: Option<(Instant, String)>,
    /// When the log last told of rows that wait.
    warned: Option<Instant>,
}

/// Drains until the process ends, whenever the host is ready.
pub fn drain(Settings { database, store, dir, lease, vitals }: Settings) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let drain = async move || {
        let store = wasmcron_store::Options { create: false, ..store };
        let control = Control::new(wasmcron_store::open_lazily(store.clone()), store.namespace);
        let (table, drainer) = (SqlTable::new(database), Drainer::new(lease.min(STEP_IN_WITHIN), MAX_BATCH_ROWS));
        let mut outbox =
            Outbox { table, drainer, control, dir, outage: Some((Instant::now(), String::new())), warned: None };
        // A series that starts at 1 shows no increase.
        ["done", "failed"].into_iter().for_each(|outcome| METRICS.took_from_outbox(outcome, 0));
        loop {
            sleep(if vitals.readiness().is_ok() { outbox.step().await } else { LOOK_EVERY }).await;
        }
    };
    std::thread::Builder::new().name("outbox".to_owned()).spawn(move || runtime.block_on(drain())).map(drop)
}

impl Outbox {
    /// Returns the pause before the next step.
    async fn step(&mut self) -> Duration {
        let began = Instant::now();
        let round = self.round().await;
        METRICS.outbox_works(round.is_ok());
        match round {
            Ok(round) => {
                if self.outage.take().is_some() {
                    info!("draining the outbox");
                }
                self.follow_up(&round).await;
                if round.has_more { Duration::ZERO } else { (began.elapsed() * REST).clamp(LOOK_EVERY, LONGEST_REST) }
            }
            Err(error) => {
                if !matches!(error, Error::Store(_)) {
                    self.table.reset();
                }
                let (since, logged) = self.outage.get_or_insert((began, String::new()));
                if std::mem::replace(logged, error.to_string()) != *logged {
                    warn!(%error, "the outbox cannot be drained; its rows wait");
                }
                retry_delay(since.elapsed()).max(LOOK_EVERY)
            }
        }
    }

    async fn round(&mut self) -> Result<Round, Error> {
        let Outbox { table, drainer, control, dir, .. } = self;
        control.require_room().await?;
        let in_directory = OnceCell::<BTreeSet<String>>::new();
        let is_loading = async |job: &str| {
            let names =
                in_directory.get_or_init(|| dir.as_deref().map(wasmcron_catalog::job_names).unwrap_or_default());
            names.contains(job) || !control.releases(job).await.is_ok_and(|deployed| deployed.releases.is_empty())
        };
        drainer.round(&control.client(), table, is_loading, uptime()).await
    }

    async fn follow_up(&mut self, round: &Round) {
        for job in &round.enqueued {
            self.control.wake(job).await;
        }
        if !round.postponed.is_empty() && self.warned.is_none_or(|at| at.elapsed() >= WARN_AGAIN_AFTER) {
            self.warned = Some(Instant::now());
            round.postponed.iter().for_each(|(job, why)| warn!(job, why, "a job's rows wait in the outbox"));
        }
    }
}
