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
}

pub async fn run(globals: &Globals, control: Control, args: Args) -> Result<(), Failure> {
    let run = control.retry(&args.run).await?;
    trigger::warn_if_stuck(&control, &run.job).await;
    if globals.json {
        return output::json(&run);
    }
    output::line(format_args!("run {} of {} is in line again", run.id, run.job))
}
