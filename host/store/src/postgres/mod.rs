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

use std::sync::Arc;

use async_trait::async_trait;
use wasmcron_model::{
    Attachment, HistoryQuery, Kind, Poll, Record, RecordId, Retention, Run, RunId, Scan, Snapshot, Time, Write,
};

use self::batch::Batch;
use self::pool::{Pool, Row};
use self::vacuum::Vacuum;
use crate::relational::only;
use crate::{Options, Result, Store, StoreError};

/// A larger backlog goes in pieces, so that a timeout undoes little.
const RUNS_PER_PRUNE: i64 = 30_000;
const MAX_COLLISIONS: usize = 8;
/// The server closes the connection on a message of 1 GiB.
const MAX_REQUEST: usize = 1000 << 20;

pub struct Postgres {
    pool: Arc<Pool>,
    vacuum: Vacuum,
    settings: String,
    namespace: String,
    create: bool,
}

impl Postgres {
    pub async fn open(options: &Options) -> Result<Postgres> {
        let store = Postgres {
            pool: Arc::new(Pool::new(address::parse(options.url.expose())?)),
            vacuum: Vacuum::default(),
            settings: sql::settings(options.timeout),
            namespace: options.namespace.clone(),
            create: options.create,
        };
        store.set_up().await?;
        Ok(store)
    }

    /// Sets the store up again if its tables are gone.
    async fn ask(&self, sql: &str) -> Result<Vec<Row>> {
        if sql.len() > MAX_REQUEST {
            return Err(StoreError::Rejected(format!("a request is over {} MiB; write less", MAX_REQUEST >> 20)));
        }
        match self.send(sql).await {
            Err(error) if failure::is_missing(&error) => {
                self.set_up().await?;
                self.send(sql).await
            }
            reply => reply,
        }
        .map_err(failure::explain)
    }

    /// Repeats a request only if the server said that it undid it.
    async fn send(&self, sql: &str) -> sqlx::Result<Vec<Row>> {
        let mut collisions = 0;
        loop {
            match self.pool.run([&self.settings, sql].concat()).await {
                Err(error) if failure::is_collision(&error) && collisions < MAX_COLLISIONS => collisions += 1,
                reply => return reply,
            }
        }
    }

    async fn read<T>(&self, sql: String, decode: fn(Row) -> Result<T>) -> Result<Vec<T>> {
        self.ask(&sql).await?.into_iter().map(decode).collect()
    }
}

#[async_trait]
impl Store for Postgres {
    async fn commit(&self, writes: &[Write]) -> Result<Vec<bool>> {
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
                "lease" => snapshot.leases.push(row.record()?),
                "holder" => snapshot.holders.push(row.skip(4).parse("wasmcron_records.holder")?),
                _ => {
                    format = row.skip(2).optional("format")?;
                    snapshot.now = Time::from_micros(row.parse("clock")?);
                }
            }
        }
        match format {
            Some(format) => StoreError::check_format(format)?,
            // The tables were emptied, or rolled back to before this namespace.
            None => self.set_up().await?,
        }
        Ok(snapshot)
    }

    async fn get(&self, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        let mut records = vec![None; ids.len()];
        for mut row in self.ask(&sql::get(&self.namespace, ids)).await? {
            let entry = records.get_mut(row.parse::<usize>("reply to a read")?);
            *entry.ok_or_else(|| StoreError::corrupt("more answers than questions"))? = Some(row.record()?);
        }
        Ok(records)
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Record>> {
        self.read(sql::scan(&self.namespace, scan), Row::record).await
    }

    async fn count(&self, kind: Kind, prefix: &str) -> Result<u64> {
        only(self.ask(&sql::count(&self.namespace, kind, prefix)).await?)?.parse("count")
    }

    async fn run(&self, id: &RunId) -> Result<Option<Run>> {
        Ok(self.read(sql::run(&self.namespace, id), Row::run).await?.pop())
    }

    async fn history(&self, query: &HistoryQuery) -> Result<Vec<Run>> {
        self.read(sql::history(&self.namespace, query), Row::run).await
    }

    async fn attachments(&self, run: &RunId, prefix: &str, after: Option<&str>) -> Result<Vec<Attachment>> {
        self.read(sql::attachments(&self.namespace, run, prefix, after), Row::attachment).await
    }

    async fn prune(&self, retentions: &[Retention]) -> Result<()> {
        let sql = sql::prune(&self.namespace, retentions, RUNS_PER_PRUNE);
        while only(self.ask(&sql).await?)?.parse::<i64>("count")? == RUNS_PER_PRUNE {}
        Ok(())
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
        Ok(warnings)
    }
}
