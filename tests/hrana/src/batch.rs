//! Statements that run in turn, until one fails. They are not a transaction.

use std::io;

use libsql_hrana::proto::{CursorEntry, Error, StepBeginEntry, StepEndEntry, StepErrorEntry, Stmt, StmtResult};

use crate::Settings;
use crate::filter::{Class, classify, error};
use crate::sqlite::Database;

/// For a pipeline. A cursor has no limit.
const MAX_RESPONSE_BYTES: usize = 10_000_000;

pub struct Program(Vec<(Stmt, Class)>);

type Emit<'a> = &'a mut dyn FnMut(CursorEntry) -> io::Result<()>;

impl Program {
    /// One bad statement spoils them all.
    pub fn check(statements: Vec<Stmt>) -> Result<Program, Error> {
        let check = |stmt: Stmt| classify(stmt.sql.as_deref().unwrap_or_default()).map(|class| (stmt, class));
        statements.into_iter().map(check).collect::<Result<_, _>>().map(Program)
    }

    pub fn writes(&self) -> bool {
        self.0.iter().any(|(_, class)| *class != Class::Read)
    }

    /// Emits each row as SQLite yields it.
    pub fn stream(&self, database: &Database, settings: &Settings, emit: Emit) -> io::Result<()> {
        for (step, (stmt, class)) in (0..).zip(&self.0) {
            let outcome = match settings.block_writes && *class != Class::Read {
                true => Err(error("BLOCKED", "Operation was blocked")),
                false => run(database, step, stmt, emit)?,
            };
            if let Err(error) = outcome {
                return emit(CursorEntry::StepError(StepErrorEntry { step, error }));
            }
            let affected_row_count = if *class == Class::Change { database.changes() } else { 0 };
            emit(CursorEntry::StepEnd(StepEndEntry { affected_row_count, last_insert_rowid: None }))?;
        }
        Ok(())
    }

    /// The result of the last statement, or the error of the one that failed.
    pub fn collect(&self, database: &Database, settings: &Settings) -> Result<StmtResult, Error> {
        let (mut outcome, mut size) = (Ok(StmtResult::default()), 0);
        let gathered = self.stream(database, settings, &mut |entry| {
            size += serde_json::to_vec(&entry)?.len();
            match entry {
                _ if size > MAX_RESPONSE_BYTES => return Err(io::Error::other("Response is too large")),
                CursorEntry::StepBegin(StepBeginEntry { cols, .. }) => {
                    outcome = Ok(StmtResult { cols, ..Default::default() });
                }
                CursorEntry::Row { row } => outcome.as_mut().unwrap().rows.push(row),
                CursorEntry::StepError(StepErrorEntry { error, .. }) => outcome = Err(error),
                _ => {}
            }
            Ok(())
        });
        gathered.map_err(|cause| error("RESPONSE_TOO_LARGE", cause))?;
        outcome
    }
}

/// The outer error is the connection's, the inner one the statement's.
fn run(database: &Database, step: u32, stmt: &Stmt, emit: Emit) -> io::Result<Result<(), Error>> {
    let mut statement = match database.prepare(stmt.sql.as_deref().unwrap_or_default()) {
        Ok(statement) => statement,
        Err(error) => return Ok(Err(error)),
    };
    emit(CursorEntry::StepBegin(StepBeginEntry { step, cols: statement.columns() }))?;
    if let Err(error) = statement.bind(&stmt.args) {
        return Ok(Err(error));
    }
    loop {
        match statement.next_row() {
            Ok(Some(row)) if stmt.want_rows != Some(false) => emit(CursorEntry::Row { row })?,
            Ok(Some(_)) => {}
            end => return Ok(end.map(drop)),
        }
    }
}
