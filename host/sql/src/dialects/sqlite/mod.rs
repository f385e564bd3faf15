//! SQLite. It runs inside the host, on blocking threads, and a connection serves one attempt.

mod confine;
mod values;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use rusqlite::ErrorCode;
use tokio::runtime::Handle;

use super::Connection;
use crate::bounds::WAIT;
use crate::reply::row_too_large;
use crate::{Error, Gate, Reply, Rows, Value};

pub struct Sqlite {
    connection: Arc<Mutex<rusqlite::Connection>>,
    in_use: InUse,
}

/// Dropping it stops the statement that is running.
struct InUse(Arc<AtomicBool>);

impl Drop for InUse {
    fn drop(&mut self) {
        self.0.store(false, Ordering::SeqCst);
    }
}

impl Sqlite {
    pub async fn open(path: &Path, gate: &Gate) -> Result<Sqlite, Error> {
        let in_use = InUse(Arc::new(AtomicBool::new(true)));
        let (path, gate, flag) = (path.to_owned(), gate.clone(), in_use.0.clone());
        let may_go_on = Arc::new(move || flag.load(Ordering::SeqCst) && gate());
        let connection = blocking(move || Ok(confine::open(&path, may_go_on)?)).await?;
        Ok(Sqlite { connection: Arc::new(Mutex::new(connection)), in_use })
    }

    async fn script(&mut self, statement: &'static str) -> Result<(), Error> {
        self.run(statement, &[], Rows::Discard).await.map(drop)
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Error> + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(Error::lost)?
}

fn run(connection: &rusqlite::Connection, statement: &str, parameters: &[Value], rows: Rows) -> Result<Reply, Error> {
    let before = connection.total_changes();
    let mut prepared = connection.prepare(statement)?;
    values::bind(&mut prepared, parameters)?;
    let mut reply = Reply::default();
    let describe = |column: rusqlite::Column| (column.name().to_owned(), values::Declared::from(column.decl_type()));
    let types: Vec<_>;
    (reply.columns, types) = prepared.columns().map(describe).unzip();

    let mut results = prepared.raw_query();
    while let Some(row) = results.next()? {
        let values = types.iter().enumerate().map(|(at, declared)| Ok(declared.decode(row.get_ref(at)?)));
        if rows.are_wanted()
            && let Some(piece) = rows.push(&mut reply, values)?
        {
            Handle::current().block_on(rows.send(piece))?;
        }
    }
    // After a statement of another kind, `changes` still tells of an earlier one.
    reply.changed = if connection.total_changes() == before { 0 } else { connection.changes() };
    Ok(reply)
}

#[async_trait]
impl Connection for Sqlite {
    async fn run(&mut self, statement: &str, parameters: &[Value], rows: Rows) -> Result<Reply, Error> {
        let (connection, statement, parameters) = (self.connection.clone(), statement.to_owned(), parameters.to_vec());
        blocking(move || run(&connection.lock().unwrap_or_else(PoisonError::into_inner), &statement, &parameters, rows))
            .await
    }

    async fn begin(&mut self) -> Result<(), Error> {
        // A transaction that reads first would fail at its first write, rather than wait.
        self.script("BEGIN IMMEDIATE").await
    }

    async fn commit(&mut self) -> Result<(), Error> {
        self.script("COMMIT").await
    }

    async fn rollback(&mut self) -> Result<(), Error> {
        self.script("ROLLBACK").await
    }

    async fn ping(&mut self) -> Result<(), Error> {
        Ok(())
    }

    async fn close(self: Box<Self>) {
        let Sqlite { connection, in_use } = *self;
        drop(in_use);
        let _ = tokio::task::spawn_blocking(move || drop(connection.lock())).await;
    }

    async fn interrupt(self: Box<Self>) {
        self.close().await;
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Error {
        let message = match &error {
            // This error's own text repeats the whole statement.
            rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
            rusqlite::Error::MultipleStatement => "a call takes one statement".to_owned(),
            _ => error.to_string(),
        };
        match error.sqlite_error_code() {
            Some(ErrorCode::TooBig) => row_too_large(),
            Some(ErrorCode::DatabaseBusy) => Error::refused(format_args!(
                "{message}, for up to {WAIT:?}; SQLite has one writer at a time, and an open transaction is one"
            )),
            Some(ErrorCode::AuthorizationForStatementDenied) => Error::refused(format_args!(
                "{message}: a handler may not reach other files, nor change how SQLite itself runs"
            )),
            _ => Error::refused(message),
        }
    }
}
