//! How a request reaches the server.

use std::time::Duration;

use sqlx::mysql::{MySqlConnectOptions, MySqlConnection, MySqlRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor};

use super::batch::Call;
use super::failure;
use crate::relational::{self, Connections};

pub type Row = relational::Row<MySqlRow>;

const COMMIT: &str = "CALL wasmcron_commit_2(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
const MAX_DEADLOCKS: usize = 8;

#[derive(Clone, Copy)]
pub enum Request<'a> {
    /// Goes as text, and its values come back as text.
    Statement(&'a str),
    /// Goes as a prepared statement, so that bodies need no escaping.
    Commit(&'a Call),
}

pub struct Pool {
    address: MySqlConnectOptions,
    settings: String,
    connections: Connections<MySqlConnection>,
}

impl Pool {
    pub fn new(address: MySqlConnectOptions, timeout: Duration) -> Pool {
        Pool { address, settings: settings(timeout), connections: Connections::new() }
    }

    /// Another pool to the same server, whose requests wait for a lock as long as this.
    pub fn with_timeout(&self, timeout: Duration) -> Pool {
        Pool::new(self.address.clone(), timeout)
    }

    /// Repeats a request only if the server said that it undid it.
    pub async fn run(&self, request: Request<'_>) -> sqlx::Result<Vec<Row>> {
        let mut deadlocks = 0;
        loop {
            match self.connections.lend(|idle| self.exchange(idle, request)).await {
                Err(error) if failure::is_deadlock(&error) && deadlocks < MAX_DEADLOCKS => deadlocks += 1,
                reply => return reply,
            }
        }
    }

    async fn exchange(
        &self,
        idle: Option<MySqlConnection>,
        request: Request<'_>,
    ) -> sqlx::Result<(MySqlConnection, Vec<Row>)> {
        let mut connection = match idle {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        let rows = match request {
            Request::Statement(sql) => connection.fetch_all(sqlx::raw_sql(AssertSqlSafe(sql))).await?,
            Request::Commit(Call { namespace, bytes, tables, .. }) => {
                let call = sqlx::query(COMMIT).bind(namespace).bind(bytes);
                connection.fetch_all(tables.iter().fold(call, |call, table| call.bind(table))).await?
            }
        };
        Ok((connection, rows.into_iter().map(Row::from).collect()))
    }

    async fn connect(&self) -> sqlx::Result<MySqlConnection> {
        let mut connection = self.address.connect().await?;
        connection.execute(sqlx::raw_sql(AssertSqlSafe(&*self.settings))).await?;
        Ok(connection)
    }
}

/// Overrides each default of the server that could change what a request means.
///
/// READ COMMITTED locks no gaps between keys. A wait for a lock ends when the caller gives up, so that
/// requests do not pile up.
fn settings(timeout: Duration) -> String {
    let seconds = timeout.as_secs().clamp(1, 86_400);
    format!(
        "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
         SET autocommit = 1, completion_type = 0, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION',
             sql_safe_updates = 0, sql_big_selects = 1, sql_select_limit = {0}, group_concat_max_len = {0},
             innodb_lock_wait_timeout = {seconds}, lock_wait_timeout = {seconds}",
        u32::MAX
    )
}
