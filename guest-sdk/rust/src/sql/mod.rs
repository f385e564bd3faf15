//! Postgres, MySQL and SQLite, through the host's pools. The job file grants each database in `allow.sql`.
//!
//! ```no_run
//! # use wasmcron_sdk::{Context, Result};
//! fn run(ctx: Context) -> Result {
//!     let db = ctx.database("billing");
//!     let due: Vec<(i64, i64)> = db.query("SELECT id, cents FROM customers WHERE plan = $1", ["daily"])?;
//!     for (id, cents) in due {
//!         db.once(&format!("charge {id}"), |tx| {
//!             tx.execute("UPDATE customers SET balance = balance - $1 WHERE id = $2", (cents, id))
//!         })?;
//!     }
//!     Ok(())
//! }
//! ```
//!
//! A call takes one statement, with the database's own placeholders: `$1` on Postgres, `?` on MySQL, either on SQLite.

mod cursor;
pub(crate) mod date;
mod row;
mod value;
pub(crate) mod wire;

use std::ops::Deref;

pub use cursor::Cursor;
pub use date::Date;
pub use row::{FromRow, Parameters, Row};
pub use value::{FromValue, ToValue, Value};

use crate::host::sql as host;
use crate::{Context, Error, Result};

const NO_TRANSACTION: u32 = 0;

impl Context {
    /// One of the databases in the job's `allow.sql`. Nothing connects before the first statement.
    pub fn database(&self, name: &str) -> Database {
        Database(Statements { database: name.to_owned(), transaction: NO_TRANSACTION })
    }
}

/// Runs statements, in a transaction or on a [`Database`] itself. A function that takes a `&Statements` works on both.
#[derive(Debug)]
pub struct Statements {
    database: String,
    transaction: u32,
}

impl Statements {
    /// All rows, in the handler's memory.
    pub fn query<T: FromRow>(&self, statement: &str, parameters: impl Parameters) -> Result<Vec<T>> {
        self.iterate(statement, parameters)?.collect()
    }

    /// One row after another, for a result of any length. Other statements may run in between.
    pub fn iterate<T: FromRow>(&self, statement: &str, parameters: impl Parameters) -> Result<Cursor<T>> {
        Ok(Cursor::new(host::open_cursor(&self.database, self.transaction, statement, &to_host(parameters)?)?))
    }

    /// The only row. It is an error if there is none, or more than one.
    pub fn query_one<T: FromRow>(&self, statement: &str, parameters: impl Parameters) -> Result<T> {
        self.query_optional(statement, parameters)?.ok_or_else(|| Error::new("the result has no row, and needs one"))
    }

    /// The only row, if there is one. It is an error if there are more.
    pub fn query_optional<T: FromRow>(&self, statement: &str, parameters: impl Parameters) -> Result<Option<T>> {
        let mut rows = self.query(statement, parameters)?;
        match rows.len() {
            0 | 1 => Ok(rows.pop()),
            count => Err(Error::new(format_args!("the result has {count} rows, and may have only one"))),
        }
    }

    /// Returns how many rows the statement inserted, updated or deleted.
    pub fn execute(&self, statement: &str, parameters: impl Parameters) -> Result<u64> {
        Ok(host::execute(&self.database, self.transaction, statement, &to_host(parameters)?)?)
    }
}

fn to_host(parameters: impl Parameters) -> Result<Vec<host::Value>> {
    parameters.into_values().into_iter().map(wire::to_host).collect()
}

/// From [`Context::database`]. Each of its own [`Statements`] commits by itself.
#[derive(Debug)]
pub struct Database(Statements);

impl Deref for Database {
    type Target = Statements;

    fn deref(&self) -> &Statements {
        &self.0
    }
}

impl Database {
    /// Commits if `body` succeeds. Rolls back if it fails, or if the attempt ends first.
    pub fn transaction<T>(&self, body: impl FnOnce(&Statements) -> Result<T>) -> Result<T> {
        self.complete(host::begin(&self.database)?, body)
    }

    /// A transaction that commits at most once in a run, however many attempts the run takes.
    ///
    /// Returns `None`, and does not call `body`, if the run has already committed a step of this name. Only what `body`
    /// does through its argument is covered: anything else in it happens again if the step is cut off and repeated.
    pub fn once<T>(&self, step: &str, body: impl FnOnce(&Statements) -> Result<T>) -> Result<Option<T>> {
        match host::once(&self.database, step)? {
            NO_TRANSACTION => Ok(None),
            transaction => self.complete(transaction, body).map(Some),
        }
    }

    fn complete<T>(&self, transaction: u32, body: impl FnOnce(&Statements) -> Result<T>) -> Result<T> {
        let result = body(&Statements { database: self.database.clone(), transaction });
        match result {
            Ok(_) => host::commit(transaction)?,
            // The body's error says more, and the host closes a connection that cannot roll back.
            Err(_) => drop(host::rollback(transaction)),
        }
        result
    }
}
