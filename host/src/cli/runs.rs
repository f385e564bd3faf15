//! `wasmcron runs`: history, newest first.

use wasmcron_model::{Origin, Run, Status};

use super::text::or_dash;
use super::{Failure, Globals, output, table};
use crate::control::Control;
use crate::control::words::{note, second, span};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron runs
  wasmcron runs report --limit 100
  wasmcron runs --status failed --json

`wasmcron logs RUN` shows a run's attempts in full.")]
pub struct Args {
    /// Only this job's runs
    job: Option<String>,

    /// How many to list
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    limit: u32,

    /// Only runs that are waiting, running, succeeded, failed, skipped or cancelled
    #[arg(long)]
    status: Option<Status>,
}

pub async fn run(globals: &Globals, control: Control, args: Args) -> Result<(), Failure> {
    let runs = control.runs(args.job.as_deref(), args.status, args.limit as usize).await?;
    if globals.json {
        return output::json(&control.with_inputs(runs).await?);
    }
    if runs.is_empty() {
        output::note(args.status.map_or_else(|| "no runs yet".to_owned(), |status| format!("no {status} runs")));
        return Ok(());
    }
    table::print(["RUN", "JOB", "SLOT", "STATUS", "HOST", "TOOK", "NOTE"], runs.iter().map(row))
}

fn row(run: &Run) -> [String; 7] {
    let last = run.attempts.last();
    [
        run.id.to_string(),
        run.job.to_string(),
        if run.origin == Origin::Trigger { second(run.slot) } else { run.slot }.to_string(),
        run.status.to_string(),
        or_dash(last.map(|attempt| &attempt.host)),
        or_dash(last.and_then(|attempt| Some(span(attempt.ended?.since(attempt.started))))),
        table::clip(&note(run), 72),
    ]
}
