//! The store in PostgreSQL.
//!
//! Each request is one message of the simple protocol, with its arguments as literals. That makes it one
//! round trip and one transaction, and it needs neither a prepared statement nor any other state of the
//! session. So it works unchanged behind a pooler that hands each transaction to another connection.

mod address;
mod batch;
mod failure;
mod literal;
mod pool;
mod setup;
mod sql;
mod vacuum;
mod wake_ups;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use wasmcron_model::{
    Attachment, HistoryQuery, Kind, Poll, Record, RecordId, Retention, Run, RunId, Scan, Snapshot, Time, Write,
};

use self::batch::Batch;
use self::pool::{Pool, Row};
use self::vacuum::Vacuum;
use crate::known_format::KnownFormat;
use crate::relational::only;
use crate::{FORMAT, Options, Result, Store, StoreError, WakeUps};

/// A larger backlog goes in pieces, so that a timeout undoes little.
const RUNS_PER_PRUNE: i64 = 30_000;
const LOGS_PER_SEARCH: usize = 30_000;
const LOGS_PER_DROP: usize = 500;
const MAX_REPEATS: usize = 8;
/// The server closes the connection on a message of 1 GiB.
const MAX_REQUEST: usize = 1000 << 20;

pub struct Postgres {
    pool: Arc<Pool>,
    vacuum: Vacuum,
    settings: String,
    namespace: String,
    create: bool,
    timeout: Duration,
    format: KnownFormat,
}

impl Postgres {
    pub async fn open(options: &Options) -> Result<Postgres> {
        let address = address::parse(options.url.expose())?;
        let store = Postgres {
            settings: sql::settings(options.timeout, &address),
            pool: Arc::new(Pool::new(address)),
            vacuum: Vacuum::default(),
            namespace: options.namespace.clone(),
            create: options.create,
            timeout: options.timeout,
            format: KnownFormat::default(),
        };
        store.set_up().await?;
        Ok(store)
    }

    /// Sets the store up again if its tables are gone.
    async fn ask(&self, sql: &str) -> Result<Vec<Row>> {
        if sql.len() > MAX_REQUEST {
            return Err(StoreError::Rejected(format!("a request is over {} MiB; write less", MAX_REQUEST >> 20)));
        } else if sql.contains('\0') {
            return Err(StoreError::Rejected("PostgreSQL cannot store text that holds a NUL; leave it out".to_owned()));
        }
        match self.send(sql).await {
            Err(error) if failure::is_missing(&error) => {
                if self.set_up().await? < FORMAT {
                    return Err(StoreError::outdated());
                }
                self.send(sql).await
            }
            reply => reply,
        }
        .map_err(failure::explain)
    }

    /// Repeats a request only if the server said that it undid it.
    async fn send(&self, sql: &str) -> sqlx::Result<Vec<Row>> {
        let mut repeats = 0;
        loop {
            match self.pool.run([&self.settings, sql].concat()).await {
                Err(error)
                    if (failure::is_collision(&error) || self.pool.has_moved(&error)) && repeats < MAX_REPEATS =>
                {
                    repeats += 1
                }
                reply => return reply,
            }
        }
    }

    async fn read<T>(&self, sql: String, decode: fn(Row) -> Result<T>) -> Result<Vec<T>> {
        self.ask(&sql).await?.into_iter().map(decode).collect()
    }

    async fn bound_logs(&self, retentions: &[Retention]) -> Result<()> {
        let bounds: Vec<_> = retentions.iter().filter_map(|rule| Some((&*rule.job, rule.log_bytes?))).collect();
        let mut has_more = !bounds.is_empty();
        while has_more {
            let excess =
                self.read(sql::excess_logs(&self.namespace, &bounds, LOGS_PER_SEARCH), Row::chosen_run).await?;
            for runs in excess.chunks(LOGS_PER_DROP) {
                self.ask(&sql::drop_logs(&self.namespace, runs)).await?;
            }
            has_more = excess.len() == LOGS_PER_SEARCH;
        }
        Ok(())
    }
}

