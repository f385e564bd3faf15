//! Retrying or cancelling all of a job's runs that meet a filter.

use std::collections::HashSet;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use wasmcron_model::{Run, RunId, Status};
use wasmcron_protocol::stored::{Chosen, OrderKind};

use crate::control::words::count;
use crate::control::{Control, Error, PAGE, Result, RunFilter};

const MAX_ORDERED_RUNS: usize = 2_000_000;
const SAMPLE_RUNS: usize = 20;

/// The runs that an order would be for. An order is for these and no others, however much later it is given.
pub struct Selection {
    job: String,
    kind: OrderKind,
    /// Oldest first, and of those to cancel, the waiting ones before the running ones.
    chosen: Vec<Chosen>,
    conditions: Vec<String>,
    /// The first few that were found.
    pub sample: Vec<Run>,
    /// How many more meet the filter, but cannot be retried.
    pub left_out: u64,
    /// How many of the runs have a slot that is yet to come.
    pub upcoming: u64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Ordered {
    pub job: String,
    pub action: OrderKind,
    /// Nothing was done.
    pub dry_run: bool,
    pub count: u64,
    /// How many more runs meet the filter, but cannot be retried.
    pub left_out: u64,
    /// If not, and this is no dry run, hosts finish the order.
    pub finished: bool,
    pub runs: Vec<RunId>,
}

impl Selection {
    pub fn count(&self) -> u64 {
        self.chosen.len() as u64
    }

    pub fn into_dry_run(self) -> Ordered {
        let (count, Selection { job, kind, chosen, left_out, .. }) = (self.count(), self);
        let runs = chosen.into_iter().map(|Chosen(id, _)| id).collect();
        Ordered { job, action: kind, dry_run: true, count, left_out, finished: false, runs }
    }
}

impl Control {
    /// Without a status in the filter, a retry is for the failed runs, and a cancel for the open ones.
    pub async fn select(&self, kind: OrderKind, job: &str, filter: &RunFilter) -> Result<Selection> {
        let statuses = statuses(kind, filter.status)?;
        self.on_job(job, self.client().live_job(job)).await?;
        let now = self.now().await?;
        let period = filter.check(now)?;
        let (mut chosen, mut sample, mut left_out, mut upcoming) = (Vec::new(), Vec::new(), 0, 0);
        for status in statuses {
            let of_status = RunFilter { status: Some(status), ..filter.clone() };
            let mut rows = self.indexed_rows(Some(job), &of_status, period.until, None, PAGE as usize);
            let (mut found, mut is_last) = (Vec::new(), false);
            while !is_last {
                let mut page = Vec::new();
                while page.len() < PAGE as usize && !is_last {
                    let row = rows.next().await?.filter(|row| row.slot >= period.since);
                    is_last = row.is_none();
                    page.extend(row.filter(|row| filter.admits(row)));
                }
                if kind == OrderKind::Retry {
                    let met = page.len();
                    page = self.client().retriable(job, page).await?;
                    left_out += (met - page.len()) as u64;
                }
                upcoming += page.iter().filter(|row| row.slot > now).count() as u64;
                found.extend(page.iter().map(Chosen::of));
                sample.extend(page.into_iter().take(SAMPLE_RUNS - sample.len()));
                if chosen.len() + found.len() > MAX_ORDERED_RUNS {
                    return Err(Error::Invalid(format!(
                        "more than {MAX_ORDERED_RUNS} runs meet the filter; split them with `since` and `until`"
                    )));
                }
            }
            // A run that has started between the two searches is found by both.
            let known = HashSet::<&RunId>::from_iter(chosen.iter().map(|Chosen(id, _)| id));
            found.retain(|Chosen(id, _)| !known.contains(id));
            chosen.extend(found.into_iter().rev());
        }
        Ok(Selection {
            job: job.to_owned(),
            kind,
            chosen,
            conditions: filter.conditions(period),
            sample,
            left_out,
            upcoming,
        })
    }

    /// Gives the order, and works on it for at most `patience`. Hosts finish what is left then.
    pub async fn order(&self, selection: Selection, patience: Duration) -> Result<Ordered> {
        let Selection { job, kind, chosen, conditions, .. } = &selection;
        let mut finished = chosen.is_empty();
        if !finished {
            let detail = [&[count(selection.count(), "run")], &conditions[..]].concat().join(", ");
            let client = self.client();
            let key = client.give_order(job, *kind, chosen, detail).await?;
            // The order stands by now, so a failure to work on it is none of the command's.
            finished = matches!(tokio::time::timeout(patience, client.finish_order(&key)).await, Ok(Ok(true)));
        }
        Ok(Ordered { dry_run: false, finished, ..selection.into_dry_run() })
    }
}

fn statuses(kind: OrderKind, wanted: Option<Status>) -> Result<Vec<Status>> {
    let refuse =
        |rule: &str, status| Err(Error::Invalid(format!("only {rule}, and the filter asks for {status} ones")));
    match (kind, wanted) {
        (OrderKind::Retry, None) => Ok(vec![Status::Failed]),
        (OrderKind::Cancel, None) => Ok(vec![Status::Waiting, Status::Running]),
        (OrderKind::Retry, Some(status @ (Status::Failed | Status::Cancelled)))
        | (OrderKind::Cancel, Some(status @ (Status::Waiting | Status::Running))) => Ok(vec![status]),
        (OrderKind::Retry, Some(status)) => refuse("failed or cancelled runs can be retried", status),
        (OrderKind::Cancel, Some(status)) => refuse("waiting or running runs can be cancelled", status),
    }
}
