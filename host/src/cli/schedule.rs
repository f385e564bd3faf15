//! `wasmcron schedule`: the schedules that a job has for its keys.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::path::{Path, PathBuf};

use clap::Subcommand;
use serde::Serialize;
use wasmcron_protocol::client::{MAX_SCHEDULE_CHANGES, ScheduleChange};
use wasmcron_protocol::stored::EditOutcome;

use super::confirm::confirm;
use super::text::or_dash;
use super::trigger::warn_if_stuck;
use super::{Failure, Globals, output, table, values};
use crate::control::words::{count, second};
use crate::control::{Control, NewSchedule, ScheduleView};

/// Room for the largest input with every character escaped.
const MAX_LINE_BYTES: usize = 128 << 10;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron schedule set report acme '0 9 * * MON' --tz Europe/Athens --input '{\"plan\": \"pro\"}'
  wasmcron schedule list report --prefix ac
  wasmcron schedule pause report acme
  wasmcron schedule load report customers.jsonl

`wasmcron why JOB --key KEY` explains a key's slots.")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Give a key a schedule, or replace the one that it has
    Set {
        #[command(flatten)]
        which: Which,
        /// A cron expression, or one such as "@every 15m"
        expression: String,
        /// The IANA time zone [default: UTC]
        #[arg(long, value_name = "ZONE", alias = "timezone")]
        tz: Option<String>,
        #[command(flatten)]
        input: values::Input,
    },
    /// Set many schedules from a file
    Load {
        /// The job
        job: String,
        /// A JSON object on each line, with key, schedule, timezone and input; - is standard input
        file: PathBuf,
    },
    /// Show a key's schedule
    Get(Which),
    /// List a job's schedules by key
    List {
        /// The job
        job: String,
        /// Only keys that start with this
        #[arg(long, value_name = "TEXT")]
        prefix: Option<String>,
        /// Begin after this key
        #[arg(long, value_name = "KEY")]
        after: Option<String>,
        /// How many to list
        #[arg(long, value_name = "N", default_value_t = 1_000, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
        limit: u32,
    },
    /// Skip a key's slots until it is resumed
    Pause(Which),
    /// Let a key's schedule run again, from its next slot on
    Resume(Which),
    /// Remove a key's schedule, and keep its history
    Delete {
        #[command(flatten)]
        which: Which,
        /// Do not ask on a terminal
        #[arg(long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
struct Which {
    /// The job
    job: String,
    /// The schedule's key, such as a customer's id
    key: String,
}

#[derive(Default, Serialize)]
struct Loaded {
    created: u64,
    changed: u64,
    unchanged: u64,
}

pub async fn run(globals: &Globals, control: Control, Args { command }: Args) -> Result<(), Failure> {
    let control = &control;
    match command {
        Command::Set { which, expression, tz, input } => {
            let set = ScheduleChange::set(&which.key, &expression, tz.as_deref(), input.read()?);
            change(globals, control, &which.job, set, "set").await?;
            // The schedule is stored by now, so a failure to look is none of the command's.
            if let Ok(view) = control.schedule(&which.job, &which.key).await {
                output::note(outlook(&view));
            }
            warn_if_stuck(control, &which.job).await;
            Ok(())
        }
        Command::Pause(Which { job, key }) => {
            change(globals, control, &job, ScheduleChange::pause(&key), "paused").await
        }
        Command::Resume(Which { job, key }) => {
            change(globals, control, &job, ScheduleChange::resume(&key), "resumed").await
        }
        Command::Delete { which: Which { job, key }, yes } => {
            if !yes && io::stdin().is_terminal() && io::stderr().is_terminal() {
                confirm(&format!("this deletes the schedule {key:?} of {job}"))?;
            }
            change(globals, control, &job, ScheduleChange::delete(&key), "deleted").await
        }
        Command::Load { job, file } => load(globals, control, &job, &file).await,
        Command::Get(Which { job, key }) => {
            let view = control.schedule(&job, &key).await?;
            if globals.json { output::json(&view) } else { print(&[view], usize::MAX) }
        }
        Command::List { job, prefix, after, limit } => {
            let (prefix, limit) = (prefix.unwrap_or_default(), limit as usize);
            let mut views = control.schedules(&job, &prefix, after.as_deref(), limit + 1).await?;
            if views.len() > limit {
                views.truncate(limit);
                output::note(format_args!("there are more; go on with --after {:?}", views[limit - 1].key));
            }
            match (globals.json, views.is_empty()) {
                (true, _) => output::json(&views),
                (false, false) => print(&views, 32),
                (false, true) => {
                    output::note("no schedules; `wasmcron schedule set` makes one");
                    Ok(())
                }
            }
        }
    }
}

async fn change(
    globals: &Globals,
    control: &Control,
    job: &str,
    change: Result<ScheduleChange, String>,
    state: &str,
) -> Result<(), Failure> {
    let done = control.change_schedule(job, change.map_err(Failure::Usage)?).await?;
    match (globals.json, done.outcome) {
        (true, _) => output::json(&done),
        (false, EditOutcome::Unchanged) => {
            output::line(format_args!("the schedule {:?} of {job} was that way already", done.key))
        }
        (false, _) => output::line(format_args!("the schedule {:?} of {job} is {state}", done.key)),
    }
}

fn outlook(view: &ScheduleView) -> String {
    match (view.next, view.paused) {
        (_, true) => "it stays paused until `wasmcron schedule resume`".to_owned(),
        (Some(next), false) => format!("its next slot is {next}"),
        (None, false) if !view.hosted => "warning: no live host can run the job".to_owned(),
        (None, false) => "warning: it has no slot left".to_owned(),
    }
}

fn print(views: &[ScheduleView], width: usize) -> Result<(), Failure> {
    let row = |view: &ScheduleView| {
        let state = match () {
            () if view.paused => "paused",
            () if !view.hosted => "no-host",
            () if view.failing => "failing",
            () if view.running > 0 => "running",
            () if view.waiting > 0 => "waiting",
            () if view.next.is_none() => "finished",
            () => "idle",
        };
        [
            view.key.clone(),
            table::clip(&view.schedule, width),
            view.timezone.clone(),
            or_dash(view.next_start.map(second)),
            state.to_owned(),
            or_dash(view.latest.as_ref().map(|latest| latest.status)),
            or_dash(view.input.as_deref().map(|input| table::clip(input, width))),
        ]
    };
    table::print(["KEY", "SCHEDULE", "ZONE", "NEXT", "STATE", "LATEST", "INPUT"], views.iter().map(row))
}

/// The file may be of any length, so it is stored as it is read, up to the first line that is wrong.
async fn load(globals: &Globals, control: &Control, job: &str, path: &Path) -> Result<(), Failure> {
    let unreadable = |error| format!("cannot read this file: {error}");
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => {
            Box::new(File::open(path).map_err(|it| Failure::Usage(format!("{}: {}", path.display(), unreadable(it))))?)
        }
    };
    control.require_job(job).await?;
    let (mut source, mut batch, mut loaded) = (BufReader::new(source), Vec::new(), Loaded::default());
    for number in 1.. {
        let mut line = String::new();
        let read = source.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_line(&mut line).map_err(unreadable);
        let text = line.trim_start_matches('\u{feff}').trim();
        let fault = match read {
            Ok(length) if length > MAX_LINE_BYTES => {
                Some(format!("the line is longer than {} KiB", MAX_LINE_BYTES >> 10))
            }
            Ok(_) if text.is_empty() => None,
            Ok(_) => NewSchedule::parse(text).map(|change| batch.push(change)).err(),
            Err(why) => Some(why),
        };
        if batch.len() == MAX_SCHEDULE_CHANGES || fault.is_some() || line.is_empty() {
            let before = loaded.created + loaded.changed + loaded.unchanged;
            let outcomes = control.change_schedules(job, &std::mem::take(&mut batch)).await;
            let stored =
                |_: &_| output::note(format_args!("the first {} of the file are stored", count(before, "schedule")));
            for outcome in outcomes.inspect_err(stored)? {
                *match outcome {
                    EditOutcome::Created => &mut loaded.created,
                    EditOutcome::Changed => &mut loaded.changed,
                    EditOutcome::Unchanged | EditOutcome::Missing => &mut loaded.unchanged,
                } += 1;
            }
        }
        if let Some(why) = fault {
            return Err(Failure::Usage(format!(
                "{}:{number}: {why}; only the lines before it are stored",
                path.display()
            )));
        }
        if line.is_empty() {
            break;
        }
    }
    let Loaded { created, changed, unchanged } = loaded;
    if globals.json {
        output::json(&loaded)
    } else {
        output::line(format_args!("{created} created, {changed} changed, {unchanged} unchanged"))
    }
}
