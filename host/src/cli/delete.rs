//! `wasmcron delete`: remove a job from the store.

use super::confirm::confirm;
use super::{Failure, Globals, output};
use crate::control::Control;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron delete report
  wasmcron delete report --yes

Remove the job's files from every host first, or undeploy it. Attempts that still run are aborted.
A later job of the same name starts afresh.")]
pub struct Args {
    /// The job
    job: String,

    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(globals: &Globals, control: Control, Args { job, yes }: Args) -> Result<(), Failure> {
    if !yes {
        confirm(&match control.renamed_to(&job).await? {
            Some(new) => format!(
                "{job} has been renamed to {new}; deleting the old name lets files of that name run as a new job"
            ),
            None => {
                control.require_job(&job).await?;
                format!("this deletes {job} for good, with its history, logs, state and waiting runs")
            }
        })?;
    }
    let done = control.delete(&job).await?;
    for dependent in &done.dependents {
        output::note(format_args!("warning: {dependent} runs after {job}, and so waits until its `after` is changed"));
    }
    match (globals.json, done.finished) {
        (true, _) => output::json(&done),
        (false, true) => output::line(format_args!("{job} is deleted")),
        (false, false) => output::line(format_args!("{job} is being deleted; any live host finishes that")),
    }
}
