//! Which SQL the server takes. In doubt this refuses more than `sqld` does.

use fallible_iterator::FallibleIterator;
use libsql_hrana::proto::{self, Error};
use libsql_sqlite3_parser::ast::{Cmd, Stmt};
use libsql_sqlite3_parser::lexer::sql::Parser;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Also the statements that begin and end a transaction.
    Read,
    /// `INSERT`, `UPDATE` or `DELETE`, with or without a `WITH`. Only these report their changes.
    Change,
    Schema,
}

pub fn error(code: &str, message: impl ToString) -> Error {
    Error { code: code.to_owned(), message: message.to_string() }
}

fn unparsed(cause: String) -> Error {
    error("SQL_PARSE_ERROR", format!("SQL string could not be parsed: {cause}"))
}

fn parse(sql: &str) -> Result<Vec<Cmd>, Error> {
    Box::new(Parser::new(sql.as_bytes())).collect().map_err(|cause| unparsed(cause.to_string()))
}

/// As in `sqld`, the statements of a script run as the parser prints them.
pub fn split(script: &str) -> Result<Vec<proto::Stmt>, Error> {
    Ok(parse(script)?.iter().map(|command| proto::Stmt::new(command.to_string(), false)).collect())
}

/// The text must be exactly one statement.
pub fn classify(sql: &str) -> Result<Class, Error> {
    match parse(sql)?.as_slice() {
        [] => Err(error("SQL_NO_STATEMENT", "SQL string does not contain any statement")),
        [command] => class_of(command).ok_or_else(|| unparsed(format!("unsupported statement: {sql}"))),
        _ => Err(error("SQL_MANY_STATEMENTS", "SQL string contains more than one statement")),
    }
}

/// Among what is left out: `PRAGMA`, `VACUUM`, `ANALYZE`, `ATTACH` and whatever is temporary.
fn class_of(command: &Cmd) -> Option<Class> {
    let Cmd::Stmt(statement) = command else { return None };
    match statement {
        Stmt::Select(_) | Stmt::Begin(..) | Stmt::Commit(_) | Stmt::Rollback { .. } => Some(Class::Read),
        Stmt::Insert { .. } | Stmt::Update { .. } | Stmt::Delete { .. } => Some(Class::Change),
        Stmt::CreateTable { temporary: false, tbl_name: name, .. }
        | Stmt::CreateView { temporary: false, view_name: name, .. }
        | Stmt::CreateTrigger { temporary: false, trigger_name: name, .. }
        | Stmt::AlterTable(name, _)
        | Stmt::CreateIndex { idx_name: name, .. } => name.db_name.is_none().then_some(Class::Schema),
        Stmt::DropTable { .. } | Stmt::DropView { .. } | Stmt::DropTrigger { .. } | Stmt::DropIndex { .. } => {
            Some(Class::Schema)
        }
        _ => None,
    }
}
