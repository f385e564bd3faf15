//! `wasmcron retry --job` and `wasmcron cancel --job`: one order for all of a job's runs that meet a filter.

use std::time::Duration;

use wasmcron_protocol::stored::OrderKind;

use super::confirm::confirm;
use super::{Failure, Globals, output, runs, trigger};
use crate::control::words::count;
use crate::control::{Control, RunFilter};

#[derive(clap::Args)]
pub struct Order {
    /// Do it for all of this job's runs that meet the filter
    #[arg(long, conflicts_with_all = ["subject", "all_shards"])]
    job: Option<String>,

    /// With --job, only show which runs those are
    #[arg(long, conflicts_with = "subject")]
    dry_run: bool,

    /// With --job, do not ask
    #[arg(long, short)]
    yes: bool,
}

/// A filter that was ignored would make a command do more than it was meant to.
pub fn refuse_filter(filter: &RunFilter) -> Result<(), Failure> {
    let why = "a filter chooses among a job's runs; name the job with --job, and no run";
    if *filter == RunFilter::default() { Ok(()) } else { Err(Failure::Usage(why.to_owned())) }
}

pub async fn give(
    globals: &Globals,
    control: Control,
    kind: OrderKind,
    order: Order,
    filter: &RunFilter,
) -> Result<(), Failure> {
    let job = order.job.unwrap_or_default();
    let selection = control.select(kind, &job, filter).await?;
    let (total, runs) = (selection.count(), format!("{} of {job}", count(selection.count(), "run")));
    let (does, done) = match kind {
        OrderKind::Retry => ("retries", "retried"),
        OrderKind::Cancel => ("cancels", "cancelled"),
    };
    if selection.left_out > 0 {
        let left_out = count(selection.left_out, "run");
        output::note(format_args!("warning: {left_out} cannot be retried; `wasmcron retry RUN` tells why"));
    }
    if selection.upcoming > 0 {
        let upcoming = count(selection.upcoming, "future run");
        output::note(format_args!("warning: the filter takes in {upcoming}; `--until 0s` leaves out the future"));
    }
    if total == 0 && !globals.json {
        return output::line(format_args!("{job} has no run to {kind} that meets the filter"));
    }
    if order.dry_run {
        if globals.json {
            return output::json(&selection.into_dry_run());
        }
        let some = if total > selection.sample.len() as u64 { ", among them" } else { "" };
        output::line(format_args!("this would {kind} {runs}{some}:"))?;
        return runs::print(&control.with_inputs(selection.sample).await?);
    }
    if total > 0 && !order.yes {
        confirm(&format!("this {does} {runs}, which --dry-run shows"))?;
    }
    let ordered = control.order(selection, Duration::MAX).await?;
    if kind == OrderKind::Retry && total > 0 {
        trigger::warn_if_stuck(&control, &job).await;
    }
    match (globals.json, ordered.finished) {
        (true, _) => output::json(&ordered),
        (false, true) => output::line(format_args!("{done} {runs}")),
        (false, false) => output::line(format_args!("the order to {kind} {runs} is stored; any live host finishes it")),
    }
}
