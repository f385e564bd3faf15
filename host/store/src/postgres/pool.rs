//! How a request reaches the server, and which of several that is.

use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use sqlx::postgres::{PgConnectOptions, PgConnection, PgRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor};
use wasmcron_connect::failover;

use super::address::Address;
use super::failure;
use crate::relational::{self, Connections};

pub type Row = relational::Row<PgRow>;

pub struct Pool {
    pub address: Address,
    /// The place of the server that was last found to be the primary.
    primary: AtomicUsize,
    connections: Connections<PgConnection>,
}

impl Pool {
    pub fn new(address: Address) -> Pool {
        Pool { address, primary: AtomicUsize::new(0), connections: Connections::new() }
    }

    pub fn primary(&self) -> &PgConnectOptions {
        &self.address.servers[self.primary.load(Relaxed)]
    }

    /// Whether the server has undone a request because it is the primary no more, and another may be.
    pub fn has_moved(&self, error: &sqlx::Error) -> bool {
        self.address.role_check.is_some() && failure::is_read_only(error)
    }

    /// Sends the statements as one message of the simple protocol, and returns the rows of them all.
    pub async fn run(&self, sql: String) -> sqlx::Result<Vec<Row>> {
        self.connections.lend(|idle| self.exchange(idle, sql)).await
    }

    async fn exchange(&self, idle: Option<PgConnection>, sql: String) -> sqlx::Result<(PgConnection, Vec<Row>)> {
        let mut connection = match idle {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        let rows = connection.fetch_all(sqlx::raw_sql(AssertSqlSafe(sql))).await?;
        Ok((connection, rows.into_iter().map(Row::from).collect()))
    }

    async fn connect(&self) -> sqlx::Result<PgConnection> {
        let Some(check) = &self.address.role_check else { return self.primary().connect().await };
        let mut places = Vec::from_iter(0..self.address.servers.len());
        places.rotate_left(self.primary.load(Relaxed));
        failover::first(places, |place| self.connect_if_primary(place, check.clone())).await.map_err(no_primary)
    }

    async fn connect_if_primary(&self, place: usize, check: String) -> sqlx::Result<PgConnection> {
        let mut connection = self.address.servers[place].connect().await?;
        connection.execute(sqlx::raw_sql(AssertSqlSafe(check))).await?;
        self.primary.store(place, Relaxed);
        Ok(connection)
    }
}

/// While one server is away or a replica, a failover may be under way. So only a refusal by all of them needs a person.
fn no_primary(mut errors: Vec<sqlx::Error>) -> sqlx::Error {
    if errors.iter().all(failure::is_refused_login) {
        return errors.swap_remove(0);
    }
    let mut causes = Vec::from_iter(errors.iter().map(ToString::to_string));
    causes.sort_unstable();
    causes.dedup();
    io::Error::other(format!("none of the servers is a primary that can be used ({})", causes.join("; "))).into()
}
