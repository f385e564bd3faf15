//! `wasmcron logs`: what a handler wrote, and how its attempts ended.

use std::io::{self, Write};
use std::time::Duration;

use wasmcron_model::text::printable;
use wasmcron_model::{Attempt, RunId};

use super::output::{self, Reader};
use super::text::stamp;
use super::{Failure, Globals};
use crate::control::words::{bytes, span};
use crate::control::{Control, LogEvent, Subject};

const FOLLOW_EVERY: Duration = Duration::from_millis(150);

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron logs report
  wasmcron logs report --follow
  wasmcron logs abc23e67282abddc9e52 --json")]
pub struct Args {
    /// A run's id, or a job for the run that started last
    #[arg(value_name = "JOB|RUN")]
    subject: String,

    /// Go on until the run ends; for a job, through all later runs. With --json, one object per line
    #[arg(long, short)]
    follow: bool,
}

pub async fn run(globals: &Globals, control: Control, args: Args) -> Result<(), Failure> {
    let mut log = control.logs(&args.subject).await?;
    let mut events = log.read().await?;
    if globals.json && !args.follow {
        return output::json(&events);
    }
    if events.is_empty() && !globals.json {
        output::note(match &log.subject {
            Subject::Job(job) => format!("no run of {job} has started; `wasmcron why` tells the reason"),
            Subject::Run(run) => format!("run {run} has had no attempt"),
        });
    }
    let mut shown = None;
    loop {
        let reader = output::write(|out| {
            let print = |event| if globals.json { output::json_line(out, event) } else { show(out, event, &mut shown) };
            events.iter().try_for_each(print)
        })?;
        if !args.follow || reader == Reader::Gone || log.is_finished() {
            return Ok(());
        }
        tokio::time::sleep(FOLLOW_EVERY).await;
        events = log.read_with_retries().await?;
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
