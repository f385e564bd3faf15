//! `wasmcron cancel`: end a run that is open.

use std::time::Duration;

use wasmcron_model::Status;
use wasmcron_protocol::stored::OrderKind;

use super::filter::Filter;
use super::order::{self, Order};
use super::{Failure, Globals, output};
use crate::control::words::count;
use crate::control::{Control, Error, RunFilter};

/// A live host confirms well within this.
const CONFIRMATION: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron cancel abc23e67282abddc9e52
  wasmcron cancel remind --key user-42
  wasmcron cancel --job remind --group acme --dry-run

A waiting run ends at once. A running one ends when its host has aborted it, or is found dead.")]
pub struct Args {
    /// The run's id; with --key, the job
    #[arg(value_name = "RUN|JOB", required_unless_present = "job")]
    subject: Option<String>,

    /// Also cancel the other shards of the run's slot, as --key does
    #[arg(long)]
    all_shards: bool,

    #[command(flatten)]
    order: Order,

    #[command(flatten)]
    filter: Filter,
}

pub async fn run(globals: &Globals, control: Control, args: Args) -> Result<(), Failure> {
    let mut filter = RunFilter::from(args.filter);
    let Some(subject) = args.subject else {
        return order::give(globals, control, OrderKind::Cancel, args.order, &filter).await;
    };
    let key = filter.key.take();
    order::refuse_filter(&filter)?;
    let mut run = match &key {
        Some(key) => control.cancel_keyed(&subject, key).await?,
        None if args.all_shards => control.cancel_shards(&subject).await?,
        None => match control.cancel(&subject).await {
            Err(Error::NoSuchRun(job)) if control.job_view(&job).await.is_ok() => {
                return Err(Failure::Usage(format!(
                    "{job} is a job; name one of its runs, or add --key; --job cancels many"
                )));
            }
            run => run?,
        },
    };
    if run.status.is_open()
        && let Ok(Ok(ended)) = tokio::time::timeout(CONFIRMATION, control.wait(&run.id)).await
    {
        run = ended;
    }
    // The command has been carried out by now, so a failure to look is none of its own.
    let shards = control.shards(&run).await.unwrap_or_default();
    let open = shards.iter().filter(|other| other.id != run.id && other.status.is_open()).count() as u64;
    if shards.len() > 1 && (args.all_shards || key.is_some()) {
        output::note(format_args!("that goes for every open one of its {} shards", shards.len()));
    } else if open > 0 {
        output::note(format_args!("its slot still has {}; --all-shards cancels them all", count(open, "open shard")));
    }
    if globals.json {
        return output::json(&control.with_input(run).await?);
    }
    let news = match run.status {
        Status::Cancelled => "is cancelled".to_owned(),
        status if status.is_open() => "is marked, and ends once its host confirms or is found dead".to_owned(),
        status => format!("ended as {status} before it could be stopped"),
    };
    output::line(format_args!("run {} of {} {news}", run.id, run.job))
}