#[async_trait]
impl Store for Postgres {
    async fn commit(&self, writes: &[Write]) -> Result<Vec<bool>> {
        self.format.require_current(self).await?;
        let batch = Batch::new(writes);
        let mut reply = only(self.ask(&batch.sql(&self.namespace)?).await?)?;
        self.vacuum.after(writes, &self.pool);
        batch.verdicts(reply.take("list of winners")?)
    }

    async fn poll(&self, poll: Poll) -> Result<Snapshot> {
        let (mut snapshot, mut format) = (Snapshot::default(), None);
        for mut row in self.ask(&sql::poll(&self.namespace, poll)).await? {
            match row.take("reply to a poll")? {
                "due" => snapshot.due.push(row.record()?),
                "next" => snapshot.next_due = Some(Time::from_micros(row.skip(3).parse("wasmcron_records.due")?)),
                "lease" => snapshot.leases.push(row.record()?),
                "holder" => snapshot.holders.push(row.skip(4).parse("wasmcron_records.holder")?),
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
        Ok(snapshot)
    }

    async fn get(&self, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        Row::answers(self.ask(&sql::get(&self.namespace, ids)).await?, ids.len(), Row::record)
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Record>> {
        self.read(sql::scan(&self.namespace, scan), Row::record).await
    }

    async fn count(&self, kind: Kind, prefix: &str) -> Result<u64> {
        only(self.ask(&sql::count(&self.namespace, kind, prefix)).await?)?.parse("count")
    }

    async fn runs(&self, ids: &[RunId]) -> Result<Vec<Option<Run>>> {
        let sql = sql::runs(&self.namespace, ids, self.format.is_current(self).await?);
        Row::answers(self.ask(&sql).await?, ids.len(), Row::run)
    }

    async fn history(&self, query: &HistoryQuery) -> Result<Vec<Run>> {
        let has_keys = self.format.is_current(self).await?;
        if query.key.is_some() && !has_keys {
            return Ok(vec![]);
        }
        self.read(sql::history(&self.namespace, query, has_keys), Row::run).await
    }

    async fn attachments(&self, run: &RunId, prefix: &str, after: Option<&str>) -> Result<Vec<Attachment>> {
        self.read(sql::attachments(&self.namespace, run, prefix, after), Row::attachment).await
    }

    async fn prune(&self, retentions: &[Retention]) -> Result<()> {
        self.format.require_current(self).await?;
        let sql = sql::prune(&self.namespace, retentions, RUNS_PER_PRUNE);
        while only(self.ask(&sql).await?)?.parse::<i64>("count")? == RUNS_PER_PRUNE {}
        self.bound_logs(retentions).await
    }

    async fn format(&self) -> Result<i64> {
        match only(self.ask(setup::READ_FORMAT).await?)?.optional("format")? {
            Some(format) => self.format.note(format),
            None => self.set_up().await,
        }
    }

    async fn leases_before_upgrade(&self) -> Result<Vec<Record>> {
        self.read(sql::ALL_LEASES.to_owned(), Row::record).await
    }

    async fn upgrade(&self) -> Result<()> {
        if self.format().await? == FORMAT { Ok(()) } else { self.upgrade_layout().await }
    }

    async fn wake(&self, job: &str) -> Result<()> {
        self.notify(job).await
    }

    async fn listen(&self) -> Result<Option<WakeUps>> {
        self.subscribe().await
    }

    async fn warnings(&self) -> Result<Vec<String>> {
        let mut row = only(self.ask(sql::DURABILITY).await?)?;
        let mut warnings = vec![];
        for (setting, event) in [("fsync", "a power cut"), ("synchronous_commit", "a crash of the server")] {
            if row.take::<&str>(setting)? == "off" {
                warnings.push(format!(
                    "PostgreSQL has {setting} = off, so {event} can lose acknowledged writes and repeat a slot; turn it on"
                ));
            }
        }
        if !self.ask(&sql::exposure()).await?.is_empty() {
            warnings.push(
                "the role anon or authenticated has rights on the wasmcron_ tables, so Supabase's API may serve them \
                 to anyone; revoke those, as docs/stores.md shows"
                    .to_owned(),
            );
        }
        Ok(warnings)
    }
}
