//! What the server's and the client's errors mean.

use std::io::ErrorKind;

use sqlx::Error;
use sqlx::mysql::MySqlDatabaseError;
use wasmcron_connect::tls::MYSQL;

use crate::StoreError;

const PRIVILEGES: &str = "grant the user SELECT, INSERT, UPDATE, DELETE and EXECUTE on the database, \
                          and for the first host CREATE and CREATE ROUTINE";
const TLS: &str = MYSQL.usual();
const PRIMARY: &str = "use the primary, and a user whose transactions are not read-only";

fn number(error: &Error) -> Option<u16> {
    Some(error.as_database_error()?.try_downcast_ref::<MySqlDatabaseError>()?.number())
}

pub fn is_deadlock(error: &Error) -> bool {
    number(error) == Some(1213)
}

/// A table or the procedure is gone.
pub fn is_missing(error: &Error) -> bool {
    matches!(number(error), Some(1146 | 1305))
}

pub fn is_procedure_there_already(error: &Error) -> bool {
    number(error) == Some(1304)
}

/// The user lacks a privilege on the database, a table, a column or a procedure.
pub fn is_denied(error: &Error) -> bool {
    matches!(number(error), Some(1044 | 1142 | 1143 | 1370))
}

/// The server turned down the request's data: a size, a value, a constraint, or a trigger that raised an error.
fn is_rejection(error: &Error) -> bool {
    matches!(number(error), Some(1048 | 1062 | 1118 | 1153 | 1301 | 1366 | 1406 | 1451 | 1452 | 1644 | 3819 | 4025))
}

pub fn read_only() -> StoreError {
    StoreError::Refused(format!("the server is read-only; {PRIMARY}"))
}

/// An upgrade takes more privileges than any other request.
pub fn explain_upgrade(error: Error) -> StoreError {
    match &error {
        Error::Database(reply) if is_denied(&error) => StoreError::Refused(format!(
            "cannot upgrade it: {}; start one host once as a user with SELECT, INSERT, UPDATE, DELETE, EXECUTE, CREATE \
             and CREATE ROUTINE on the database",
            reply.message()
        )),
        _ => explain(error),
    }
}

pub fn explain(error: Error) -> StoreError {
    let (cause, fix) = match &error {
        // The disk or a tablespace is full.
        Error::Database(reply) if matches!(number(&error), Some(1021 | 1114)) => {
            return StoreError::Full(format!("{}; give the server more space, or keep less history", reply.message()));
        }
        Error::Database(reply) => (reply.message().to_owned(), fix(number(&error).unwrap_or_default())),
        // This is how rustls reports a handshake that it refuses.
        Error::Io(cause) if cause.kind() == ErrorKind::InvalidData => return StoreError::Refused(MYSQL.explain(cause)),
        Error::Io(cause) => (format!("the connection failed: {cause}"), None),
        Error::Tls(cause) | Error::Configuration(cause) => return StoreError::Refused(MYSQL.explain(cause)),
        other => (other.to_string(), Some("check that the URL's host and port are those of MySQL or MariaDB")),
    };
    match fix {
        Some(fix) if is_rejection(&error) => StoreError::Rejected(format!("{cause}; {fix}")),
        Some(fix) => StoreError::Refused(format!("{cause}; {fix}")),
        None => StoreError::Unavailable(cause),
    }
}

/// `None` if it may pass by itself.
fn fix(number: u16) -> Option<&'static str> {
    match number {
        1045 | 1130 | 1698 => Some("check the user, the password and ssl-mode in the URL"),
        // The server gives the same answer for a database that is missing and for one that is forbidden.
        1044 | 1049 => Some(
            "check the database's name in the URL, or create it, and grant the user SELECT, INSERT, UPDATE, DELETE, \
             EXECUTE, CREATE and CREATE ROUTINE on it",
        ),
        1142 | 1143 | 1370 => Some(PRIVILEGES),
        3159 => Some(TLS),
        1290 | 1792 | 1836 => Some(PRIMARY),
        1176 => Some("a wasmcron_ table has lost a key; restore that"),
        1146 | 1305 => Some("start a host with `wasmcron run` to set the store up again"),
        1665 => Some("set binlog_format to ROW or MIXED"),
        1153 => Some("raise the server's max_allowed_packet"),
        // The storage engine failed, or memory or connections ran out.
        1030 | 1037 | 1038 | 1040 | 1041 | 1135 | 1203 | 1206 | 1226 | 1461 => None,
        // Locks, rollbacks, and tables that changed meanwhile.
        1020 | 1180 | 1205 | 1213 | 1412 | 1615 | 3101 => None,
        // Shutdowns, kills, timeouts and the network.
        1047 | 1053 | 1152 | 1158..=1161 | 1184 | 1317 | 1927 | 1969 | 3024 | 3169 | 4031 => None,
        _ => Some("see the server's log"),
    }
}
