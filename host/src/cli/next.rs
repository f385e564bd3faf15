//! `wasmcron next`: the coming slots of a schedule.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use wasmcron_model::{Time, duration};
use wasmcron_schedule::{Dialect, Options, Schedule};

use super::{Failure, Globals, output, table, values};
use crate::control::words::span;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron next '0 9 * * mon-fri' --tz Europe/Athens
  wasmcron next '30 2 * * *' --tz Europe/Berlin --after 2027-03-27 --count 3
  wasmcron next '0 0 14 ? * 3#2' --dialect quartz --json
  wasmcron next '@every 90s'")]
pub struct Args {
    /// A cron expression, an RRULE, a macro such as @daily, "@every DURATION", "@delay DURATION" or "@at INSTANT", in quotes
    #[arg(value_name = "EXPR")]
    expression: String,

    /// The IANA zone whose clocks the schedule follows [default: UTC]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,

    /// List the slots strictly after this RFC 3339 instant, or a date's midnight in UTC [default: now]
    #[arg(long, value_name = "INSTANT", value_parser = values::instant_or_date)]
    after: Option<Time>,

    /// How many slots to list
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    count: u32,

    /// How fields are counted and weekdays numbered
    #[arg(long, value_name = "unix|quartz", default_value = "unix")]
    dialect: Dialect,

    /// Shift the slots of @every
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    offset: Option<Duration>,
}

pub fn run(globals: &Globals, args: Args) -> Result<(), Failure> {
    let options =
        Options { timezone: args.tz.as_deref(), dialect: args.dialect, offset: args.offset.unwrap_or_default() };
    let schedule = Schedule::parse(&args.expression, options).map_err(|error| Failure::Usage(error.to_string()))?;
    let after = args.after.unwrap_or_else(values::now);
    let slots = std::iter::successors(schedule.next_after(after), |slot| schedule.next_after(*slot));
    let slots: Vec<Time> = slots.take(args.count as usize).collect();
    if schedule.fixed_delay().is_some() {
        output::note(format_args!(
            "note: these are the slots if runs take no time; each run moves the rest by its length"
        ));
    }
    if globals.json {
        return output::json(&slots);
    }
    if slots.is_empty() {
        output::note(format_args!("{schedule} has no slot after {after}"));
        return Ok(());
    }
    let zone = TimeZoneDatabase::bundled().get(schedule.timezone()).unwrap_or(TimeZone::UTC);
    let row = |slot: &Time| {
        let local = Timestamp::from(*slot).to_zoned_datetime(zone.clone()).strftime("%a %F %T%.f %Z").to_string();
        [slot.to_string(), local, span(slot.since(after))]
    };
    table::print(["SLOT", &format!("LOCAL ({})", schedule.timezone()), "IN"], slots.iter().map(row))
}
