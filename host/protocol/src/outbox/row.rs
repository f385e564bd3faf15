//! What a row asks for.

use std::time::Duration;

use wasmcron_model::{Time, TraceParent};

use crate::client::{Caller, NewRun, ScheduleChange, When, check_key};

/// The columns that an application fills in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row {
    pub job: String,
    pub operation: Option<String>,
    pub input: Option<String>,
    pub run_at: Option<Time>,
    pub job_key: Option<String>,
    pub run_group: Option<String>,
    pub schedule: Option<String>,
    pub timezone: Option<String>,
    pub trace: Option<TraceParent>,
}

pub(super) enum Request {
    Run(NewRun),
    Cancel(String),
    Schedule { change: ScheduleChange, must_exist: bool },
}

impl Row {
    /// The error is a sentence for the row's `error` column.
    pub(super) fn into_request(self) -> Result<(String, Request), String> {
        let operation =
            self.operation.as_deref().unwrap_or(if self.schedule.is_some() { "schedule" } else { "enqueue" });
        let takes: &[&str] = match operation {
            "enqueue" | "replace" => &["input", "run_at", "run_group"],
            "schedule" => &["input", "schedule", "timezone"],
            "cancel" | "pause" | "resume" | "unschedule" => &[],
            other => {
                let other: String = other.chars().take(32).collect();
                return Err(format!(
                    "there is no operation {other:?}; use enqueue, replace, cancel, schedule, pause, resume or unschedule"
                ));
            }
        };
        let columns = [
            ("input", self.input.is_some()),
            ("run_at", self.run_at.is_some()),
            ("run_group", self.run_group.is_some()),
            ("schedule", self.schedule.is_some()),
            ("timezone", self.timezone.is_some()),
        ];
        if let Some((column, _)) = columns.iter().find(|(column, is_set)| *is_set && !takes.contains(column)) {
            return Err(format!("the operation {operation} takes no {column}; leave that column NULL"));
        }

        let needed = |column| format!("the operation {operation} needs the column {column}");
        let key = self.job_key.as_deref().ok_or_else(|| needed("job_key"));
        let request = match operation {
            "cancel" => key.and_then(|key| check_key(key).map(|()| Request::Cancel(key.to_owned())))?,
            "pause" => Request::Schedule { change: ScheduleChange::pause(key?)?, must_exist: true },
            "resume" => Request::Schedule { change: ScheduleChange::resume(key?)?, must_exist: true },
            "unschedule" => Request::Schedule { change: ScheduleChange::delete(key?)?, must_exist: false },
            "schedule" => {
                let expression = self.schedule.as_deref().ok_or_else(|| needed("schedule"))?;
                let change = ScheduleChange::set(key?, expression, self.timezone.as_deref(), self.input)?;
                Request::Schedule { change, must_exist: false }
            }
            _ => {
                let replace = operation == "replace" && key.map(|_| true)?;
                let when = self.run_at.map_or(When::In(Duration::ZERO), When::At);
                let (input, key, group, trace) = (self.input, self.job_key, self.run_group, self.trace);
                let run = NewRun { when, input, key, replace, group, trace, ..NewRun::new(Caller::Application) };
                run.check().map(|()| Request::Run(run))?
            }
        };
        Ok((self.job, request))
    }
}

impl Request {
    pub fn key(&self) -> Option<&str> {
        match self {
            Request::Run(run) => run.key.as_deref(),
            Request::Cancel(key) => Some(key),
            Request::Schedule { change, .. } => Some(change.key()),
        }
    }

    /// Whether this request alone comes to the same as `earlier`, for the same key, directly followed by this one.
    pub fn stands_for(&self, earlier: &Request) -> bool {
        match (self, earlier) {
            (Request::Run(run), Request::Run(earlier)) => (run.replace && earlier.replace) || run == earlier,
            (Request::Cancel(_), Request::Cancel(_)) => true,
            (Request::Schedule { change, .. }, Request::Schedule { change: earlier, .. }) => {
                change.is_set() && earlier.is_set()
            }
            _ => false,
        }
    }
}
