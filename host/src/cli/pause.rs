//! `wasmcron pause` and `wasmcron resume`, for one job or for all.

use wasmcron_protocol::client::Brake;

use super::{Failure, Globals, output, table};
use crate::control::{Control, WouldStart};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron pause report            skip its slots
  wasmcron pause report --hold     start none of its runs either
  wasmcron pause --all             hold every job

While a job is paused its slots are recorded as skipped; `wasmcron backfill` can run them later.
Without --hold, runs that are in line go on, slots that were missed before the pause follow `missed`,
and `wasmcron trigger` still works. Attempts that are running always finish; `wasmcron cancel` ends one.")]
pub struct Pause {
    /// The job
    #[arg(required_unless_present = "all")]
    job: Option<String>,

    /// Also start no waiting, retried or triggered run
    #[arg(long)]
    hold: bool,

    /// Hold the whole namespace, apart from each job's own pause
    #[arg(long, conflicts_with = "job")]
    all: bool,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron resume report
  wasmcron resume --all --dry-run
  wasmcron resume --all

A job goes on from its next slot. `resume --all` leaves the jobs paused that were paused by name.")]
pub struct Resume {
    /// The job
    #[arg(required_unless_present = "all")]
    job: Option<String>,

    /// End a `pause --all`
    #[arg(long, conflicts_with = "job")]
    all: bool,

    /// With --all: only say what would start
    #[arg(long, conflicts_with = "job")]
    dry_run: bool,
}

pub async fn pause(globals: &Globals, control: Control, args: Pause) -> Result<(), Failure> {
    if let Some(job) = &args.job {
        return set_brake(globals, &control, job, if args.hold { Brake::Hold } else { Brake::Pause }).await;
    }
    let done = control.pause_all().await?;
    for host in &done.unconfirmed {
        output::note(format_args!(
            "warning: host {host} has not confirmed the pause; it holds once it reaches the store"
        ));
    }
    match (globals.json, done.changed) {
        (true, _) => output::json(&done),
        (false, true) => output::line("the namespace is paused; no run starts until `wasmcron resume --all`"),
        (false, false) => output::line("the namespace was paused already"),
    }
}

pub async fn resume(globals: &Globals, control: Control, args: Resume) -> Result<(), Failure> {
    if let Some(job) = &args.job {
        return set_brake(globals, &control, job, Brake::Resume).await;
    }
    if args.dry_run {
        let view = control.namespace_view().await?;
        return match (globals.json, view.paused) {
            (true, _) => output::json(&view),
            (false, true) => print_would_start(&view.would_start),
            (false, false) => output::line("the namespace is not paused"),
        };
    }
    let done = control.resume_all().await?;
    match (globals.json, done.changed, done.starting.as_deref()) {
        (true, ..) => output::json(&done),
        (false, false, _) => output::line("the namespace was not paused"),
        (false, true, None | Some([])) => output::line("the namespace is resumed"),
        (false, true, Some(starting)) => {
            output::line("the namespace is resumed, and these runs start:")?;
            print_starts(starting)
        }
    }
}

pub fn print_would_start(starts: &[WouldStart]) -> Result<(), Failure> {
    if starts.is_empty() {
        return output::line("`wasmcron resume --all` would start nothing before the next slots");
    }
    output::line("`wasmcron resume --all` would start these runs:")?;
    print_starts(starts)
}

fn print_starts(starts: &[WouldStart]) -> Result<(), Failure> {
    let row =
        |it: &WouldStart| [it.job.clone(), it.waiting.to_string(), it.interrupted.to_string(), it.missed.to_string()];
    table::print(["JOB", "WAITING", "INTERRUPTED", "MISSED"], starts.iter().map(row))
}

async fn set_brake(globals: &Globals, control: &Control, job: &str, brake: Brake) -> Result<(), Failure> {
    let done = control.set_brake(job, brake).await?;
    // The command has been carried out by now, so a failure to look is none of its own.
    if !done.paused && control.is_namespace_paused().await.unwrap_or(false) {
        output::note("warning: the whole namespace is paused; `wasmcron resume --all` ends that");
    }
    if globals.json {
        return output::json(&done);
    }
    let news = match (done.paused, done.held, done.changed) {
        (true, true, true) => "is paused and held",
        (true, true, false) => "was paused and held already",
        (true, false, true) => "is paused",
        (true, false, false) => "was paused already",
        (false, _, true) => "is resumed",
        (false, _, false) => "was not paused",
    };
    output::line(format_args!("{job} {news}"))
}
