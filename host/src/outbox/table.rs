//! The statements on `wasmcron_outbox`. None waits for a row that the application has yet to commit.

use tracing::warn;
use wasmcron_protocol::outbox::{Front, ReadRow, Table, Window};
use wasmcron_protocol::stored::RowId;
use wasmcron_sql::{Dialect, Link, Value};

use super::{Error, columns};
use crate::control::random_token;
use crate::metrics::METRICS;

/// Far more than the columns of a valid row hold. A larger row gets its error without being read.
const MAX_ROW_BYTES: i64 = 1 << 20;
/// A batch ends with the row that takes it past this size.
const BATCH_BYTES: i64 = 8 << 20;
/// From a thousand on, MariaDB plans a list as a subquery.
const IDS_PER_STATEMENT: usize = 500;
const MAX_ERROR_CHARS: usize = 1_000;
/// The one row of this table names the outbox in the store, whatever address a host reaches the database by.
const IDENTITY: &str = "SELECT token FROM wasmcron_outbox_identity WHERE id = 1";

pub fn ddl(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Postgres => include_str!("postgres.sql"),
        Dialect::MySql => include_str!("mysql.sql"),
        Dialect::Sqlite => include_str!("sqlite.sql"),
    }
}

pub(super) struct SqlTable {
    link: Link,
    /// `None` until the tables have been found or made.
    identity: Option<String>,
}

impl SqlTable {
    pub fn new(link: Link) -> SqlTable {
        SqlTable { link, identity: None }
    }

    /// After a failure, the next statement goes over a new connection and looks for the tables again.
    pub fn reset(&mut self) {
        self.link.disconnect();
        self.identity = None;
    }

    /// Looking first needs no right to create.
    async fn prepare(&mut self) -> Result<String, Error> {
        let look = format!("{IDENTITY} AND NOT EXISTS (SELECT id FROM wasmcron_outbox WHERE id IS NULL)");
        let mut failure = None;
        match self.link.run(&look, &[]).await {
            Ok(mut reply) => {
                if let Some(Value::Text(identity)) = reply.values.pop() {
                    return Ok(identity);
                }
            }
            Err(error) if !self.link.is_connected() => return Err(error.into()),
            Err(_) => {
                for statement in ddl(self.link.dialect()).trim_end().split_terminator(';') {
                    failure = failure.or(self.link.run(statement, &[]).await.err());
                }
            }
        }
        // Of two hosts that do this at once, one may fail. The tables and the row are there all the same.
        let insert = format!("INSERT INTO wasmcron_outbox_identity (id, token) VALUES (1, '{:016x}')", random_token());
        failure = failure.or(self.link.run(&insert, &[]).await.err());
        match self.link.run(&look, &[]).await.map(|mut reply| reply.values.pop()) {
            Ok(Some(Value::Text(identity))) => Ok(identity),
            other => Err(Error::Setup(failure.or(other.err()).map_or("no identity".to_owned(), |it| it.to_string()))),
        }
    }

    /// Selects from the first rows of a window.
    async fn pending(&mut self, columns: &str, also: &str, window: &Window, limit: usize) -> Result<Vec<Value>, Error> {
        let (dialect, except) = (self.link.dialect(), &window.except);
        let after = window.after.map(|id| format!(" AND id > {id}")).unwrap_or_default();
        let others = String::from_iter((1..=except.len()).map(|n| format!(" AND job <> {}", dialect.placeholder(n))));
        let sql = format!(
            "SELECT {columns} FROM wasmcron_outbox WHERE error IS NULL{after}{others}{also} ORDER BY id LIMIT {limit}"
        );
        let jobs = Vec::from_iter(except.iter().cloned().map(Value::Text));
        Ok(self.link.run(&sql, &jobs).await?.values)
    }
}

impl Table for SqlTable {
    type Error = Error;

    async fn look(&mut self, window: &Window) -> Result<Front, Error> {
        let outbox = match self.identity.clone() {
            Some(identity) => identity,
            None => self.prepare().await?,
        };
        self.identity = Some(outbox.clone());
        let (mut rows, mut first, mut bytes, mut too_large) = (0, None, 0, Vec::new());
        for values in self.pending(&format!("id, {}", size()), "", window, window.limit).await?.chunks(2) {
            let [Value::Integer(id), Value::Integer(size)] = values else { return Err(Error::Layout) };
            if *size > MAX_ROW_BYTES {
                too_large.push((*id, format!("the row holds {size} bytes; pass a reference to the data")));
            } else if bytes <= BATCH_BYTES {
                (rows, first, bytes) = (rows + 1, first.or(Some(*id)), bytes + size);
            }
        }
        self.set_errors(&too_large).await?;
        Ok(Front { outbox, rows, first })
    }

