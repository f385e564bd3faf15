//! Connections that are reused only after a call went well.
//!
//! sqlx's own pool pings each connection that it takes back, which would double an idle host's requests,
//! and it takes back one that hangs.

use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use sqlx::postgres::{PgConnectOptions, PgConnection};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor};
use tokio::sync::Semaphore;

use super::row::Row;

/// By then a firewall or the server may have forgotten a connection.
const MAX_IDLE: Duration = Duration::from_secs(30);

/// Each has connections of its own right, so that many reads never hold up a commit.
#[derive(Clone, Copy)]
pub enum Lane {
    Read,
    Write,
    Upkeep,
}

pub struct Pool {
    address: PgConnectOptions,
    /// By [`Lane`].
    seats: [Semaphore; 3],
    /// With the time of their last use, oldest first.
    idle: Mutex<Vec<(PgConnection, Instant)>>,
}

impl Pool {
    pub fn new(address: PgConnectOptions) -> Pool {
        Pool { address, seats: [3, 2, 2].map(Semaphore::new), idle: Mutex::default() }
    }

    /// Sends the statements as one message of the simple protocol, and returns the rows of them all.
    pub async fn run(&self, lane: Lane, sql: String) -> sqlx::Result<Vec<Row>> {
        let _seat = self.seats[lane as usize].acquire().await;
        let mut call = Call { pool: self, went_well: false };
        // sqlx panics on some malformed messages.
        let outcome = AssertUnwindSafe(self.exchange(sql)).catch_unwind().await;
        let rows = outcome.unwrap_or_else(|_| Err(io::Error::other("the reply was malformed").into()))?;
        call.went_well = true;
        Ok(rows)
    }

    async fn exchange(&self, sql: String) -> sqlx::Result<Vec<Row>> {
        let mut connection = match self.take_idle() {
            Some(connection) => connection,
            None => self.address.connect().await?,
        };
        let rows = connection.fetch_all(sqlx::raw_sql(AssertSqlSafe(sql))).await?;
        connection.shrink_buffers();
        self.idle().push((connection, Instant::now()));
        Ok(rows.into_iter().map(Row::from).collect())
    }

    fn take_idle(&self) -> Option<PgConnection> {
        let mut idle = self.idle();
        idle.retain(|(_, used)| used.elapsed() < MAX_IDLE);
        idle.pop().map(|(connection, _)| connection)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(PgConnection, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What broke or hung one connection has most likely hit the idle ones too, so they go with it.
struct Call<'a> {
    pool: &'a Pool,
    went_well: bool,
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if !self.went_well {
            self.pool.idle().clear();
        }
    }
}
