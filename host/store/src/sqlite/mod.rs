//! The store in SQLite's dialect, over any [`Driver`] that can run a statement.
//!
//! Every read and every commit is a single statement. That makes it atomic and one round trip, and
//! leaves no transaction for a dropped call or a lost connection to hold open. A statement that
//! writes takes the write lock before it reads anything, just as `BEGIN IMMEDIATE` does.

mod batch;
#[cfg(feature = "sqlite")]
pub mod file;
pub mod row;
mod sql;

use async_trait::async_trait;
use wasmcron_model::{
    Attachment, HistoryQuery, Kind, Poll, Record, RecordId, Retention, Run, RunId, Scan, Snapshot, Time, Write,
};

use self::row::{Row, Value};
use crate::known_format::KnownFormat;
use crate::{FORMAT, Options, Result, Store, StoreError};

/// Pruning goes in small pieces, so that other writers get their turn and a timeout undoes little.
const JOBS_PER_SEARCH: usize = 32;
const RUNS_PER_DELETE: usize = 256;

/// A driver that can go on after its tables were lost reports a missing table as [`StoreError::Absent`].
#[async_trait]
pub trait Driver: Send + Sync {
    /// Runs one statement that changes nothing.
    async fn read(&self, sql: &str, arguments: &[Value]) -> Result<Vec<Row>>;

    /// Runs one statement, and returns once its changes are durable.
    async fn write(&self, sql: &str, arguments: &[Value]) -> Result<Vec<Row>>;

    /// Runs a script in one transaction, which is undone if a statement fails.
    async fn run_script(&self, script: &str) -> Result<()>;

    /// The database's clock, if the driver can read it more finely than SQL's milliseconds.
    fn now(&self) -> Option<Time>;

    /// As [`Store::warnings`].
    async fn warnings(&self) -> Result<Vec<String>> {
        Ok(vec![])
    }
}

pub struct Sqlite<D> {
    driver: D,
    namespace: String,
    create: bool,
    format: KnownFormat,
}

impl<D: Driver> Sqlite<D> {
    pub async fn open(driver: D, options: &Options) -> Result<Sqlite<D>> {
        let (namespace, create) = (options.namespace.clone(), options.create);
        let store = Sqlite { driver, namespace, create, format: KnownFormat::default() };
        match store.find_format().await? {
            None => store.install().await?,
            Some(format) if create => {
                // The namespace is added even if it exists, so that a host that may not write learns that here.
                store.write(sql::ADD_NAMESPACE, []).await?;
                if format == FORMAT {
                    // SQLite compiles a commit only if every table still has its unique key.
                    store.commit(&[]).await?;
                }
            }
            Some(_) if store.read(sql::HAS_NAMESPACE, []).await?.is_empty() => {
                return Err(StoreError::absent(&store.namespace));
            }
            Some(_) => {}
        }
        Ok(store)
    }

    /// `None` if the store was never set up.
    async fn find_format(&self) -> Result<Option<i64>> {
        if self.driver.read(sql::HAS_SCHEMA, &[]).await?.is_empty() {
            return Ok(None);
        }
        self.read_format().await.map(Some)
    }

    async fn read_format(&self) -> Result<i64> {
        self.format.note(only(self.driver.read(sql::FORMAT, &[]).await?)?.integer("wasmcron_format.version")?)
    }

    async fn install(&self) -> Result<()> {
        if !self.create {
            return Err(StoreError::absent(&self.namespace));
        }
        self.driver.run_script(sql::SCHEMA).await?;
        // A newer release may have come first.
        self.read_format().await?;
        self.driver.write(sql::ADD_NAMESPACE, &self.after_namespace([])).await.map(drop)
    }

    async fn read<const N: usize>(&self, sql: &str, arguments: [Value; N]) -> Result<Vec<Row>> {
        let arguments = self.after_namespace(arguments);
        self.on_tables(|| self.driver.read(sql, &arguments)).await
    }

    async fn write<const N: usize>(&self, sql: &str, arguments: [Value; N]) -> Result<Vec<Row>> {
        let arguments = self.after_namespace(arguments);
        self.on_tables(|| self.driver.write(sql, &arguments)).await
    }

    /// Sets up again what a store has lost. A statement that missed a table did nothing, so it can be repeated.
    async fn on_tables<F: Future<Output = Result<Vec<Row>>>>(&self, statement: impl Fn() -> F) -> Result<Vec<Row>> {
        match statement().await {
            Err(StoreError::Absent(_)) => {
                if self.find_format().await?.is_some_and(|format| format < FORMAT) {
                    return Err(StoreError::outdated());
                }
                self.install().await?;
                statement().await
            }
            answer => answer,
        }
    }

    /// Takes the step `verb` for each run that the statement `search` finds by these rules.
    async fn prune_runs(&self, search: &str, rules: Value, verb: &str) -> Result<()> {
        let rows = self.read(search, [rules]).await?;
        let chosen: Vec<String> = rows.into_iter().map(|mut row| row.text("run")).collect::<Result<_>>()?;
        for runs in chosen.chunks(RUNS_PER_DELETE) {
            self.write(sql::PRUNE, [verb.into(), Value::Text(format!("[{}]", runs.join(",")))]).await?;
        }
        Ok(())
    }

    fn after_namespace(&self, arguments: impl IntoIterator<Item = Value>) -> Vec<Value> {
        std::iter::once(self.namespace.as_str().into()).chain(arguments).collect()
    }
}

fn only(mut rows: Vec<Row>) -> Result<Row> {
    rows.pop().ok_or_else(|| StoreError::corrupt("an empty reply"))
}

