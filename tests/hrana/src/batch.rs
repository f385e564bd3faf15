//! A batch: statements that each run if their condition holds. It is not a transaction.

use std::io;

use libsql_hrana::proto::{
    Batch, BatchCond, BatchResult, BatchStep, CursorEntry, Error, StepBeginEntry, StepEndEntry, StepErrorEntry,
    StmtResult,
};

use crate::Settings;
use crate::filter::{Class, classify, error};
use crate::sqlite::Database;

/// For a pipeline. A cursor has no limit.
const MAX_RESPONSE_BYTES: usize = 10_000_000;

pub struct Program(Vec<(BatchStep, Class)>);

type Emit<'a> = &'a mut dyn FnMut(CursorEntry) -> io::Result<()>;

impl Program {
    /// One bad statement spoils the whole batch.
    pub fn check(batch: Batch) -> Result<Program, Error> {
        let check = |step: BatchStep| classify(step.stmt.sql.as_deref().unwrap_or_default()).map(|class| (step, class));
        batch.steps.into_iter().map(check).collect::<Result<_, _>>().map(Program)
    }

    pub fn writes(&self) -> bool {
        self.0.iter().any(|(_, class)| *class != Class::Read)
    }

    /// Emits each row as SQLite yields it, so those of a `RETURNING` go out before the commit.
    pub fn stream(&self, database: &Database, settings: &Settings, emit: Emit) -> io::Result<()> {
        let mut outcomes = vec![];
        for (number, (step, class)) in (0..).zip(&self.0) {
            if !step.condition.as_ref().is_none_or(|condition| holds(condition, &outcomes, database)) {
                outcomes.push(None);
                continue;
            }
            let outcome = match settings.block_writes && *class != Class::Read {
                true => Err(error("BLOCKED", "Operation was blocked")),
                false => run(database, number, step, emit)?,
            };
            outcomes.push(Some(outcome.is_ok()));
            let affected_row_count = if *class == Class::Change { database.changes() } else { 0 };
            emit(match outcome {
                Ok(()) => CursorEntry::StepEnd(StepEndEntry { affected_row_count, last_insert_rowid: None }),
                Err(error) => CursorEntry::StepError(StepErrorEntry { step: number, error }),
            })?;
        }
        Ok(())
    }

    pub fn collect(&self, database: &Database, settings: &Settings) -> Result<BatchResult, Error> {
        let (mut step_results, mut step_errors) = (vec![None; self.0.len()], vec![None; self.0.len()]);
        let (mut current, mut result, mut size) = (0, StmtResult::default(), 0);
        let gathered = self.stream(database, settings, &mut |entry| {
            size += serde_json::to_vec(&entry)?.len();
            match entry {
                _ if size > MAX_RESPONSE_BYTES => return Err(io::Error::other("Response is too large")),
                CursorEntry::StepBegin(StepBeginEntry { step, cols }) => {
                    (current, result) = (step as usize, StmtResult { cols, ..Default::default() });
                }
                CursorEntry::Row { row } => result.rows.push(row),
                CursorEntry::StepEnd(StepEndEntry { affected_row_count, .. }) => {
                    step_results[current] = Some(StmtResult { affected_row_count, ..std::mem::take(&mut result) });
                }
                CursorEntry::StepError(StepErrorEntry { step, error }) => step_errors[step as usize] = Some(error),
                _ => {}
            }
            Ok(())
        });
        gathered.map_err(|cause| error("RESPONSE_TOO_LARGE", cause))?;
        Ok(BatchResult { step_results, step_errors, replication_index: None })
    }
}

/// The outer error is the connection's, the inner one the statement's.
fn run(database: &Database, number: u32, step: &BatchStep, emit: Emit) -> io::Result<Result<(), Error>> {
    let mut statement = match database.prepare(step.stmt.sql.as_deref().unwrap_or_default()) {
        Ok(statement) => statement,
        Err(error) => return Ok(Err(error)),
    };
    emit(CursorEntry::StepBegin(StepBeginEntry { step: number, cols: statement.columns() }))?;
    if let Err(error) = statement.bind(&step.stmt.args) {
        return Ok(Err(error));
    }
    loop {
        match statement.next_row() {
            Ok(Some(row)) if step.stmt.want_rows != Some(false) => emit(CursorEntry::Row { row })?,
            Ok(Some(_)) => {}
            end => return Ok(end.map(drop)),
        }
    }
}

/// An outcome is `None` for a step that was skipped.
fn holds(condition: &BatchCond, outcomes: &[Option<bool>], database: &Database) -> bool {
    let holds = |condition: &BatchCond| holds(condition, outcomes, database);
    match condition {
        BatchCond::Ok { step } => outcomes.get(*step as usize) == Some(&Some(true)),
        BatchCond::Error { step } => outcomes.get(*step as usize) == Some(&Some(false)),
        BatchCond::Not { cond } => !holds(cond),
        BatchCond::And(list) => list.conds.iter().all(holds),
        BatchCond::Or(list) => list.conds.iter().any(holds),
        BatchCond::IsAutocommit {} => database.is_autocommit(),
        BatchCond::None => false,
    }
}
