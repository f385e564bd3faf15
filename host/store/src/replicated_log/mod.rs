//! A store on a server that has no conditional write over several keys, but has an ordered stream.
//!
//! A commit is an *entry* that is appended to the stream. Each process replays the stream into a *replica* in memory,
//! so all reach the same verdict on each write, and the author learns it when its entry comes back. A read first
//! appends a *read barrier* and waits for that, so it sees all that was acknowledged before it began, or fails.
//!
//! A *snapshot barrier* starts an epoch, and its author then appends a snapshot of the state at that point. An entry
//! counts only in the epoch that it names, and its author sends it again if a snapshot barrier got ahead of it. So
//! nothing but the state crosses into a new epoch, and what lies before an epoch with a whole snapshot can be dropped.

pub mod address;
mod backlog;
mod codec;
mod format_1;
mod frame;
mod headroom;
mod join;
mod loader;
mod outage;
mod pending;
mod replica;
mod session;
mod state;
#[cfg(test)]
mod tests;
pub mod wire;
mod worker;

use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::oneshot;
use wasmcron_model::{
    Attachment, HistoryQuery, Kind, Poll, Record, RecordId, Retention, Run, RunId, Scan, Snapshot, Write,
};

use self::frame::Entry;
use self::pending::{Applied, Request};
use self::state::{State, copies};
use self::wire::Server;
use self::worker::Worker;
pub use self::worker::Workers;
use crate::{FORMAT, Options, Result, Store, StoreError};

/// A replica does nothing else while it applies an entry, so a long batch goes as several.
const BATCH_BYTES: usize = 2 << 20;
const JOBS_PER_PRUNE: usize = 1024;
/// One write with its items.
const MAX_WRITE_BYTES: usize = 64 << 20;
/// The rest of what a namespace should hold at most is left for the rows and the logs of the runs that wait.
const MAX_BYTES_TO_ADD_TO: u64 = 384 << 20;

pub struct ReplicatedLog {
    worker: Worker,
    is_host: bool,
    timeout: Duration,
}

impl ReplicatedLog {
    pub async fn open<S: Server>(options: &Options) -> Result<ReplicatedLog> {
        let worker = options.url.workers.get_or_start::<S>(options.url.expose(), &options.namespace)?;
        let log = ReplicatedLog { worker, is_host: options.create, timeout: options.timeout };
        log.read_barrier().await?;
        Ok(log)
    }

    /// Returns once the replica has applied the entry.
    async fn append(&self, entry: Entry, body: Vec<u8>, uses_reserve: bool) -> Result<Applied> {
        let (reply, applied) = oneshot::channel();
        self.worker.send(Request { entry, body, uses_reserve, is_host: self.is_host, timeout: self.timeout, reply });
        applied.await.unwrap_or_else(|_| Err(StoreError::Refused("its replica has stopped; restart wasmcron".into())))
    }

    async fn read_barrier(&self) -> Result<Applied> {
        self.append(Entry::ReadBarrier, vec![], true).await
    }

    /// `look` holds up the replica, so it only picks what to copy.
    async fn read<T>(&self, look: impl FnOnce(&State) -> T) -> Result<T> {
        Ok(look(&self.read_barrier().await?.state.lock()))
    }
}

#[async_trait]
impl Store for ReplicatedLog {
    async fn commit(&self, writes: &[Write]) -> Result<Vec<bool>> {
        let (mut won, mut body) = (Vec::with_capacity(writes.len()), vec![]);
        let uses_reserve = writes.iter().all(|write| write.uses_reserve);
        for (count, write) in (1..).zip(writes) {
            let start = body.len();
            codec::encode_write(&mut body, write)?;
            if body.len() - start > MAX_WRITE_BYTES {
                return Err(StoreError::Rejected(format!("one write exceeds {} MiB", MAX_WRITE_BYTES >> 20)));
            } else if body.len() >= BATCH_BYTES || count == writes.len() {
                match self.append(Entry::Commit, std::mem::take(&mut body), uses_reserve).await {
                    // `Full` would promise that none of the writes has landed.
                    Err(StoreError::Full(why)) if !won.is_empty() => return Err(StoreError::Unavailable(why)),
                    applied => won.extend(applied?.verdicts),
                }
            }
        }
        Ok(won)
    }

    async fn poll(&self, poll: Poll) -> Result<Snapshot> {
        let Applied { state, now, .. } = self.read_barrier().await?;
        let (due, next_due, leases, holders) = {
            let records = &state.lock().records;
            (records.due(poll, now), records.next_due(now), records.leases(), records.holders())
        };
        Ok(Snapshot {
            now,
            due: due.iter().map(|record| record.as_polled()).collect(),
            next_due,
            leases: copies(leases),
            holders,
        })
    }

    async fn get(&self, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        let found: Vec<_> = self.read(|state| ids.iter().map(|id| state.records.get(id).cloned()).collect()).await?;
        Ok(found.into_iter().map(|record| record.as_deref().cloned()).collect())
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Record>> {
        self.read(|state| state.records.scan(scan)).await.map(copies)
    }

    async fn count(&self, kind: Kind, prefix: &str) -> Result<u64> {
        self.read(|state| state.records.count(kind, prefix)).await
    }

    async fn runs(&self, ids: &[RunId]) -> Result<Vec<Option<Run>>> {
        let rows: Vec<_> = self.read(|state| ids.iter().map(|id| state.history.row(id)).collect()).await?;
        rows.into_iter().map(|row| row.map(|row| row.run()).transpose()).collect()
    }

    async fn history(&self, query: &HistoryQuery) -> Result<Vec<Run>> {
        self.read(|state| state.history.query(query)).await?.iter().map(|row| row.run()).collect()
    }

    async fn attachments(&self, run: &RunId, prefix: &str, after: Option<&str>) -> Result<Vec<Attachment>> {
        self.read(|state| state.history.attachments(run, prefix, after)).await.map(copies)
    }

    async fn prune(&self, retentions: &[Retention]) -> Result<()> {
        for some in retentions.chunks(JOBS_PER_PRUNE) {
            self.append(Entry::Prune, codec::encode_retentions(some)?, true).await?;
        }
        Ok(())
    }

    async fn format(&self) -> Result<i64> {
        Ok(self.read_barrier().await?.format)
    }

    async fn leases_before_upgrade(&self) -> Result<Vec<Record>> {
        self.read(|state| state.records.leases()).await.map(copies)
    }

    async fn upgrade(&self) -> Result<()> {
        if self.format().await? < FORMAT {
            self.append(Entry::SnapshotBarrier, vec![], true).await?;
        }
        Ok(())
    }

    async fn require_room(&self) -> Result<()> {
        match self.read(State::snapshot_bytes).await? {
            bytes if bytes < MAX_BYTES_TO_ADD_TO => Ok(()),
            bytes => Err(StoreError::Full(format!(
                "the namespace holds {} MiB, and every process keeps all of it in memory, so it takes nothing more past \
                 {} MiB; let runs end, keep less history, or move to another store with `wasmcron export`",
                bytes >> 20,
                MAX_BYTES_TO_ADD_TO >> 20
            ))),
        }
    }

    async fn warnings(&self) -> Result<Vec<String>> {
        Ok(self.read_barrier().await?.warnings.to_vec())
    }
}
