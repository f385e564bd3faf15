//! `wasmcron why`: what became of a slot.

use wasmcron_model::Time;

use super::{Failure, Globals, output, values};
use crate::control::Control;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron why report
  wasmcron why report 2027-01-04T11:00:00+02:00
  wasmcron why report --key acme
  wasmcron why nightly 2027-01-04 --json")]
pub struct Args {
    /// The job
    job: String,

    /// The slot: an RFC 3339 instant, or a date's midnight in UTC [default: the latest]
    #[arg(value_parser = values::instant_or_date)]
    instant: Option<Time>,

    /// Ask about this key's schedule, and not the job's own
    #[arg(long)]
    key: Option<String>,
}

pub async fn run(globals: &Globals, control: Control, args: Args) -> Result<(), Failure> {
    let answer = control.why(&args.job, args.key.as_deref(), args.instant).await?;
    if globals.json { output::json(&answer) } else { output::line(answer.explanation) }
}
