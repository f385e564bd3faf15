//! SQLite's C interface, in Hrana's types.
#![expect(unsafe_code, reason = "sqlx can neither set SQLite's limits nor hand over a row before its commit")]

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::null_mut;

use libsql_hrana::proto::{Col, Error, Row, Value};
use libsqlite3_sys as ffi;

use crate::Settings;
use crate::filter::error;

/// Open until it is dropped.
pub struct Database(*mut ffi::sqlite3);

// SAFETY: SQLite lets a connection move between threads.
unsafe impl Send for Database {}

impl Database {
    pub fn open(settings: &Settings) -> Database {
        let (path, mut handle) = (CString::new(settings.database.to_str().unwrap()).unwrap(), null_mut());
        // SAFETY: the path is a C string, and the handle is used only once it is open.
        unsafe {
            assert_eq!(ffi::sqlite3_open(path.as_ptr(), &mut handle), ffi::SQLITE_OK);
            ffi::sqlite3_limit(handle, ffi::SQLITE_LIMIT_LENGTH, settings.max_row_size);
            ffi::sqlite3_busy_timeout(handle, 30_000);
        }
        let database = Database(handle);
        database.execute("PRAGMA journal_mode = WAL").unwrap();
        database.execute(&format!("PRAGMA synchronous = {}", settings.synchronous)).unwrap();
        database.execute(&format!("PRAGMA max_page_count = {}", settings.max_pages)).unwrap();
        database
    }

    pub fn execute(&self, sql: &str) -> Result<(), Error> {
        let mut statement = self.prepare(sql)?;
        while statement.next_row()?.is_some() {}
        Ok(())
    }

    pub fn prepare(&self, sql: &str) -> Result<Statement<'_>, Error> {
        let mut handle = null_mut();
        // SAFETY: the connection is open, and the length is that of the text.
        let code = unsafe {
            ffi::sqlite3_prepare_v2(self.0, sql.as_ptr().cast(), sql.len() as c_int, &mut handle, null_mut())
        };
        match code {
            ffi::SQLITE_OK if handle.is_null() => Err(error("SQL_NO_STATEMENT", "there is no statement")),
            ffi::SQLITE_OK => Ok(Statement { database: self, handle }),
            _ => Err(self.last_error()),
        }
    }

    /// Not counting what triggers did.
    pub fn changes(&self) -> u64 {
        // SAFETY: the connection is open.
        unsafe { ffi::sqlite3_changes(self.0) as u64 }
    }

    fn last_error(&self) -> Error {
        // SAFETY: the connection is open, and the message is copied before its next use.
        let message = unsafe { copy(ffi::sqlite3_errmsg(self.0)) };
        error("SQLITE_UNKNOWN", format!("SQLite error: {}", message.unwrap_or_default()))
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // SAFETY: statements borrow the connection, so none is left.
        unsafe { ffi::sqlite3_close(self.0) };
    }
}

/// Prepared until it is dropped.
pub struct Statement<'a> {
    database: &'a Database,
    handle: *mut ffi::sqlite3_stmt,
}

impl Statement<'_> {
    pub fn columns(&self) -> Vec<Col> {
        // SAFETY: the statement is prepared, and each index is that of a column.
        unsafe {
            let column = |at| Col { name: copy(ffi::sqlite3_column_name(self.handle, at)), decltype: None };
            (0..ffi::sqlite3_column_count(self.handle)).map(column).collect()
        }
    }

    fn parameters(&self) -> usize {
        // SAFETY: the statement is prepared.
        unsafe { ffi::sqlite3_bind_parameter_count(self.handle) as usize }
    }

    /// Takes neither more nor fewer arguments than there are parameters.
    pub fn bind(&mut self, arguments: &[Value]) -> Result<(), Error> {
        let invalid = |cause| error("ARGS_INVALID", format!("Arguments do not match SQL parameters: {cause}"));
        if arguments.len() != self.parameters() {
            return Err(invalid(format!("expected {}, found {}", self.parameters(), arguments.len())));
        }
        for (at, argument) in (1..).zip(arguments) {
            let (handle, copied) = (self.handle, ffi::SQLITE_TRANSIENT());
            // SAFETY: the statement is prepared, each length is that of its bytes, and SQLite copies them.
            let code = unsafe {
                match argument {
                    Value::None | Value::Null => ffi::sqlite3_bind_null(handle, at),
                    Value::Integer { value } => ffi::sqlite3_bind_int64(handle, at, *value),
                    Value::Float { value } => ffi::sqlite3_bind_double(handle, at, *value),
                    Value::Text { value } => {
                        ffi::sqlite3_bind_text(handle, at, value.as_ptr().cast(), value.len() as c_int, copied)
                    }
                    Value::Blob { value } => {
                        ffi::sqlite3_bind_blob(handle, at, value.as_ptr().cast(), value.len() as c_int, copied)
                    }
                }
            };
            if code != ffi::SQLITE_OK {
                return Err(invalid(self.database.last_error().message));
            }
        }
        Ok(())
    }

    pub fn next_row(&mut self) -> Result<Option<Row>, Error> {
        // SAFETY: the statement is prepared.
        let (code, columns) = unsafe { (ffi::sqlite3_step(self.handle), ffi::sqlite3_data_count(self.handle)) };
        match code {
            ffi::SQLITE_ROW => Ok(Some(Row { values: (0..columns).map(|at| self.value(at)).collect() })),
            ffi::SQLITE_DONE => Ok(None),
            _ => Err(self.database.last_error()),
        }
    }

    fn value(&self, at: c_int) -> Value {
        // SAFETY: the statement is on a row with this column, and the bytes are copied before the next step.
        unsafe {
            let bytes = || match ffi::sqlite3_column_blob(self.handle, at) {
                start if start.is_null() => &[],
                start => std::slice::from_raw_parts(start.cast(), ffi::sqlite3_column_bytes(self.handle, at) as usize),
            };
            match ffi::sqlite3_column_type(self.handle, at) {
                ffi::SQLITE_INTEGER => Value::Integer { value: ffi::sqlite3_column_int64(self.handle, at) },
                ffi::SQLITE_FLOAT => Value::Float { value: ffi::sqlite3_column_double(self.handle, at) },
                ffi::SQLITE_TEXT => Value::Text { value: str::from_utf8(bytes()).expect("text is UTF-8").into() },
                ffi::SQLITE_BLOB => Value::Blob { value: bytes().to_vec().into() },
                _ => Value::Null,
            }
        }
    }
}

impl Drop for Statement<'_> {
    fn drop(&mut self) {
        // SAFETY: the statement is prepared, and this is its last use.
        unsafe { ffi::sqlite3_finalize(self.handle) };
    }
}

/// # Safety
/// `text` is null or a C string.
unsafe fn copy(text: *const c_char) -> Option<String> {
    // SAFETY: as the caller promised.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}
