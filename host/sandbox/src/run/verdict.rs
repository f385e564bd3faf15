//! Names the way an attempt ended, and what to do about it.

use rustix::io::Errno;
use wasmcron_attempt::{CrashMessage, Level, Limits, Log, Stop, WorkResult};
use wasmcron_model::{Outcome, Size};
use wasmtime::component::ResourceTableError;
use wasmtime::{Error, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::bounds;

/// The handler's `run` returned.
pub fn of_answer(answer: Result<&String, &String>, log: &Log) -> WorkResult {
    let result = answer.map_err(|error| match log.masked(error).trim() {
        "" => Stop::new(Outcome::Failed, "the handler failed and gave no reason"),
        error => Stop::new(Outcome::Failed, error),
    })?;
    let result = log.masked(result).replace('\0', "\u{fffd}");
    if result.len() > bounds::RESULT_BYTES {
        let (size, limit) = (result.len(), Size::of(bounds::RESULT_BYTES));
        let error = format!("the result of {size} bytes is too large; the limit is {limit}, so return a summary");
        return Err(Stop::new(Outcome::Failed, error));
    }
    Ok(Some(result).filter(|result| !result.is_empty()))
}

/// The handler exited, trapped or was stopped inside a host call.
pub fn of_error(error: &Error, said: &CrashMessage, log: &Log, limits: &Limits, max_resources: usize) -> WorkResult {
    if let Some(stop) = error.downcast_ref::<Stop>() {
        return Err(stop.clone());
    }
    if let Some(I32Exit(status)) = error.downcast_ref() {
        return of_exit(*status, said);
    }
    if let Some(backtrace) = error.downcast_ref::<WasmBacktrace>() {
        log.message(Level::Error, &backtrace.to_string());
    }
    if let Some(Trap::OutOfFuel) = error.downcast_ref() {
        let error = format!("out of fuel after {} units; raise `limits.fuel` in the job file", limits.fuel);
        return Err(Stop::new(Outcome::OutOfFuel, error));
    }
    if let Some(&Errno::NOMEM) = error.downcast_ref() {
        let error =
            "out of memory: this machine has no room for another attempt; lower the host's --memory or --concurrency";
        return Err(Stop::new(Outcome::OutOfMemory, error));
    }
    Err(Stop::new(Outcome::Trapped, log.masked(&explain_trap(error, said, max_resources))))
}

/// WASI reduces most exit statuses to 0 and 1, so the number is not worth reporting.
fn of_exit(status: i32, said: &CrashMessage) -> WorkResult {
    match (status, said.panic(), said.last_line()) {
        (0, _, _) => Ok(None),
        (_, Some(panic), _) => Err(Stop::new(Outcome::Trapped, panic)),
        (_, None, Some(line)) => Err(Stop::new(Outcome::Failed, format!("exited with a failure status: {line}"))),
        (_, None, None) => Err(Stop::new(Outcome::Failed, "exited with a failure status")),
    }
}

fn explain_trap(error: &Error, said: &CrashMessage, max_resources: usize) -> String {
    let cause = error.root_cause().to_string();
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(Trap::UnreachableCodeReached), _) => match (said.panic(), said.last_line()) {
            (Some(panic), _) => panic.to_owned(),
            (None, Some(line)) => format!("the handler aborted: {line}"),
            (None, None) => "the handler aborted: it reached an `unreachable` instruction".to_owned(),
        },
        (Some(Trap::StackOverflow), _) => "stack overflow: the handler recurses too deeply".to_owned(),
        // Compilers keep a second stack in linear memory, which overflows past address 0.
        (Some(Trap::MemoryOutOfBounds), _) => "memory access out of bounds: a stack overflow or a bad pointer".into(),
        (_, Some(ResourceTableError::Full)) => {
            format!(
                "more than {max_resources} files, streams and timers are open; close those that are no longer needed"
            )
        }
        // wasmtime does not export this error's type.
        _ if cause.starts_with("too much data is being copied") => {
            format!("a result or the arguments of a host call are larger than {}", Size::of(bounds::CALL_BYTES))
        }
        _ => cause,
    }
}
