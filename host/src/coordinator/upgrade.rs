//! What a host does before it joins: it migrates a namespace of an older format, and waits out a restore.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use tracing::{info, warn};
use wasmcron_attempt::uptime;
use wasmcron_model::{Record, Snapshot, Write};
use wasmcron_protocol::client::Connection;
use wasmcron_protocol::migration::{Migration, Report, Upgradable};
use wasmcron_protocol::{Found, Read};
use wasmcron_store::{FORMAT, Store, StoreError};

use super::health::{Health, RequestKind};
use super::vitals::{Signs, Vitals};
use crate::control::{Error, Result, StoreConnection};

const RETRY_AFTER: Duration = Duration::from_millis(500);
const REPEAT_REPORT_AFTER: Duration = Duration::from_secs(60);

struct Upgrade<'a> {
    store: &'a dyn Store,
    connection: StoreConnection,
    vitals: &'a Vitals,
    /// The last report that was logged, and when.
    logged: RefCell<Option<(Report, Duration)>>,
    has_migrated: &'a Cell<bool>,
}

/// Returns once the namespace is ready. It waits for a store that is away, but not for one that needs a person.
pub async fn prepare(
    store: &Arc<dyn Store>,
    namespace: &str,
    vitals: &Vitals,
    health: &mut Health,
) -> Result<(), StoreError> {
    let (connection, has_migrated) = (StoreConnection::new(store.clone()), &Cell::new(false));
    let upgrade = Upgrade { store: &**store, connection, vitals, logged: RefCell::default(), has_migrated };
    let mut migration = Migration::new(upgrade, namespace);
    while let Err(error) = migration.run().await {
        match error {
            Error::Store(away @ StoreError::Unavailable(_)) | Error::Unconfirmed(away @ StoreError::Unavailable(_)) => {
                health.note(RequestKind::Poll, Err(away), uptime());
                vitals.set(Signs { store_is_away: true, ..Signs::default() });
                tokio::time::sleep(RETRY_AFTER).await;
            }
            Error::Store(error) | Error::Unconfirmed(error) => return Err(error),
            other => return Err(StoreError::Refused(other.to_string())),
        }
    }
    if has_migrated.get() {
        info!(format = FORMAT, "the store is migrated");
    }
    Ok(())
}

impl Upgradable for Upgrade<'_> {
    async fn has_old_layout(&self) -> Result<bool> {
        Ok(self.store.format().await? < FORMAT)
    }

    async fn leases_before_upgrade(&self) -> Result<Vec<Record>> {
        Ok(self.store.leases_before_upgrade().await?)
    }

    async fn upgrade_layout(&self) -> Result<()> {
        Ok(self.store.upgrade().await?)
    }

    fn uptime(&self) -> Duration {
        uptime()
    }

    fn report(&self, report: Report) {
        self.vitals.set(Signs { is_upgrading: report != Report::WaitingForRestore, ..Signs::default() });
        self.has_migrated.set(self.has_migrated.get() || report == Report::Migrating);
        let (mut logged, now) = (self.logged.borrow_mut(), uptime());
        if logged.as_ref().is_some_and(|(last, at)| *last == report && now < *at + REPEAT_REPORT_AFTER) {
            return;
        }
        match &report {
            Report::WaitingFor(hosts) => {
                warn!(?hosts, "waiting for the hosts of an older release to stop; then this host migrates the store");
            }
            Report::WaitingForRestore => {
                warn!("waiting for a restore; if it broke off, repeat `wasmcron restore` with the same file");
            }
            Report::Migrating => info!(format = FORMAT, "migrating the store"),
            Report::Skipped(error) => warn!(%error, "a damaged record is not migrated"),
        }
        *logged = Some((report, now));
    }
}

impl Connection for Upgrade<'_> {
    type Error = Error;

    async fn snapshot(&self) -> Result<Snapshot> {
        self.connection.snapshot().await
    }

    async fn read(&self, read: Read) -> Result<Found> {
        self.connection.read(read).await
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<bool>> {
        self.connection.commit(writes).await
    }

    async fn sleep(&self, duration: Duration) {
        self.connection.sleep(duration).await;
    }

    fn token(&self) -> u64 {
        self.connection.token()
    }
}
