//! `wasmcron retry`: open a failed or cancelled run again.

use super::{Failure, Globals, output, trigger};
use crate::control::Control;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron runs report --status failed
  wasmcron retry abc23e67282abddc9e52

The run keeps its id, slot, input and checkpoint. Its retries and takeovers are counted afresh.")]
pub struct Args {
    /// The run's id
    run: String,

    /// Retry every shard of the run's slot that failed or was cancelled. With --json, it prints an array
    #[arg(long)]
    all_shards: bool,
}

pub async fn run(globals: &Globals, control: Control, args: Args) -> Result<(), Failure> {
    let runs =
        if args.all_shards { control.retry_shards(&args.run).await? } else { vec![control.retry(&args.run).await?] };
    let Some(first) = runs.first() else { return Ok(()) };
    trigger::warn_if_stuck(&control, &first.job).await;
    if globals.json {
        let views = control.with_inputs(runs).await?;
        return if args.all_shards { output::json(&views) } else { output::json(&views[0]) };
    }
    runs.iter().try_for_each(|run| output::line(format_args!("run {} of {} is in line again", run.id, run.job)))
}
