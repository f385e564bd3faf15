//! `wasmcron backfill`: run past slots that never ran.

use wasmcron_model::Time;
use wasmcron_protocol::Backfill;

use super::{Failure, Globals, output, trigger, values};
use crate::control::Control;
use crate::control::words::count;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron backfill report --from 2027-01-01 --to 2027-01-31T23:59:59Z
  wasmcron backfill sync --from 2027-01-04T09:00:00Z --to 2027-01-04T12:00:00Z

Both ends are included, and a bare date means its first instant in UTC.
Slots that have a run are left out, so the same command twice does no harm.")]
pub struct Args {
    /// The job
    job: String,

    /// The start of the range: an RFC 3339 instant, or a date
    #[arg(long, value_name = "INSTANT", value_parser = values::instant_or_date)]
    from: Time,

    /// Its end; it may hold up to 100,000 slots
    #[arg(long, value_name = "INSTANT", value_parser = values::instant_or_date)]
    to: Time,
}

pub async fn run(globals: &Globals, control: Control, args: Args) -> Result<(), Failure> {
    let done = control.backfill(&args.job, args.from, args.to).await?;
    let Backfill { queued, already_ran, excepted, unknown, not_due } = done.slots;
    if queued > 0 {
        trigger::warn_if_stuck(&control, &args.job).await;
    }
    if globals.json {
        return output::json(&done);
    }
    output::line(format_args!("queued {} of {}", count(queued, "slot"), args.job))?;
    let left_out = [
        (already_ran, "with a run already"),
        (excepted, "that the job's calendar excepts"),
        (unknown, "of which history no longer tells"),
        (not_due, "that the hosts have yet to reach"),
    ];
    let mut left_out = left_out.into_iter().filter(|(slots, _)| *slots > 0);
    left_out.try_for_each(|(slots, why)| output::line(format_args!("left out {} {why}", count(slots, "slot"))))
}
