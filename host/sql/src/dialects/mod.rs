//! Postgres, MySQL and SQLite behind one trait.

mod mysql;
mod postgres;
mod sqlite;

use std::time::Duration;

use async_trait::async_trait;

use crate::address::Address;
use crate::{Error, Gate, Reply, Rows, Value};

/// After a call that was dropped, only `interrupt` is called.
#[async_trait]
pub trait Connection: Send + Sync {
    async fn run(&mut self, statement: &str, parameters: &[Value], rows: Rows) -> Result<Reply, Error>;

    /// Like `run`, for a table that fills and empties so fast that its statistics mislead the planner.
    async fn run_by_index(&mut self, statement: &str, parameters: &[Value]) -> Result<Reply, Error> {
        self.run(statement, parameters, Rows::Keep).await
    }

    /// A server must end this transaction once the connection has been silent for a lease.
    async fn begin(&mut self) -> Result<(), Error>;

    async fn commit(&mut self) -> Result<(), Error>;

    async fn rollback(&mut self) -> Result<(), Error>;

    async fn ping(&mut self) -> Result<(), Error>;

    /// Forgets all session state, and says whether it could. If not, no other attempt gets this connection.
    async fn reset(&mut self) -> Result<bool, Error> {
        Ok(false)
    }

    async fn close(self: Box<Self>);

    /// Closes without sending what may be left of a request, and stops the statement that may be running.
    async fn interrupt(self: Box<Self>);
}

pub async fn connect(address: &Address, lease: Duration, gate: &Gate) -> Result<Box<dyn Connection>, Error> {
    Ok(match address {
        Address::Postgres(settings) => Box::new(postgres::Postgres::connect(settings, lease).await?),
        Address::MySql(settings) => Box::new(mysql::MySql::connect(settings, lease).await?),
        Address::Sqlite(path) => Box::new(sqlite::Sqlite::open(path, gate).await?),
    })
}
