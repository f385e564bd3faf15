//! Keeps a connection to its own file, and to its attempt's lifetime.

use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{Connection, OpenFlags};

use crate::Gate;
use crate::bounds::{ROW_BYTES, WAIT};

const OPERATIONS_PER_CHECK: i32 = 1000;
const NAP: Duration = Duration::from_millis(5);

/// The pragmas that may be given a value. Others name directories, or set limits for the whole process.
const PRAGMAS: &str = "application_id auto_vacuum defer_foreign_keys foreign_key_check foreign_key_list \
    incremental_vacuum index_info index_list index_xinfo integrity_check journal_mode optimize quick_check table_info \
    table_list table_xinfo user_version wal_checkpoint";

pub fn open(path: &Path, may_go_on: Gate) -> rusqlite::Result<Connection> {
    // If the file cannot be created, opening it fails too, and says so.
    let _ = wasmcron_connect::file::create_private(path);
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, true)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, ROW_BYTES as i32)?;
    connection.authorizer(Some(authorize))?;

    let (running, committing) = (may_go_on.clone(), may_go_on.clone());
    connection.progress_handler(OPERATIONS_PER_CHECK, Some(move || !running()))?;
    connection.commit_hook(Some(move || !committing()))?;
    connection.busy_handler(Some(move |naps: i32| {
        sleep(NAP);
        NAP * naps.unsigned_abs() < WAIT && may_go_on()
    }))?;
    Ok(connection)
}

fn authorize(context: AuthContext) -> Authorization {
    let is_allowed = match context.action {
        // VACUUM attaches a file with no name, and VACUUM INTO its target. A computed name comes as `Unknown`.
        AuthAction::Attach { filename } => filename.is_empty(),
        AuthAction::Unknown { .. } => false,
        AuthAction::Pragma { pragma_name, pragma_value: Some(_) } => {
            PRAGMAS.split(' ').any(|name| name.eq_ignore_ascii_case(pragma_name))
        }
        AuthAction::Function { function_name } => !["load_extension", "fts3_tokenizer"].contains(&function_name),
        _ => true,
    };
    if is_allowed { Authorization::Allow } else { Authorization::Deny }
}