    async fn read(&mut self, window: &Window, front: &Front) -> Result<Vec<ReadRow>, Error> {
        let selected = format!("{}, run_at, {}", columns::ID, columns::TEXTS.join(", "));
        let mut values =
            self.pending(&selected, &format!(" AND {} <= {MAX_ROW_BYTES}", size()), window, front.rows).await?;
        // The tables may have been made anew, and hosts that went by different names would each carry out every row.
        if self.link.run(IDENTITY, &[]).await?.values != [Value::Text(front.outbox.clone())] {
            self.identity = None;
            return Ok(Vec::new());
        }
        let row = |values: &mut [Value]| Ok((columns::id(values).ok_or(Error::Layout)?, columns::row(values)));
        values.chunks_exact_mut(columns::COUNT).map(row).collect()
    }

    async fn find(&mut self, ids: &[i64]) -> Result<Vec<RowId>, Error> {
        let mut found = Vec::new();
        for ids in ids.chunks(IDS_PER_STATEMENT) {
            let sql = format!("SELECT {} FROM wasmcron_outbox WHERE id IN ({})", columns::ID, list(ids.iter()));
            found.extend(self.link.run(&sql, &[]).await?.values.chunks(2).filter_map(columns::id));
        }
        Ok(found)
    }

    async fn delete(&mut self, ids: &[i64]) -> Result<(), Error> {
        let dialect = self.link.dialect();
        let is_mysql = dialect == Dialect::MySql;
        for ids in ids.chunks(if is_mysql { IDS_PER_STATEMENT } else { usize::MAX }) {
            let sql = if is_mysql {
                // Given a list, MySQL may scan the table whatever the hint, and wait at each row that is not committed.
                let ids = Vec::from_iter(ids.iter().map(|id| format!("SELECT {id} AS id"))).join(" UNION ALL ");
                format!(
                    "DELETE o FROM ({ids}) ids STRAIGHT_JOIN wasmcron_outbox o FORCE INDEX (PRIMARY) ON o.id = ids.id"
                )
            } else if dialect == Dialect::Postgres {
                // An array is one constant, whereas each member of a list is parsed and planned.
                format!("DELETE FROM wasmcron_outbox WHERE id = ANY ('{{{}}}'::bigint[])", list(ids.iter()))
            } else {
                format!("DELETE FROM wasmcron_outbox WHERE id IN ({})", list(ids.iter()))
            };
            METRICS.took_from_outbox("done", self.link.run(&sql, &[]).await?.changed);
        }
        Ok(())
    }

    async fn set_errors(&mut self, errors: &[(i64, String)]) -> Result<(), Error> {
        let dialect = self.link.dialect();
        let hint = if dialect == Dialect::MySql { "FORCE INDEX (PRIMARY)" } else { "" };
        for errors in errors.chunks(IDS_PER_STATEMENT) {
            let case = |((id, _), n): (&(i64, String), usize)| format!(" WHEN {id} THEN {}", dialect.placeholder(n));
            let (cases, ids) = (String::from_iter(errors.iter().zip(1..).map(case)), errors.iter().map(|(id, _)| id));
            let sql =
                format!("UPDATE wasmcron_outbox {hint} SET error = CASE id{cases} END WHERE id IN ({})", list(ids));
            let text = |why: &str| String::from_iter(why.chars().take(MAX_ERROR_CHARS)).replace('\0', "\u{fffd}");
            let texts = Vec::from_iter(errors.iter().map(|(_, why)| Value::Text(text(why))));
            METRICS.took_from_outbox("failed", self.link.run(&sql, &texts).await?.changed);
            let (id, why) = &errors[0];
            warn!(rows = errors.len(), first = id, error = text(why), "bad rows stay in the outbox, with their errors");
        }
        Ok(())
    }
}

/// An expression for the bytes of a row's texts.
fn size() -> String {
    columns::TEXTS.map(|column| format!("coalesce(octet_length({column}), 0)")).join(" + ")
}

fn list<'a>(ids: impl Iterator<Item = &'a i64>) -> String {
    Vec::from_iter(ids.map(i64::to_string)).join(",")
}
