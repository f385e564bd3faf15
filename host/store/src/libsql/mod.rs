//! The driver for libSQL server and Turso, over HTTP: `libsql://` and `libsql+http://`.
//!
//! The SQL is all in [`crate::sqlite`]. Each statement is one HTTP request, once its session knows it.

mod address;
mod connector;
mod failure;
mod pool;
mod session;
mod socket;

use async_trait::async_trait;
use wasmcron_model::Time;

use self::address::Address;
use self::failure::Failure;
use self::pool::Pool;
use self::session::Request;
use crate::sqlite::row::{Row, Value};
use crate::sqlite::{Driver, Sqlite};
use crate::{Options, Result, StoreError};

/// A write that changes nothing.
const EMPTY_WRITE: &str = "DELETE FROM wasmcron_format WHERE 0";

/// As a `PRAGMA` this would need the right to write.
const SYNCHRONOUS: &str = "SELECT synchronous FROM pragma_synchronous";
const SYNCHRONOUS_FULL: i64 = 2;

pub struct Remote {
    pool: Pool,
    address: Address,
}

pub async fn open(options: &Options) -> Result<Sqlite<Remote>> {
    let address: Address = options.url.expose().parse()?;
    Sqlite::open(Remote { pool: Pool::new(connector::database(&address).await?), address }, options).await
}

impl Remote {
    fn explain(&self, failure: Failure) -> StoreError {
        failure.explain(&self.address.token)
    }
}

#[async_trait]
impl Driver for Remote {
    async fn read(&self, sql: &str, arguments: &[Value]) -> Result<Vec<Row>> {
        self.pool.send(Request::Statement(sql, arguments)).await.map_err(|failure| self.explain(failure))
    }

    async fn write(&self, sql: &str, arguments: &[Value]) -> Result<Vec<Row>> {
        match self.pool.send(Request::Statement(sql, arguments)).await {
            // To a token that may only read, the server breaks off without a word. To a script it gives its reason.
            Err(broken @ Failure::Broken(_)) => match self.pool.send(Request::Script(EMPTY_WRITE)).await {
                Err(forbidden @ Failure::Status(403, _)) => Err(forbidden),
                _ => Err(broken),
            },
            answer => answer,
        }
        .map_err(|failure| self.explain(failure))
    }

    /// The request ends by closing its stream, which rolls back a script that failed halfway.
    async fn run_script(&self, script: &str) -> Result<()> {
        let script = format!("BEGIN IMMEDIATE; {script} COMMIT;");
        self.pool.send(Request::Script(&script)).await.map(drop).map_err(|failure| self.explain(failure))
    }

    fn now(&self) -> Option<Time> {
        None
    }

    async fn warnings(&self) -> Result<Vec<String>> {
        let rows = match self.pool.send(Request::Statement(SYNCHRONOUS, &[])).await {
            // A hosted service may keep its settings to itself.
            Err(Failure::Sql(_)) => vec![],
            rows => rows.map_err(|failure| self.explain(failure))?,
        };
        let is_lax = |mut row: Row| row.integer::<i64>("synchronous").is_ok_and(|level| level < SYNCHRONOUS_FULL);
        let warning = "the libSQL server acknowledges writes before they are on disk, so a slot may run again after \
                       a power loss; set the database's durability_mode to \"strong\", as docs/stores.md shows";
        Ok(rows.into_iter().any(is_lax).then(|| warning.to_owned()).into_iter().collect())
    }
}
