//! `wasmcron runs`: history, newest first.

use wasmcron_model::{Origin, Run};

use super::filter::Filter;
use super::text::or_dash;
use super::{Failure, Globals, output, table};
use crate::control::words::{note, second, span};
use crate::control::{Control, RunFilter, RunView};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron runs
  wasmcron runs report --limit 100
  wasmcron runs --status failed --since 12h --error timeout
  wasmcron runs --key order-1042 --json

`wasmcron logs RUN` shows a run's input and attempts in full.")]
pub struct Args {
    /// Only this job's runs
    job: Option<String>,

    /// How many to list
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    limit: u32,

    #[command(flatten)]
    filter: Filter,
}

pub async fn run(globals: &Globals, control: Control, args: Args) -> Result<(), Failure> {
    let (job, filter, limit) = (args.job.as_deref(), RunFilter::from(args.filter), args.limit as usize);
    let (mut runs, mut next) = (Vec::new(), None);
    loop {
        let page = control.find_runs(job, &filter, next, limit - runs.len()).await?;
        runs.extend(page.runs);
        next = page.next;
        if next.is_none() || runs.len() >= limit {
            break;
        }
    }
    runs.sort_by(|a, b| (b.slot, &b.id).cmp(&(a.slot, &a.id)));
    let runs = control.with_inputs(runs).await?;
    if globals.json {
        return output::json(&runs);
    }
    if runs.is_empty() {
        output::note(match filter.status {
            _ if filter != (RunFilter { status: filter.status, ..RunFilter::default() }) => {
                "no run meets the filter".to_owned()
            }
            Some(status) => format!("no {status} runs"),
            None => "no runs yet".to_owned(),
        });
        return Ok(());
    }
    print(&runs)?;
    if next.is_some_and(|place| place.split.is_some()) {
        output::note("more runs have a slot in the future; --since 0s lists those");
    }
    Ok(())
}

/// The columns for a key, a group and an input appear if some run has one.
pub fn print(runs: &[RunView]) -> Result<(), Failure> {
    let header = ["RUN", "JOB", "SLOT", "STATUS", "HOST", "TOOK", "KEY", "GROUP", "INPUT", "NOTE"];
    table::print_sparse(header, &["KEY", "GROUP", "INPUT"], runs.iter().map(row).collect())
}

fn row(RunView { run, input }: &RunView) -> [String; 10] {
    let last = run.attempts.last();
    let text = |text: &Option<String>, width| text.as_ref().map_or_else(String::new, |text| table::clip(text, width));
    [
        run.id.to_string(),
        run.job.to_string(),
        if run.origin == Origin::Trigger { second(run.slot) } else { run.slot }.to_string(),
        run.status.to_string(),
        or_dash(last.map(|attempt| &attempt.host)),
        or_dash(last.and_then(|attempt| Some(span(attempt.ended?.since(attempt.started))))),
        text(&run.key, 40),
        text(&run.group, 40),
        text(input, 32),
        table::clip(&note(&Run { key: None, ..run.clone() }), 72),
    ]
}
