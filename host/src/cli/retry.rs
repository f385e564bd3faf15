//! `wasmcron retry`: open a failed or cancelled run again.

use wasmcron_protocol::stored::OrderKind;

use super::filter::Filter;
use super::order::{self, Order};
use super::{Failure, Globals, output, trigger};
use crate::control::{Control, RunFilter};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron runs report --status failed
  wasmcron retry abc23e67282abddc9e52
  wasmcron retry --job report --since 12h --error 'connection refused' --dry-run

With --job it takes the failed runs, or with --status cancelled those.
A run keeps its id, slot, input and checkpoint. Its retries and takeovers are counted afresh.")]
pub struct Args {
    /// The run's id
    #[arg(value_name = "RUN", required_unless_present = "job")]
    subject: Option<String>,

    /// Retry every shard of the run's slot that failed or was cancelled. With --json, it prints an array
    #[arg(long)]
    all_shards: bool,

    #[command(flatten)]
    order: Order,

    #[command(flatten)]
    filter: Filter,
}

pub async fn run(globals: &Globals, control: Control, args: Args) -> Result<(), Failure> {
    let filter = RunFilter::from(args.filter);
    let Some(run) = args.subject else {
        return order::give(globals, control, OrderKind::Retry, args.order, &filter).await;
    };
    order::refuse_filter(&filter)?;
    let runs = if args.all_shards { control.retry_shards(&run).await? } else { vec![control.retry(&run).await?] };
    let Some(first) = runs.first() else { return Ok(()) };
    trigger::warn_if_stuck(&control, &first.job).await;
    if globals.json {
        let views = control.with_inputs(runs).await?;
        return if args.all_shards { output::json(&views) } else { output::json(&views[0]) };
    }
    runs.iter().try_for_each(|run| output::line(format_args!("run {} of {} is in line again", run.id, run.job)))
}
