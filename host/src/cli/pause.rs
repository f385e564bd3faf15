//! `wasmcron pause` and `wasmcron resume`.

use super::{Failure, Globals, output};
use crate::control::Control;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron pause report
  wasmcron resume report

While a job is paused its slots are recorded as skipped; `wasmcron backfill` can run them later.
Runs that are open or in line go on, slots that were missed before the pause follow `missed`, and
`wasmcron trigger` still works.")]
pub struct Args {
    /// The job
    job: String,
}

pub async fn run(globals: &Globals, control: Control, args: Args, pause: bool) -> Result<(), Failure> {
    let done = control.set_paused(&args.job, pause).await?;
    if globals.json {
        return output::json(&done);
    }
    let news = match (done.paused, done.changed) {
        (true, true) => "is paused",
        (true, false) => "was paused already",
        (false, true) => "is resumed",
        (false, false) => "was not paused",
    };
    output::line(format_args!("{} {news}", done.job))
}
