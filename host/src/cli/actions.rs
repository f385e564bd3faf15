//! `wasmcron actions`: what operators did.

use wasmcron_protocol::stored::Action;

use super::text::or_dash;
use super::{Failure, Globals, output, table};
use crate::control::Control;
use crate::control::words::second;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron actions
  wasmcron actions report --limit 100

Actions are kept for 90 days.")]
pub struct Args {
    /// Only those on this job
    job: Option<String>,

    /// How many to list
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    limit: u32,
}

pub async fn run(globals: &Globals, control: Control, args: Args) -> Result<(), Failure> {
    let actions = control.actions(args.job.as_deref(), None, args.limit).await?;
    if globals.json {
        return output::json(&actions);
    }
    if actions.is_empty() {
        output::note("no operator has acted yet");
        return Ok(());
    }
    let row = |Action { at, action, job, run, detail, origin }| {
        let details = run.as_ref().map(wasmcron_model::RunId::to_string).into_iter().chain::<Option<String>>(detail);
        [
            second(at).to_string(),
            action,
            or_dash(Some(job).filter(|job| !job.is_empty())),
            origin,
            details.collect::<Vec<_>>().join(" "),
        ]
    };
    table::print(["WHEN", "ACTION", "JOB", "FROM", "DETAILS"], actions.into_iter().map(row))
}
