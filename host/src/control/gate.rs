//! Keeps commands from writing to a namespace that is being migrated or restored, or that has yet to be migrated.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use wasmcron_model::{
    Attachment, HistoryQuery, Kind, Poll, Record, RecordId, Retention, Run, RunId, Scan, Snapshot, Write,
};
use wasmcron_protocol::migration::{Standing, standing};
use wasmcron_protocol::stored::Setup;
use wasmcron_store::{Result, Store, StoreError};

use super::{Error, StoreConnection};

/// A store that takes commits only once its namespace is ready. That costs one read, before the first.
pub struct Gate {
    store: Arc<dyn Store>,
    is_open: AtomicBool,
}

/// Refuses a namespace that is not ready. Tells whether the store says that it is, and so it will stay.
pub async fn require_ready(store: &Arc<dyn Store>) -> Result<bool> {
    let refused = |why: &str| Err(StoreError::Refused(why.to_owned()));
    match standing(&StoreConnection::new(store.clone())).await {
        Ok(Standing::Current(version, Setup::Ready)) => Ok(version.is_some()),
        Ok(Standing::Outdated) => Err(StoreError::outdated()),
        Ok(Standing::Current(_, Setup::Migrating(_))) => refused(
            "the namespace is being migrated to this release's format; try again once a host of this release has joined",
        ),
        Ok(Standing::Current(_, Setup::Restoring { .. })) => {
            refused("the namespace is being restored; if that broke off, repeat `wasmcron restore` with the same file")
        }
        Err(Error::Store(error)) => Err(error),
        Err(error) => refused(&error.to_string()),
    }
}

impl Gate {
    pub fn new(store: Arc<dyn Store>) -> Gate {
        Gate { store, is_open: AtomicBool::new(false) }
    }
}

#[async_trait]
impl Store for Gate {
    async fn commit(&self, writes: &[Write]) -> Result<Vec<bool>> {
        if !self.is_open.load(Ordering::Relaxed) {
            self.is_open.store(require_ready(&self.store).await?, Ordering::Relaxed);
        }
        self.store.commit(writes).await
    }

    async fn poll(&self, poll: Poll) -> Result<Snapshot> {
        self.store.poll(poll).await
    }

    async fn get(&self, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        self.store.get(ids).await
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Record>> {
        self.store.scan(scan).await
    }

    async fn count(&self, kind: Kind, prefix: &str) -> Result<u64> {
        self.store.count(kind, prefix).await
    }

    async fn runs(&self, ids: &[RunId]) -> Result<Vec<Option<Run>>> {
        self.store.runs(ids).await
    }

    async fn history(&self, query: &HistoryQuery) -> Result<Vec<Run>> {
        self.store.history(query).await
    }

    async fn attachments(&self, run: &RunId, prefix: &str, after: Option<&str>) -> Result<Vec<Attachment>> {
        self.store.attachments(run, prefix, after).await
    }

    async fn prune(&self, retentions: &[Retention]) -> Result<()> {
        self.store.prune(retentions).await
    }

    async fn format(&self) -> Result<i64> {
        self.store.format().await
    }

    async fn leases_before_upgrade(&self) -> Result<Vec<Record>> {
        self.store.leases_before_upgrade().await
    }

    async fn upgrade(&self) -> Result<()> {
        self.store.upgrade().await
    }

    async fn require_room(&self) -> Result<()> {
        self.store.require_room().await
    }

    async fn wake(&self, job: &str) -> Result<()> {
        self.store.wake(job).await
    }

    async fn warnings(&self) -> Result<Vec<String>> {
        self.store.warnings().await
    }
}
