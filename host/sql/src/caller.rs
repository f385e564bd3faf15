//! The attempt on whose behalf statements run.

use std::collections::BTreeMap;
use std::time::Duration;

use wasmcron_net::Gate;
use wasmcron_trace::AttemptSpan;

pub struct Caller {
    pub job: String,
    pub run: String,
    /// The attempt's number within the run.
    pub attempt: u32,
    /// How long the markers of this run's steps are kept, if that is longer than the least.
    pub keep_steps: Duration,
    /// No statement is sent once the gate says no.
    pub gate: Gate,
    pub trace: Option<Trace>,
}

/// What the spans of statements need.
pub struct Trace {
    pub span: AttemptSpan,
    /// The name that the job file gives to each URL, which is itself a secret.
    pub names: BTreeMap<String, String>,
}

impl Caller {
    /// A comment to start a statement with. Those of one run sort by attempt.
    pub(crate) fn label(&self) -> String {
        format!("{}{:010} */ ", self.start_of_label(), self.attempt)
    }

    pub(crate) fn start_of_label(&self) -> String {
        let run = self.run.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        format!("/* wasmcron run {run} attempt ")
    }
}
