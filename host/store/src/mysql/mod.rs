//! The store in MySQL or MariaDB.
//!
//! Each request is one statement, and a commit is one call of a procedure. So every transaction begins and ends
//! on the server, and a frozen host holds no lock.

mod address;
mod batch;
mod effects;
mod failure;
mod literal;
mod pool;
mod setup;
mod sql;

use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use wasmcron_model::{
    Attachment, HistoryQuery, Kind, Poll, Record, RecordId, Retention, Run, RunId, Scan, Snapshot, Time, Write,
};

use self::pool::{Pool, Request, Row};
use crate::known_format::KnownFormat;
use crate::relational::only;
use crate::{FORMAT, Options, Result, Store, StoreError};

/// A larger backlog goes in pieces, so that a timeout undoes little and no lock is held for long.
const RUNS_PER_PRUNE: usize = 30_000;
const RUNS_PER_DELETE: usize = 2_000;
const LOGS_PER_DROP: usize = 500;

pub struct Mysql {
    pool: Pool,
    namespace: String,
    create: bool,
    format: KnownFormat,
    /// The server closes the connection on a larger request.
    max_packet: AtomicUsize,
}

impl Mysql {
    pub async fn open(options: &Options) -> Result<Mysql> {
        let store = Mysql {
            pool: Pool::new(address::parse(options.url.expose())?, options.timeout),
            namespace: options.namespace.clone(),
            create: options.create,
            format: KnownFormat::default(),
            max_packet: AtomicUsize::default(),
        };
        store.set_up().await?;
        Ok(store)
    }

    /// Sets the store up again if its tables are gone.
    async fn ask(&self, request: Request<'_>) -> Result<Vec<Row>> {
        match self.pool.run(request).await {
            Err(error) if failure::is_missing(&error) => {
                if self.set_up().await? < FORMAT {
                    return Err(StoreError::outdated());
                }
                self.pool.run(request).await
            }
            reply => reply,
        }
        .map_err(failure::explain)
    }

    async fn rows(&self, sql: &str) -> Result<Vec<Row>> {
        self.ask(Request::Statement(sql)).await
    }

    async fn read<T>(&self, sql: String, decode: fn(Row) -> Result<T>) -> Result<Vec<T>> {
        self.rows(&sql).await?.into_iter().map(decode).collect()
    }

    /// Sends `change` for the runs that `search` finds, `at_once` at a time, until it finds no more.
    async fn prune_runs(
        &self,
        search: &str,
        change: fn(&str, &[(String, i64)]) -> String,
        at_once: usize,
    ) -> Result<()> {
        loop {
            let chosen = self.read(search.to_owned(), Row::chosen_run).await?;
            for runs in chosen.chunks(at_once) {
                self.rows(&change(&self.namespace, runs)).await?;
            }
            if chosen.len() < RUNS_PER_PRUNE {
                return Ok(());
            }
        }
    }
}

#[async_trait]
impl Store for Mysql {
    async fn commit(&self, writes: &[Write]) -> Result<Vec<bool>> {
        self.format.require_current(self).await?;
        let mut won = vec![];
        for call in batch::calls(&self.namespace, writes, self.max_packet.load(Ordering::Relaxed))? {
            let mut reply = match self.ask(Request::Commit(&call)).await {
                // `Full` would say that none of the writes has landed.
                Err(error) if won.contains(&true) => return Err(error.full_as_unavailable()),
                reply => only(reply?)?,
            };
            won.extend(call.verdicts(reply.take("list of winners")?)?);
        }
        Ok(won)
    }