fn entry<T>(answers: &mut [T], place: usize) -> Result<&mut T> {
    answers.get_mut(place).ok_or_else(|| StoreError::corrupt("more answers than questions"))
}

/// Sorts rows that each start with the place of the question that they answer.
fn answers<T: Clone>(rows: Vec<Row>, questions: usize, decode: fn(Row) -> Result<T>) -> Result<Vec<Option<T>>> {
    let mut answers = vec![None; questions];
    for mut row in rows {
        let place = row.integer("reply to a read")?;
        *entry(&mut answers, place)? = Some(decode(row)?);
    }
    Ok(answers)
}

#[async_trait]
impl<D: Driver> Store for Sqlite<D> {
    async fn commit(&self, writes: &[Write]) -> Result<Vec<bool>> {
        self.format.require_current(self).await?;
        let mut reply = only(self.write(sql::COMMIT, batch::encode(writes)?).await?)?;
        let mut won = vec![false; writes.len()];
        for place in reply.json::<Vec<usize>>("list of winners")? {
            *entry(&mut won, place)? = true;
        }
        Ok(won)
    }

    async fn poll(&self, poll: Poll) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        for mut row in self.read(sql::POLL, [self.driver.now().into(), poll.limit.into(), poll.offset.into()]).await? {
            match row.text("reply to a poll")?.as_str() {
                "due" => snapshot.due.push(row.record()?),
                "next" => snapshot.next_due = Some(row.time("wasmcron_records.due")?),
                "lease" => snapshot.leases.push(row.record()?),
                "holder" => snapshot.holders.push(row.text("wasmcron_records.holder")?),
                _ => snapshot.now = row.time("clock")?,
            }
        }
        Ok(snapshot)
    }

    async fn get(&self, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        let wanted: Vec<_> = ids.iter().map(|id| (id.kind, &id.key)).collect();
        answers(self.read(sql::GET, [Value::json(&wanted)?]).await?, ids.len(), Row::record)
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Record>> {
        let rows = match scan {
            Scan::Prefix { kind, prefix, after, limit } => {
                let (kind, prefix, after) = (kind.as_str(), prefix.as_str(), after.as_deref());
                self.read(sql::SCAN_PREFIX, [kind.into(), prefix.into(), after.into(), (*limit).into()]).await?
            }
            Scan::Holder { holder, limit } => {
                self.read(sql::SCAN_HOLDER, [holder.as_str().into(), (*limit).into()]).await?
            }
        };
        rows.into_iter().map(Row::record).collect()
    }

    async fn count(&self, kind: Kind, prefix: &str) -> Result<u64> {
        only(self.read(sql::COUNT, [kind.as_str().into(), prefix.into()]).await?)?.integer("count")
    }

    async fn runs(&self, ids: &[RunId]) -> Result<Vec<Option<Run>>> {
        let sql = sql::runs(self.format.is_current(self).await?);
        answers(self.read(&sql, [Value::json(&ids)?]).await?, ids.len(), Row::run)
    }

    async fn history(&self, query: &HistoryQuery) -> Result<Vec<Run>> {
        let has_keys = self.format.is_current(self).await?;
        if query.key.is_some() && !has_keys {
            return Ok(vec![]);
        }
        let (slot, id) = query.before.as_ref().map_or((i64::MAX, ""), |(slot, id)| (slot.micros(), &id.0));
        let (job, key) = (query.job.as_deref(), query.key.as_deref());
        let arguments = [job.into(), Value::Integer(slot), id.into(), query.limit.into(), key.into()];
        self.read(&sql::history(query, has_keys), arguments).await?.into_iter().map(Row::run).collect()
    }

    async fn attachments(&self, run: &RunId, prefix: &str, after: Option<&str>) -> Result<Vec<Attachment>> {
        let rows = self.read(sql::ATTACHMENTS, [run.0.as_str().into(), prefix.into(), after.into()]).await?;
        rows.into_iter().map(Row::attachment).collect()
    }

    async fn prune(&self, retentions: &[Retention]) -> Result<()> {
        self.format.require_current(self).await?;
        for retentions in retentions.chunks(JOBS_PER_SEARCH) {
            let rules: Vec<_> =
                retentions.iter().map(|rule| (&rule.job, rule.keep, rule.before.micros(), rule.keep_failed)).collect();
            self.prune_runs(sql::EXPIRED, Value::json(&rules)?, "forget").await?;
            let bounds: Vec<_> = retentions.iter().filter_map(|rule| Some((&rule.job, rule.log_bytes?))).collect();
            if !bounds.is_empty() {
                self.prune_runs(sql::EXCESS_LOGS, Value::json(&bounds)?, "drop-log").await?;
            }
        }
        Ok(())
    }

    async fn format(&self) -> Result<i64> {
        match self.find_format().await? {
            Some(format) => Ok(format),
            None => self.install().await.map(|()| FORMAT),
        }
    }

    async fn leases_before_upgrade(&self) -> Result<Vec<Record>> {
        self.on_tables(|| self.driver.read(sql::ALL_LEASES, &[])).await?.into_iter().map(Row::record).collect()
    }

    async fn upgrade(&self) -> Result<()> {
        if self.format().await? == FORMAT {
            return Ok(());
        }
        let outcome = self.driver.run_script(sql::UPGRADE).await;
        // The script also fails if another host has run it meanwhile.
        if self.format().await? == FORMAT { Ok(()) } else { outcome }
    }

    async fn warnings(&self) -> Result<Vec<String>> {
        self.driver.warnings().await
    }
}
