//! MySQL and MariaDB. The client cannot reset a session, so a connection serves one attempt.

mod values;

use std::time::Duration;

use async_trait::async_trait;
use futures_util::TryStreamExt;
use sqlx::mysql::{MySqlConnectOptions, MySqlConnection, MySqlDatabaseError, MySqlTypeInfo};
use sqlx::{AssertSqlSafe, Column, ConnectOptions, Connection as _, Either, Executor, Row, SqlSafeStr, Statement};
use wasmcron_connect::mysql::Settings;
use wasmcron_connect::tls::MYSQL;

use super::Connection;
use crate::{Error, Reply, Rows, Value};

const WHICH_SERVER: &str = "SELECT concat(@@hostname, ':', @@port, ':', @@server_id)";
/// A year in seconds, which is the most that a server takes.
const LONGEST_TIMEOUT: u64 = 365 * 86_400;
const NO_SUCH_SAVEPOINT: &str = "(error 1305,";

pub struct MySql {
    connection: MySqlConnection,
    options: MySqlConnectOptions,
    server: String,
    id: u64,
    /// sqlx lets nobody name this type, so it is taken from a result.
    decimal: MySqlTypeInfo,
    /// The lease, in seconds.
    lease: u64,
    /// Whether the server now waits for this host for any time, and not for a lease.
    is_paced: bool,
}

impl MySql {
    pub async fn connect(settings: &Settings, lease: Duration) -> Result<MySql, Error> {
        let mut options = settings.sqlx_options().pipes_as_concat(false);
        if let Some(collation) = &settings.collation {
            options = options.collation(collation);
        }
        // Each attempt connects anew, and the server bounds the prepared statements of all its clients together.
        let options = options.statement_cache_capacity(32).disable_statement_logging();
        let mut connection = options.connect().await.map_err(explain_login)?;

        let lease = lease.as_secs();
        let script = format!(
            "SET autocommit = 1, completion_type = 0, wait_timeout = {lease}, net_read_timeout = {lease}, \
             net_write_timeout = {lease}; {WHICH_SERVER}, CAST(connection_id() AS UNSIGNED), 0.5"
        );
        let row = connection.fetch_all(AssertSqlSafe(script)).await?.pop().ok_or(sqlx::Error::RowNotFound)?;
        let (server, id) = (row.try_get_unchecked(0)?, row.try_get_unchecked(1)?);
        let decimal = row.try_column(2)?.type_info().clone();
        Ok(MySql { connection, options, server, id, decimal, lease, is_paced: false })
    }

    /// A server would otherwise hang up on a handler that takes longer than a lease to read on.
    async fn set_paced(&mut self, is_paced: bool) -> Result<(), Error> {
        if is_paced != self.is_paced {
            let seconds = if is_paced { LONGEST_TIMEOUT } else { self.lease };
            let script = format!("SET wait_timeout = {seconds}, net_write_timeout = {seconds}");
            self.connection.execute(AssertSqlSafe(script)).await?;
            self.is_paced = is_paced;
        }
        Ok(())
    }

    async fn script(&mut self, statements: &'static str) -> Result<(), Error> {
        Ok(self.connection.execute(statements).await.map(drop)?)
    }
}

#[async_trait]
impl Connection for MySql {
    async fn run(&mut self, statement: &str, parameters: &[Value], rows: Rows) -> Result<Reply, Error> {
        self.set_paced(matches!(rows, Rows::Pieces { is_paced: true, .. })).await?;
        let prepared = self.connection.prepare(AssertSqlSafe(statement).into_sql_str()).await?;
        let expected = prepared.parameters().map_or(0, |known| known.right_or_else(<[_]>::len));
        if expected != parameters.len() {
            return Err(Error::parameter_count(expected, parameters.len()));
        }
        let names = |columns: &[sqlx::mysql::MySqlColumn]| columns.iter().map(|c| c.name().to_owned()).collect();
        let mut reply = Reply { columns: names(prepared.columns()), ..Reply::default() };

        let query = prepared.query_with(values::arguments(parameters, &self.decimal)?);
        let mut results = self.connection.fetch_many(query);
        // A procedure may return several results. The first that has rows is kept.
        let mut keeps = rows.are_wanted();
        while let Some(next) = results.try_next().await? {
            match next {
                Either::Left(done) => {
                    reply.changed += done.rows_affected();
                    keeps &= reply.rows == 0;
                }
                Either::Right(row) if keeps => {
                    if reply.rows == 0 {
                        reply.columns = names(row.columns());
                    }
                    let values = row.columns().iter().map(|column| values::decode(&row, column));
                    if let Some(piece) = rows.push(&mut reply, values)? {
                        rows.send(piece).await?;
                    }
                }
                Either::Right(_) => {}
            }
        }
        Ok(reply)
    }

    // A procedure can end the transaction. The savepoint is then gone, and without autocommit nothing later lands.
    async fn begin(&mut self) -> Result<(), Error> {
        self.set_paced(false).await?;
        self.script("SET autocommit = 0; BEGIN; SAVEPOINT wasmcron_begin").await
    }

    async fn commit(&mut self) -> Result<(), Error> {
        self.script("RELEASE SAVEPOINT wasmcron_begin; COMMIT; SET autocommit = 1").await.map_err(|error| {
            let ended = "one of the transaction's own statements ended it early, so part of it may have committed";
            if error.message.contains(NO_SUCH_SAVEPOINT) { Error::refused(ended) } else { error }
        })
    }

    async fn rollback(&mut self) -> Result<(), Error> {
        self.script("ROLLBACK; SET autocommit = 1").await
    }

    async fn ping(&mut self) -> Result<(), Error> {
        Ok(self.connection.ping().await?)
    }

    async fn close(self: Box<Self>) {
        let _ = self.connection.close().await;
    }

    async fn interrupt(self: Box<Self>) {
        let MySql { connection, options, server, id, .. } = *self;
        drop(connection);
        let Ok(mut other) = options.connect().await else { return };
        // Behind a load balancer, this id may be someone else's.
        let reached = other.fetch_one(WHICH_SERVER).await.and_then(|row| row.try_get_unchecked::<String, _>(0));
        if reached.is_ok_and(|reached| reached == server) {
            let _ = other.execute(AssertSqlSafe(format!("KILL {id}"))).await;
        }
        let _ = other.close().await;
    }
}

fn explain_login(error: sqlx::Error) -> Error {
    let failed = |cause: &dyn std::fmt::Display| Error::refused(MYSQL.explain(cause));
    match error {
        sqlx::Error::Tls(cause) => failed(&cause),
        // This is how rustls reports a handshake that it refuses.
        sqlx::Error::Io(cause) if cause.kind() == std::io::ErrorKind::InvalidData => failed(&cause),
        other => other.into(),
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Error {
        let Some(refusal) = error.as_database_error().and_then(|e| e.try_downcast_ref::<MySqlDatabaseError>()) else {
            return Error::lost(error);
        };
        let (number, state) = (refusal.number(), refusal.code().unwrap_or("HY000"));
        let message = format!("{} (error {number}, SQLSTATE {state})", refusal.message());
        // Killed on MariaDB, and timed out on MySQL.
        if state.starts_with("08") || [1927, 4031].contains(&number) {
            Error::lost(message)
        } else {
            Error::refused(message)
        }
    }
}
