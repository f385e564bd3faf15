//! `wasmcron cancel`: end a run that is open.

use std::time::Duration;

use wasmcron_model::Status;

use super::{Failure, Globals, output};
use crate::control::Control;

/// A live host confirms well within this.
const CONFIRMATION: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron cancel abc23e67282abddc9e52
  wasmcron cancel remind --key user-42

A waiting run ends at once. A running one ends when its host has aborted it, or is found dead.")]
pub struct Args {
    /// The run's id; with --key, the job
    #[arg(value_name = "RUN|JOB")]
    subject: String,

    /// The key that the run was triggered with
    #[arg(long)]
    key: Option<String>,
}

pub async fn run(globals: &Globals, control: Control, args: Args) -> Result<(), Failure> {
    let mut run = match &args.key {
        Some(key) => control.cancel_keyed(&args.subject, key).await?,
        None => control.cancel(&args.subject).await?,
    };
    if run.status.is_open()
        && let Ok(Ok(ended)) = tokio::time::timeout(CONFIRMATION, control.wait(&run.id)).await
    {
        run = ended;
    }
    if globals.json {
        return output::json(&run);
    }
    let news = match run.status {
        Status::Cancelled => "is cancelled".to_owned(),
        status if status.is_open() => "is marked, and ends once its host confirms or is found dead".to_owned(),
        status => format!("ended as {status} before it could be stopped"),
    };
    output::line(format_args!("run {} of {} {news}", run.id, run.job))
}
