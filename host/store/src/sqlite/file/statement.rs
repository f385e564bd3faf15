//! One statement on one connection, and what its failure means.

use std::time::Duration;

use libsqlite3_sys as ffi;
use sqlx::sqlite::{SqliteConnection, SqliteRow};
use sqlx::{AssertSqlSafe, Row as _, TypeInfo, ValueRef};

use crate::sqlite::row::{Row, Value};
use crate::{Result, StoreError};

/// Tries for as long as the file is busy. The caller's timeout ends that.
pub async fn fetch(connection: &mut SqliteConnection, sql: &str, arguments: &[Value]) -> Result<Vec<Row>> {
    loop {
        let query = arguments.iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, argument| match argument {
            Value::Null => query.bind(None::<i64>),
            Value::Integer(number) => query.bind(number),
            Value::Text(text) => query.bind(text.as_str()),
            Value::Blob(bytes) => query.bind(bytes.as_slice()),
        });
        match query.fetch_all(&mut *connection).await {
            Err(error) if code(&error) == Some(ffi::SQLITE_BUSY) => tokio::time::sleep(Duration::from_millis(1)).await,
            rows => return rows.map_err(explain)?.iter().map(convert).collect(),
        }
    }
}

fn convert(row: &SqliteRow) -> Result<Row> {
    let value = |column: usize| {
        let raw = row.try_get_raw(column)?;
        match raw.type_info().name() {
            _ if raw.is_null() => Ok(Value::Null),
            "INTEGER" => row.try_get_unchecked(column).map(Value::Integer),
            "BLOB" => row.try_get_unchecked(column).map(Value::Blob),
            _ => row.try_get_unchecked(column).map(Value::Text),
        }
    };
    (0..row.len()).map(value).collect::<sqlx::Result<Vec<Value>>>().map(Row::from).map_err(StoreError::corrupt)
}

/// SQLite's primary result code.
fn code(error: &sqlx::Error) -> Option<i32> {
    Some(error.as_database_error()?.code()?.parse::<i32>().ok()? & 0xff)
}

pub fn explain(error: sqlx::Error) -> StoreError {
    use StoreError::{Full, Refused, Rejected, Unavailable};

    let cause = error.as_database_error().map_or_else(|| error.to_string(), |error| error.message().to_owned());
    match code(&error) {
        Some(ffi::SQLITE_NOTADB) => Refused("the file is not a SQLite database; choose another path".to_owned()),
        Some(ffi::SQLITE_READONLY | ffi::SQLITE_CANTOPEN | ffi::SQLITE_PERM) => {
            Refused(format!("{cause}; give this user write access to the file and its directory"))
        }
        Some(ffi::SQLITE_TOOBIG) => Rejected("a batch may hold at most 1 GB; write less at a time".to_owned()),
        Some(ffi::SQLITE_CONSTRAINT) => Rejected(format!("{cause}; check what was added to wasmcron's tables")),
        Some(ffi::SQLITE_FULL) => Full(format!("{cause}; free some space on its disk, or keep less history")),
        Some(ffi::SQLITE_IOERR | ffi::SQLITE_NOMEM) => {
            Unavailable(format!("{cause}; check the disk and its free space"))
        }
        Some(ffi::SQLITE_BUSY | ffi::SQLITE_LOCKED | ffi::SQLITE_PROTOCOL) | None => {
            Unavailable(format!("{cause}; try again"))
        }
        Some(_) => StoreError::corrupt(cause),
    }
}

#[cfg(test)]
mod tests {
    use sqlx::Connection;

    use super::*;

    #[tokio::test]
    async fn a_database_without_room_is_full() {
        let mut connection = SqliteConnection::connect("sqlite::memory:").await.unwrap();
        fetch(&mut connection, "CREATE TABLE t (body); PRAGMA max_page_count = 4", &[]).await.unwrap();
        let error = fetch(&mut connection, "INSERT INTO t VALUES (zeroblob(100000))", &[]).await.err();
        assert!(matches!(error, Some(StoreError::Full(_))), "{error:?}");
    }
}
