//! What comes out of an attempt.

use std::fmt;
use std::time::Duration;

use wasmcron_model::Outcome;

use crate::text::error_line;

/// How an attempt ended. Its text holds no NUL.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub outcome: Outcome,
    pub result: Option<String>,
    /// The result is not what the handler returned, which held a secret or a NUL. It is fit to show, but not to use.
    pub result_is_altered: bool,
    /// One line. An attempt that succeeded or was aborted has none.
    pub error: Option<String>,
    pub retry: Retry,
    /// It succeeded, and has more to do.
    pub more: bool,
    pub fuel: u64,
    /// Peak memory, in bytes.
    pub memory: u64,
    /// If not, it did nothing, and need not count as an attempt.
    pub has_started: bool,
}

impl Report {
    /// A report with no fuel and no memory, which only a handler uses.
    pub fn new(ended: WorkResult, asked: NextAction) -> Report {
        let (outcome, result, error) = match ended {
            Ok(result) => (Outcome::Succeeded, result, None),
            Err(stop) => (stop.outcome, None, stop.error),
        };
        let work_failed = matches!(
            outcome,
            Outcome::Failed | Outcome::Trapped | Outcome::Timeout | Outcome::OutOfFuel | Outcome::OutOfMemory
        );
        let retry = if work_failed { asked.retry } else { Retry::ByPolicy };
        let more = asked.more && outcome == Outcome::Succeeded;
        Report { outcome, result, result_is_altered: false, error, retry, more, fuel: 0, memory: 0, has_started: true }
    }

    /// The attempt was stopped while it waited to begin. A timeout that is too short for it to begin at all still counts.
    pub(crate) fn unstarted(stop: Stop) -> Report {
        Report { has_started: stop.outcome == Outcome::Timeout, ..stop.into() }
    }
}

impl From<Stop> for Report {
    fn from(stop: Stop) -> Report {
        Report::new(Err(stop), NextAction::default())
    }
}

/// What a handler has asked for, before it is known how its attempt ends.
#[derive(Clone, Copy, Default)]
pub struct NextAction {
    pub retry: Retry,
    pub more: bool,
}

/// What a handler that failed has asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Retry {
    #[default]
    ByPolicy,
    Never,
    After(Duration),
}

/// Any end but success. Returned from a host call, it is a trap that carries its own outcome.
#[derive(Clone, Debug)]
pub struct Stop {
    outcome: Outcome,
    error: Option<String>,
}

impl Stop {
    pub fn new(outcome: Outcome, error: impl AsRef<str>) -> Stop {
        Stop { outcome, error: Some(error_line(error.as_ref())) }
    }

    pub fn failed(error: impl ToString) -> Stop {
        Stop::new(Outcome::Failed, error.to_string())
    }

    pub fn out_of_memory(cause: impl fmt::Display) -> Stop {
        Stop::new(Outcome::OutOfMemory, format!("out of memory: the handler {cause}"))
    }

    pub fn aborted(outcome: Outcome) -> Stop {
        Stop { outcome, error: None }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.error.as_deref().unwrap_or(self.outcome.as_str()))
    }
}

impl std::error::Error for Stop {}

/// The run's result, if it has one, or why the attempt stopped.
pub type WorkResult = Result<Option<String>, Stop>;
