//! One HTTP connection, and one Hrana stream on it.
//!
//! The client's plain `query` costs three requests: describe, run and close. A session keeps its described
//! statements and leaves its stream open, which leaves the one that runs.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use libsql::{Connection, Statement};

use super::failure::Failure;
use crate::sqlite::row::{Row, Value};

/// The server closes a stream that has been idle for ten seconds.
const STREAM_LIFE: Duration = Duration::from_secs(9);
const CLOSE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub enum Request<'a> {
    Statement(&'a str, &'a [Value]),
    /// Statements without arguments or rows. They stop at the first that fails, and close the stream.
    Script(&'a str),
}

pub struct Session {
    connection: Connection,
    /// By their text, of which there are a few dozen.
    statements: HashMap<String, Statement>,
    /// When the server last answered on a stream that may still be open.
    last_answer: Option<Instant>,
}

impl Session {
    pub fn new(connection: Connection) -> Session {
        Session { connection, statements: HashMap::new(), last_answer: None }
    }

    pub async fn send(&mut self, request: Request<'_>) -> Result<Vec<Row>, Failure> {
        if !self.has_stream() {
            self.connection.reset().await;
        }
        let mut answer = self.send_once(request).await;
        if answer.as_ref().is_err_and(Failure::is_stale_stream) {
            self.connection.reset().await;
            answer = self.send_once(request).await;
        }
        if !answer.as_ref().is_err_and(Failure::is_fatal) {
            self.last_answer = Some(Instant::now());
        }
        answer
    }

    fn has_stream(&self) -> bool {
        self.last_answer.is_some_and(|at| at.elapsed() < STREAM_LIFE)
    }

    async fn send_once(&mut self, request: Request<'_>) -> Result<Vec<Row>, Failure> {
        let (sql, arguments) = match request {
            Request::Statement(sql, arguments) => (sql, arguments),
            Request::Script(script) => return Ok(self.connection.execute_batch(script).await.map(|_| vec![])?),
        };
        if !self.statements.contains_key(sql) {
            self.statements.insert(sql.to_owned(), self.connection.prepare(sql).await?);
            self.last_answer = Some(Instant::now());
        }
        let mut cursor = self.statements[sql].query(arguments.iter().map(argument).collect::<Vec<_>>()).await?;
        // A write's rows come before it commits, so none counts until the cursor has ended well.
        let mut rows = vec![];
        while let Some(row) = cursor.next().await? {
            rows.push(convert(&row)?);
        }
        Ok(rows)
    }
}

impl Drop for Session {
    /// The client would close the stream by itself, but would wait for ever on a connection that hangs.
    fn drop(&mut self) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let (connection, has_stream) = (self.connection.clone(), self.has_stream());
        runtime.spawn(async move {
            if has_stream {
                let _ = tokio::time::timeout(CLOSE_PATIENCE, connection.execute_batch("SELECT 1")).await;
            }
            connection.reset().await;
        });
    }
}

fn argument(value: &Value) -> libsql::Value {
    match value {
        Value::Null => libsql::Value::Null,
        Value::Integer(number) => libsql::Value::Integer(*number),
        Value::Text(text) => libsql::Value::Text(text.clone()),
        Value::Blob(bytes) => libsql::Value::Blob(bytes.clone()),
    }
}

fn convert(row: &libsql::Row) -> libsql::Result<Row> {
    let value = |column: i32| {
        // This fails on a row that is too short, where `get_value` would panic.
        row.column_type(column)?;
        Ok(match row.get_value(column)? {
            libsql::Value::Null => Value::Null,
            libsql::Value::Integer(number) => Value::Integer(number),
            libsql::Value::Real(number) => Value::Text(number.to_string()),
            libsql::Value::Text(text) => Value::Text(text),
            libsql::Value::Blob(bytes) => Value::Blob(bytes),
        })
    };
    (0..row.column_count()).map(value).collect::<libsql::Result<Vec<Value>>>().map(Row::from)
}
