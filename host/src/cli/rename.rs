//! `wasmcron rename`: give a job another name.

use super::confirm::confirm;
use super::{Failure, Globals, output};
use crate::control::{Control, Error};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron rename report daily-report

The job keeps its history, logs, state, pause, keys and waiting runs. Rename its files too, best right
after this command: until then it has no host. Attempts that are running finish first.")]
pub struct Args {
    /// The job's name so far
    old: String,

    /// Its new name
    new: String,

    /// Do not ask before merging it into a job that has the new name and settings, runs or state of its own
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(globals: &Globals, control: Control, Args { old, new, yes }: Args) -> Result<(), Failure> {
    let done = match control.rename(&old, &new, yes).await {
        Err(merge @ Error::WouldMerge { .. }) => {
            confirm(&merge.to_string())?;
            control.rename(&old, &new, true).await?
        }
        done => done?,
    };
    if !done.hosts_with_old_file.is_empty() {
        let hosts = done.hosts_with_old_file.join(", ");
        output::note(format_args!("the files of {old} no longer run; rename them to {new} on each host ({hosts})"));
    }
    for dependent in &done.dependents {
        output::note(format_args!("warning: {dependent} still has {old} in `after`; change that to {new}"));
    }
    match (globals.json, done.finished) {
        (true, _) => output::json(&done),
        (false, true) => output::line(format_args!("{old} is now {new}")),
        (false, false) => output::line(format_args!("{old} becomes {new} once its running attempts have ended")),
    }
}
