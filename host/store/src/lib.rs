//! The store trait and its back ends.
//!
//! A back end keeps records and history, and holds no policy. `wasmcron_model` says what each
//! request means, and the `conformance` feature holds the suite that every back end must pass.
//!
//! This crate is internal to the `wasmcron` binary: its Rust API may change in any release.

#[cfg(feature = "conformance")]
pub mod conformance;
#[cfg(any(feature = "redis", feature = "nats"))]
mod data_loss;
mod error;
#[cfg(any(feature = "sqlite", feature = "libsql", feature = "postgres", feature = "mysql"))]
mod known_format;
#[cfg(feature = "libsql")]
mod libsql;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "nats")]
mod nats;
mod open;
#[cfg(any(feature = "redis", feature = "nats", feature = "rabbitmq"))]
mod pem;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "rabbitmq")]
mod rabbitmq;
#[cfg(feature = "redis")]
mod redis;
#[cfg(any(feature = "postgres", feature = "mysql"))]
mod relational;
#[cfg(any(feature = "nats", feature = "rabbitmq"))]
mod replicated_log;
#[cfg(any(feature = "sqlite", feature = "libsql"))]
mod sqlite;
mod supervised;
mod url;

use async_trait::async_trait;
use wasmcron_model::{
    Attachment, HistoryQuery, Kind, Poll, Record, RecordId, Retention, Run, RunId, Scan, Snapshot, Write,
};

pub use crate::error::{Result, StoreError};
pub use crate::open::{Options, open, open_lazily};
pub use crate::url::StoreUrl;

/// The version of the layout that this release reads and writes.
pub const FORMAT: i64 = 2;
/// The oldest layout that this release reads, and can [upgrade](Store::upgrade).
pub const OLDEST_FORMAT: i64 = 1;

/// The name in the wake-up that goes along with a commit. One stands for all of a handle's commits in half a second,
/// and the renewal of a lease has none.
pub const NO_JOB: &str = "";

/// The names of the jobs that are woken, on a connection of their own. The stream ends when that breaks.
pub type WakeUps = futures_util::stream::BoxStream<'static, String>;

/// One namespace of one store. Any call may be dropped at any point without harm to later calls.
///
/// A store of an older format can be read: its history rows have no key and no group, and its records have the bodies
/// that the older release wrote. `commit` and `prune` fail with [`StoreError::outdated`] until any host has upgraded it.
#[async_trait]
pub trait Store: Send + Sync {
    /// Tells for each write whether it won. The writes name distinct records.
    async fn commit(&self, writes: &[Write]) -> Result<Vec<bool>>;

    /// One consistent read of the clock, what is due and when more will be, the leases and the holders.
    async fn poll(&self, poll: Poll) -> Result<Snapshot>;

    /// One answer for each id, in the same order.
    async fn get(&self, ids: &[RecordId]) -> Result<Vec<Option<Record>>>;

    async fn scan(&self, scan: &Scan) -> Result<Vec<Record>>;

    /// How many records of this kind have a key that starts with `prefix`.
    async fn count(&self, kind: Kind, prefix: &str) -> Result<u64>;

    /// One answer for each id, in the same order.
    async fn runs(&self, ids: &[RunId]) -> Result<Vec<Option<Run>>>;

    async fn run(&self, id: &RunId) -> Result<Option<Run>> {
        Ok(self.runs(std::slice::from_ref(id)).await?.pop().flatten())
    }

    async fn history(&self, query: &HistoryQuery) -> Result<Vec<Run>>;

    /// A run's attachments whose name starts with `prefix` and sorts after `after`, in name order.
    async fn attachments(&self, run: &RunId, prefix: &str, after: Option<&str>) -> Result<Vec<Attachment>>;

    /// Not atomic: a call that fails may have deleted some of the rows.
    async fn prune(&self, retentions: &[Retention]) -> Result<()>;

    /// The format that the store has now, from [`OLDEST_FORMAT`] to [`FORMAT`].
    async fn format(&self) -> Result<i64>;

    /// The leases of all hosts that an upgrade would shut out. On a SQL store those are the hosts of every namespace in
    /// the database, so two of the records may have the same key. Elsewhere they are those of this namespace.
    async fn leases_before_upgrade(&self) -> Result<Vec<Record>>;

    /// Brings the layout to [`FORMAT`], after which older releases refuse the store. It leaves the bodies of records as
    /// they are. Any number of hosts may call it at once, and a call that was cut short is completed by the next.
    async fn upgrade(&self) -> Result<()>;

    /// Fails with [`StoreError::Full`] once a store that lives in each process's memory should take nothing more from
    /// applications. Its commits still work then, so that the runs which wait can be worked off.
    async fn require_room(&self) -> Result<()> {
        Ok(())
    }

    /// Tells those who [listen](Store::listen) that a job has a run to start, or with [`NO_JOB`] only that the
    /// namespace has changed. It may reach nobody.
    async fn wake(&self, _job: &str) -> Result<()> {
        Ok(())
    }

    /// `None` if this store cannot carry wake-ups.
    async fn listen(&self) -> Result<Option<WakeUps>> {
        Ok(None)
    }

    /// The store's settings that can lose acknowledged writes, a sentence each.
    async fn warnings(&self) -> Result<Vec<String>> {
        Ok(vec![])
    }
}
