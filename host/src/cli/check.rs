//! `wasmcron check`: validate a jobs directory, with no store.

use std::path::PathBuf;

use wasmcron_catalog::{Catalog, Job, Problem};

use super::cache::Cache;
use super::defaults::Defaults;
use super::text::{or_dash, revision};
use super::{Failure, Globals, output, table, values};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron check
  wasmcron check deploy/jobs --json

Every handler is compiled and linked, as a host would. The exit status is 2 if there is a problem.")]
pub struct Args {
    /// The jobs directory
    #[arg(default_value = "./jobs")]
    dir: PathBuf,

    #[command(flatten)]
    cache: Cache,

    #[command(flatten)]
    defaults: Defaults,
}

pub fn run(globals: &Globals, args: Args) -> Result<(), Failure> {
    let Catalog { jobs, problems, notes } =
        wasmcron_catalog::load(&args.dir, &args.defaults.open()?, &args.cache.handlers()?)
            .map_err(|problem| Failure::Usage(problem.to_string()))?;
    if globals.json {
        output::json(&jobs)?;
    } else if !jobs.is_empty() {
        table::print(["JOB", "SCHEDULE", "NEXT", "REVISION", "FILE"], jobs.iter().map(|job| row(job)))?;
    } else if problems.is_empty() {
        output::note(format_args!("{} holds no jobs; put a .wasm file there", args.dir.display()));
    }
    notes.iter().for_each(|note| output::note(format_args!("note: {note}")));
    refuse(&problems)
}

/// Fails if there are problems, with an error line for each.
pub fn refuse(problems: &[Problem]) -> Result<(), Failure> {
    let Some((last, others)) = problems.split_last() else { return Ok(()) };
    for problem in others {
        output::note(format_args!("error: {problem}"));
    }
    Err(Failure::Usage(last.to_string()))
}

fn row(job: &Job) -> [String; 5] {
    let policy = &job.definition.policy;
    let when = match &policy.schedule {
        Some(schedule) => schedule.to_string(),
        None if policy.after.is_empty() => "on trigger".to_owned(),
        None => format!("after {}", policy.after.join(", ")),
    };
    [
        job.name.clone(),
        table::clip(&when, 48),
        or_dash(policy.next_to_run(values::now())),
        revision(&job.definition.revision),
        job.file.file_name().unwrap_or_default().display().to_string(),
    ]
}
