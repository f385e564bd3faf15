//! What the server's and the client's errors mean.

use std::io::ErrorKind;

use sqlx::Error;
use wasmcron_connect::tls::POSTGRES;

use crate::StoreError;

const LOGIN: &str = "check the user and the password in the URL";
const DATABASE: &str = "check the database's name in the URL, or create it";
const PRIVILEGES: &str = "grant the user CREATE on its schema, which must exist unless the user may create it, \
                          or SELECT, INSERT, UPDATE and DELETE on the wasmcron_ tables";
const TLS: &str = POSTGRES.usual();
pub const PRIMARY: &str = "use the primary, and a user whose transactions are not read-only";

fn code(error: &Error) -> Option<String> {
    Some(error.as_database_error()?.code()?.into_owned())
}

/// The server undid the request because of another one: a deadlock, or two inserts of one key.
pub fn is_collision(error: &Error) -> bool {
    matches!(code(error).as_deref(), Some("40P01" | "40001" | "23505"))
}

/// The server undid the request because it is a replica, or lets this user only read.
pub fn is_read_only(error: &Error) -> bool {
    code(error).as_deref() == Some("25006")
}

/// The login, the database or TLS is wrong, which does not pass by itself.
pub fn is_refused_login(error: &Error) -> bool {
    match error {
        Error::Io(cause) => cause.kind() == ErrorKind::InvalidData,
        Error::Database(reply) => {
            !is_read_only(error) && fix(&code(error).unwrap_or_default(), reply.message()).is_some()
        }
        _ => true,
    }
}

/// The server undid the request because a table, a column or a function is gone.
pub fn is_missing(error: &Error) -> bool {
    matches!(code(error).as_deref(), Some("42P01" | "42703" | "42883"))
}

/// The server turned down the request's data: a value, a constraint, a size, or a trigger that raised an error.
/// A duplicate key gets here only after several tries, and is then no collision.
fn is_rejection(error: &Error) -> bool {
    let is_about_data = |code: String| ["22", "23", "54", "P0"].iter().any(|class| code.starts_with(class));
    code(error).is_some_and(is_about_data)
}

/// An upgrade takes more rights than any other request.
pub fn explain_upgrade(error: Error) -> StoreError {
    match &error {
        Error::Database(reply) if code(&error).as_deref() == Some("42501") => StoreError::Refused(format!(
            "cannot upgrade it: {}; start one host once as the user that owns the wasmcron_ tables, with CREATE on \
             their schema",
            reply.message()
        )),
        _ => explain(error),
    }
}

pub fn explain(error: Error) -> StoreError {
    let (cause, fix) = match &error {
        Error::Database(reply) if code(&error).as_deref() == Some("53100") => {
            return StoreError::Full(format!("{}; give the server more space, or keep less history", reply.message()));
        }
        Error::Database(reply) if is_rejection(&error) => {
            return StoreError::Rejected(format!("{}; see the server's log", reply.message()));
        }
        Error::Database(reply) => (reply.message().to_owned(), fix(&reply.code().unwrap_or_default(), reply.message())),
        // This is how rustls reports a handshake that it refuses.
        Error::Io(cause) if cause.kind() == ErrorKind::InvalidData => {
            return StoreError::Refused(POSTGRES.explain(cause));
        }
        Error::Io(cause) => (format!("the connection failed: {cause}"), None),
        Error::Tls(cause) | Error::Configuration(cause) => return StoreError::Refused(POSTGRES.explain(cause)),
        other => (other.to_string(), Some("check that the URL's host and port are those of PostgreSQL")),
    };
    match fix {
        Some(fix) => StoreError::Refused(format!("{cause}; {fix}")),
        None => StoreError::Unavailable(cause),
    }
}

/// `None` if it may pass by itself.
fn fix(code: &str, message: &str) -> Option<&'static str> {
    match code {
        "28P01" => Some(LOGIN),
        "28000" => Some("check the user, the password and sslmode in the URL, and the server's pg_hba.conf"),
        "3D000" => Some(DATABASE),
        "42501" => Some(PRIVILEGES),
        "3F000" => Some("give the user a schema that is on its search_path, or name one with ?schema=NAME"),
        "25006" => Some(PRIMARY),
        "42P10" => Some("a wasmcron_ table has lost its primary key; restore that"),
        "42P01" | "42883" => Some("start a host with `wasmcron run` to set the store up again"),
        "08P01" => pooler_fix(message),
        // Connections, rollbacks, resources, locks, shutdowns and timeouts, and the operating system.
        _ if ["08", "40", "53", "55", "57", "58"].iter().any(|class| code.starts_with(class)) => None,
        _ => Some("see the server's log"),
    }
}

/// PgBouncer has one code for all its errors.
fn pooler_fix(message: &str) -> Option<&'static str> {
    let fixes = [
        ("authentication failed", LOGIN),
        ("no such user", LOGIN),
        ("login rejected", LOGIN),
        ("no such database", DATABASE),
        ("SSL required", TLS),
        ("unsupported startup parameter", "take `options` out of the URL and unset PGOPTIONS"),
        ("statement pooling", "set PgBouncer's pool_mode to transaction"),
    ];
    fixes.into_iter().find(|(sign, _)| message.contains(sign)).map(|(_, fix)| fix)
}
