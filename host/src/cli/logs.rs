//! `wasmcron logs`: what a handler wrote, and how its attempts ended.

use std::io::{self, Write};
use std::time::Duration;

use wasmcron_model::text::printable;
use wasmcron_model::{Attempt, RunId};

use super::output::{self, Reader};
use super::text::stamp;
use super::{Failure, Globals};
use crate::control::words::{bytes, span};
use crate::control::{Control, LogEvent, LogFilter, Moment, RunView, Subject};

const FOLLOW_EVERY: Duration = Duration::from_millis(150);

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron logs report
  wasmcron logs report --follow
  wasmcron logs report --since 12h --grep 'order 1042'
  wasmcron logs abc23e67282abddc9e52 --json")]
pub struct Args {
    /// A run's id, or a job: for its run that started last, or with --since, --until or --grep for all of its runs
    #[arg(value_name = "JOB|RUN")]
    subject: String,

    /// Go on until the run ends; for a job, through all later runs. With --json, one object per line
    #[arg(long, short)]
    follow: bool,

    /// Only what was logged from this instant on, or from this long ago, as in 2027-03-01T09:00:00Z or 12h
    #[arg(long, value_name = "WHEN", conflicts_with = "follow")]
    since: Option<Moment>,

    /// Only what was logged up to this instant, or up to this long ago
    #[arg(long, value_name = "WHEN", conflicts_with = "follow")]
    until: Option<Moment>,

    /// Only the lines, errors and results that hold this text, in any case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    grep: Option<String>,
}

pub async fn run(globals: &Globals, control: Control, args: Args) -> Result<(), Failure> {
    let mut log = control.logs(&args.subject).await?;
    let filter = LogFilter { since: args.since, until: args.until, grep: args.grep };
    let is_search = !filter.is_empty() && !args.follow;
    let mut events = if is_search {
        let found = log.search(&filter).await?;
        if let Some(until) = found.earlier {
            output::note(format_args!("warning: the search stopped at its limit; --until {until} goes further back"));
        }
        found.events
    } else {
        log.read().await?
    };
    if globals.json && !args.follow {
        return output::json(&events);
    }
    if let Subject::Run(run) = &log.subject
        && filter.is_empty()
        && !globals.json
    {
        show_request(&control.with_input(control.run(&run.0).await?).await?);
    }
    if events.is_empty() && !globals.json {
        output::note(match &log.subject {
            _ if is_search => "nothing in the log meets the filter".to_owned(),
            Subject::Job(job) => format!("no run of {job} has started; `wasmcron why` tells the reason"),
            Subject::Run(run) => format!("run {run} has had no attempt"),
        });
    }
    let mut shown = None;
    loop {
        let reader = output::write(|out| {
            let print = |event| if globals.json { output::json_line(out, event) } else { show(out, event, &mut shown) };
            events.iter().filter(|event| filter.has_text_of(event)).try_for_each(print)
        })?;
        if !args.follow || reader == Reader::Gone || log.is_finished() {
            return Ok(());
        }
        tokio::time::sleep(FOLLOW_EVERY).await;
        events = log.read_with_retries().await?;
    }
}

/// What the run was given is no part of its log, so it goes to standard error.
fn show_request(RunView { run, input }: &RunView) {
    for (label, text) in [("key", &run.key), ("group", &run.group), ("input", input)] {
        text.iter().flat_map(|text| text.lines()).for_each(|line| output::note(format_args!("{label}: {line}")));
    }
}

/// `shown` is the run of the line before, since the runs of a job may work side by side.
fn show(out: &mut dyn Write, event: &LogEvent, shown: &mut Option<RunId>) -> io::Result<()> {
    let (run, at) = match event {
        LogEvent::Start { run, at, .. } | LogEvent::Line { run, at, .. } => (run, at),
        LogEvent::End(end) => (&end.run, &end.at),
    };
    let mut line =
        |label: &str, text: &str| writeln!(out, "{}  {:<6}  {}", stamp(*at), printable(label), printable(text));
    if shown.replace(run.clone()).as_ref() != Some(run) && !matches!(event, LogEvent::Start { .. }) {
        line("--", &format!("run {run}, continued"))?;
    }
    match event {
        LogEvent::Start { attempt, shard, shards, host, .. } => {
            let shard = if *shards > 1 { format!(" (shard {shard} of {shards})") } else { String::new() };
            line("start", &format!("attempt {attempt} of run {run}{shard}, on host {host}"))
        }
        LogEvent::Line { level, text, .. } => line(level, text),
        LogEvent::End(end) => {
            let Attempt { outcome, started, fuel, memory, error, .. } = &end.details;
            end.result.iter().flat_map(|result| result.lines()).try_for_each(|text| line("result", text))?;
            // A host that was lost reported nothing.
            let cost = if *fuel > 0 { format!(" (fuel {fuel}, memory {})", bytes(*memory)) } else { String::new() };
            let error = error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            let outcome = if end.more { "more to do" } else { outcome.as_str() };
            line("end", &format!("{outcome} after {}{cost}{error}", span(end.at.since(*started))))
        }
    }
}
