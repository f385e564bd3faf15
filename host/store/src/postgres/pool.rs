//! How a request reaches the server.

use sqlx::postgres::{PgConnectOptions, PgConnection, PgRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor};

use crate::relational::{self, Connections};

pub type Row = relational::Row<PgRow>;

pub struct Pool {
    address: PgConnectOptions,
    connections: Connections<PgConnection>,
}

impl Pool {
    pub fn new(address: PgConnectOptions) -> Pool {
        Pool { address, connections: Connections::new() }
    }

    pub fn address(&self) -> &PgConnectOptions {
        &self.address
    }

    /// Sends the statements as one message of the simple protocol, and returns the rows of them all.
    pub async fn run(&self, sql: String) -> sqlx::Result<Vec<Row>> {
        self.connections.lend(|idle| self.exchange(idle, sql)).await
    }

    async fn exchange(&self, idle: Option<PgConnection>, sql: String) -> sqlx::Result<(PgConnection, Vec<Row>)> {
        let mut connection = match idle {
            Some(connection) => connection,
            None => self.address.connect().await?,
        };
        let rows = connection.fetch_all(sqlx::raw_sql(AssertSqlSafe(sql))).await?;
        Ok((connection, rows.into_iter().map(Row::from).collect()))
    }
}