    async fn poll(&self, poll: Poll) -> Result<Snapshot> {
        let (mut snapshot, mut format) = (Snapshot::default(), None);
        for mut row in self.rows(&sql::poll(&self.namespace, poll)).await? {
            match row.take("reply to a poll")? {
                "due" => snapshot.due.push(row.record()?),
                "next" => snapshot.next_due = Some(Time::from_micros(row.skip(3).parse("wasmcron_records.due")?)),
                "lease" => snapshot.leases.push(row.record()?),
                "holder" => snapshot.holders.push(row.skip(4).parse("wasmcron_records.holder")?),
                "read-only" => return Err(failure::read_only()),
                _ => {
                    format = row.skip(2).optional("format")?;
                    snapshot.now = Time::from_micros(row.parse("clock")?);
                }
            }
        }
        match format {
            Some(format) => self.format.note(format)?,
            // The tables were emptied, or rolled back to before this namespace.
            None => self.set_up().await?,
        };
        // A union need not keep the order of its parts.
        snapshot
            .due
            .sort_by(|a, b| (a.due, a.id.kind.as_str(), &a.id.key).cmp(&(b.due, b.id.kind.as_str(), &b.id.key)));
        Ok(snapshot)
    }

    async fn get(&self, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        Row::answers(self.rows(&sql::get(&self.namespace, ids)).await?, ids.len(), Row::record)
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Record>> {
        self.read(sql::scan(&self.namespace, scan), Row::record).await
    }

    async fn count(&self, kind: Kind, prefix: &str) -> Result<u64> {
        only(self.rows(&sql::count(&self.namespace, kind, prefix)).await?)?.parse("count")
    }

    async fn runs(&self, ids: &[RunId]) -> Result<Vec<Option<Run>>> {
        let sql = sql::runs(&self.namespace, ids, self.format.is_current(self).await?);
        Row::answers(self.rows(&sql).await?, ids.len(), Row::run)
    }

    async fn history(&self, query: &HistoryQuery) -> Result<Vec<Run>> {
        let has_keys = self.format.is_current(self).await?;
        if query.key.is_some() && !has_keys {
            return Ok(vec![]);
        }
        let mut runs = self.read(sql::history(&self.namespace, query, has_keys), Row::run).await?;
        runs.sort_by(|a, b| (b.slot, &b.id).cmp(&(a.slot, &a.id)));
        Ok(runs)
    }

    async fn attachments(&self, run: &RunId, prefix: &str, after: Option<&str>) -> Result<Vec<Attachment>> {
        self.read(sql::attachments(&self.namespace, run, prefix, after), Row::attachment).await
    }

    async fn prune(&self, retentions: &[Retention]) -> Result<()> {
        self.format.require_current(self).await?;
        let expired = sql::expired(&self.namespace, retentions, RUNS_PER_PRUNE);
        self.prune_runs(&expired, sql::delete_runs, RUNS_PER_DELETE).await?;
        let bounds: Vec<_> = retentions.iter().filter_map(|rule| Some((&*rule.job, rule.log_bytes?))).collect();
        if bounds.is_empty() {
            return Ok(());
        }
        self.prune_runs(&sql::excess_logs(&self.namespace, &bounds, RUNS_PER_PRUNE), sql::drop_logs, LOGS_PER_DROP)
            .await
    }

    async fn format(&self) -> Result<i64> {
        match only(self.rows(setup::READ_FORMAT).await?)?.optional("format")? {
            Some(format) => self.format.note(format),
            None => self.set_up().await,
        }
    }

    async fn leases_before_upgrade(&self) -> Result<Vec<Record>> {
        self.read(sql::ALL_LEASES.to_owned(), Row::record).await
    }

    async fn upgrade(&self) -> Result<()> {
        if self.format().await? < FORMAT {
            self.upgrade_layout().await?;
        }
        self.drop_old_procedure().await
    }

    async fn warnings(&self) -> Result<Vec<String>> {
        let mut row = only(self.rows(sql::DURABILITY).await?)?;
        let mut warnings = vec![];
        for setting in ["innodb_flush_log_at_trx_commit", "sync_binlog"] {
            if row.parse::<u8>(setting)? == 1 {
                warnings.push(format!(
                    "the server's {setting} is not 1, so a power cut can lose acknowledged writes and repeat a slot; set it to 1"
                ));
            }
        }
        Ok(warnings)
    }
}
