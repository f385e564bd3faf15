//! `wasmcron trigger`: one extra run.

use std::time::Duration;

use wasmcron_model::{Run, Status, Time, TraceParent, duration};
use wasmcron_protocol::client::{NewRun, When};

use super::{Failure, Globals, output, values};
use crate::control::words::{second, shard};
use crate::control::{Control, Known};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron trigger report
  wasmcron trigger report --input '{\"full\": true}' --wait
  wasmcron trigger remind --in 2d --key user-42
  wasmcron trigger remind --in 3d --key user-42 --replace

It prints the run's id, or with --wait the run's result: one for each shard.")]
pub struct Args {
    /// The job
    job: String,

    #[command(flatten)]
    input: values::Input,

    /// Run at this RFC 3339 instant [default: now]
    #[arg(long, value_name = "INSTANT")]
    at: Option<Time>,

    /// Run after this long
    #[arg(long = "in", value_name = "DURATION", conflicts_with = "at", value_parser = duration::parse)]
    delay: Option<Duration>,

    /// An idempotency key of up to 256 bytes: the same request twice is one run, and another is refused
    #[arg(long)]
    key: Option<String>,

    /// Give the key's waiting run this time, input and group; if it has started or ended, add a new one
    #[arg(long, requires = "key")]
    replace: bool,

    /// Whose run it is, in up to 256 bytes: groups take turns, and each keeps to the job's per_group
    #[arg(long)]
    group: Option<String>,

    /// Wait for the run to end, and exit with 1 unless it succeeded
    #[arg(long)]
    wait: bool,
}

pub async fn run(globals: &Globals, control: Control, args: Args) -> Result<(), Failure> {
    let when = args.at.map_or(When::In(args.delay.unwrap_or_default()), When::At);
    let (input, key, replace, group) = (args.input.read()?, args.key, args.replace, args.group);
    let trace = std::env::var("TRACEPARENT").ok().and_then(|text| TraceParent::parse(&text));
    let run = NewRun { when, input, key, replace, group, trace, ..control.new_run() };
    let mut triggered = control.trigger(&args.job, run).await?;
    let id = triggered.run.id().clone();
    if triggered.replaced {
        output::note(format_args!("run {id} was waiting under this key, and has been replaced"));
    }
    if triggered.duplicate {
        output::note(format_args!("this key was used before, for run {id}; nothing was added"));
    }
    if let Some(Run { status: Status::Waiting, due, .. }) = triggered.run.row() {
        if let Some(due) = due.filter(|_| args.at.is_some() || args.delay.is_some()) {
            output::note(format_args!("run {id} is due at {}", second(due)));
        }
        match &triggered.warning {
            Some(warning) => output::note(format_args!("warning: {warning}")),
            None => warn_if_stuck(&control, &args.job).await,
        }
    }
    if !args.wait {
        return if globals.json { output::json(&triggered) } else { output::line(id) };
    }

    let shards = control.wait_for_shards(&id).await?;
    let verdict = shards.iter().try_for_each(verdict);
    if globals.json {
        // The first shard that did not succeed speaks for all.
        if let Some(run) = shards.into_iter().min_by_key(|run| run.status == Status::Succeeded) {
            triggered.run = Known::Run(Box::new(control.with_input(run).await?));
        }
        output::json(&triggered)?;
    } else {
        shards.iter().try_for_each(|run| output::lines(run.result.as_deref().unwrap_or_default()))?;
    }
    verdict
}

/// The command has been carried out by now, so a failure to look is none of its own.
pub async fn warn_if_stuck(control: &Control, job: &str) {
    if let Ok(Some(obstacle)) = control.obstacle(job).await {
        output::note(format_args!("warning: {obstacle}"));
    }
}

fn verdict(run: &Run) -> Result<(), Failure> {
    let is_shard = run.attempts.last().is_some_and(|attempt| attempt.shards > 1);
    let id = if is_shard { format!("{} ({})", run.id, shard(run)) } else { run.id.to_string() };
    Err(Failure::Failed(match (run.status, run.attempts.last()) {
        (Status::Succeeded, _) => return Ok(()),
        (Status::Failed, Some(last)) => {
            let error = last.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            format!("run {id} ended as {} on host {}{error}", last.outcome, last.host)
        }
        (status, _) => format!("run {id} ended as {status}"),
    }))
}
