//! The driver for libSQL server and Turso, over HTTP: `libsql://` and `libsql+http://`.
//!
//! The SQL is all in [`crate::sqlite`]. Each statement is one HTTP request.

mod address;
mod failure;
mod hrana;
mod pool;
mod session;

use async_trait::async_trait;
use wasmcron_model::Time;

use self::failure::Failure;
use self::hrana::Request;
use self::pool::Pool;
use self::session::Server;
use crate::sqlite::row::{Row, Value};
use crate::sqlite::{Driver, Sqlite};
use crate::{Options, Result};

/// As a `PRAGMA` this would need the right to write.
const SYNCHRONOUS: &str = "SELECT synchronous FROM pragma_synchronous";
const SYNCHRONOUS_FULL: i64 = 2;

pub struct Remote(Pool);

pub async fn open(options: &Options) -> Result<Sqlite<Remote>> {
    Sqlite::open(Remote(Pool::new(Server::new(options.url.expose().parse()?)?)), options).await
}

impl Remote {
    async fn send(&self, request: Request<'_>) -> Result<Vec<Row>> {
        self.0.send(request).await.map_err(|failure| self.0.explain(failure))
    }
}

#[async_trait]
impl Driver for Remote {
    async fn read(&self, sql: &str, arguments: &[Value]) -> Result<Vec<Row>> {
        self.send(Request::Read(sql, arguments)).await
    }

    async fn write(&self, sql: &str, arguments: &[Value]) -> Result<Vec<Row>> {
        self.send(Request::Write(sql, arguments)).await
    }

    /// The request ends by closing its stream, which rolls back a script that failed halfway.
    async fn run_script(&self, script: &str) -> Result<()> {
        self.send(Request::Script(&format!("BEGIN IMMEDIATE; {script} COMMIT;"))).await.map(drop)
    }

    fn now(&self) -> Option<Time> {
        None
    }

    async fn warnings(&self) -> Result<Vec<String>> {
        let rows = match self.0.send(Request::Read(SYNCHRONOUS, &[])).await {
            // A hosted service may keep its settings to itself.
            Err(Failure::Sql(_)) => vec![],
            rows => rows.map_err(|failure| self.0.explain(failure))?,
        };
        let is_lax = |mut row: Row| row.integer::<i64>("synchronous").is_ok_and(|level| level < SYNCHRONOUS_FULL);
        let warning = "the libSQL server acknowledges writes before they are on disk, so a slot may run again after \
                       a power loss; set the database's durability_mode to \"strong\", as docs/stores.md shows";
        Ok(rows.into_iter().any(is_lax).then(|| warning.to_owned()).into_iter().collect())
    }
}
