//! `wasmcron deploy`, `rollback` and `undeploy`: jobs that reach the hosts through the store.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use wasmcron_catalog::{Bundle, Compiled, Handlers, Problem};

use super::cache::Cache;
use super::defaults::Defaults;
use super::{Failure, Globals, check, output};
use crate::control::{Control, DeployRequest, Deployed};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron deploy jobs/report.wasm
  wasmcron deploy jobs --store postgres://cron@db/cron

Every job is validated before any is sent. Hosts that run with --deployed take it within two seconds,
as far as their --allow-* flags permit. `wasmcron jobs` shows what a host refuses.")]
pub struct Args {
    /// A .wasm handler, which takes the job file beside it, a job file, or a directory of them
    path: PathBuf,

    #[command(flatten)]
    cache: Cache,

    #[command(flatten)]
    defaults: Defaults,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron rollback report
  wasmcron rollback report --to d-5f0c9a1e7b3d42

Attempts that are running finish on the code that they started with.")]
pub struct Rollback {
    /// A deployed job
    job: String,

    /// Go back or forward to this release, and drop none
    #[arg(long, value_name = "REVISION")]
    to: Option<String>,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron undeploy report

Attempts that are running finish on the code that they started with, and history stays.")]
pub struct Job {
    /// A deployed job
    job: String,
}

type Files = HashMap<PathBuf, (Vec<u8>, Arc<Compiled>)>;

pub fn run(globals: &Globals, args: Args) -> Result<(), Failure> {
    let (defaults, compiler) = (args.defaults.open()?, args.cache.handlers()?);
    let unusable = |problem: Problem| Failure::Usage(problem.to_string());
    let catalog = match args.path.is_dir() {
        true => wasmcron_catalog::load(&args.path, &defaults, &compiler).map_err(unusable)?,
        false => wasmcron_catalog::load_file(&args.path, &defaults, &compiler),
    };
    check::refuse(&catalog.problems)?;
    let bundles = wasmcron_catalog::pack(&catalog.jobs).map_err(unusable)?;
    if bundles.is_empty() {
        return Err(Failure::Usage(format!("{} holds no jobs", args.path.display())));
    }
    let mut handlers = Files::new();
    let revisions = bundles.iter().map(|bundle| revision(bundle, &compiler, &mut handlers));
    let revisions = revisions.collect::<Result<Vec<_>, _>>()?;

    globals.operate(async |control| {
        let names: HashSet<&String> = bundles.iter().map(|bundle| &bundle.name).collect();
        for job in &catalog.jobs {
            control.check_deployable(&job.name).await?;
            for parent in job.definition.policy.after.iter().filter(|name| !names.contains(name)) {
                if let Err(error) = control.job_view(parent).await {
                    output::note(format_args!("warning: {} runs after {parent}, but {error}", job.name));
                }
            }
        }
        let mut all = Vec::new();
        for (Bundle { name, text, handler }, revision) in bundles.iter().zip(&revisions) {
            let handler = handler.as_ref().and_then(|path| handlers.get(path)).map(|(bytes, _)| bytes.as_slice());
            let request = DeployRequest { job: name, revision, job_file: text, handler, replaces: None };
            let done = control.deploy(request).await?;
            if !globals.json {
                output::line(news(&done))?;
            }
            all.push(done);
        }
        if control.has_host_for_deployed().await.is_ok_and(|has_host| !has_host) {
            output::note("warning: no live host takes deployed jobs; start one with --deployed");
        }
        if globals.json { output::json(&all) } else { Ok(()) }
    })
}

/// Validates the very bytes that will be sent, as a host will read them.
fn revision(bundle: &Bundle, compiler: &Handlers, handlers: &mut Files) -> Result<String, Failure> {
    if let Some(path) = bundle.handler.as_ref().filter(|path| !handlers.contains_key(*path)) {
        let refuse = |why: String| Failure::Usage(format!("{}: {why}", path.display()));
        let bytes = std::fs::read(path).map_err(|error| refuse(error.to_string()))?;
        let compiled = compiler.compile(path, &bytes).map_err(refuse)?;
        handlers.insert(path.clone(), (bytes, compiled));
    }
    let compiled = bundle.handler.as_ref().and_then(|path| handlers.get(path)).map(|(_, compiled)| compiled);
    match wasmcron_catalog::unpack(&bundle.name, &bundle.text, &Arc::default(), compiled) {
        Ok(job) => Ok(job.definition.revision.clone()),
        Err(problems) => check::refuse(&problems).map(|()| String::new()),
    }
}

pub async fn rollback(globals: &Globals, control: Control, Rollback { job, to }: Rollback) -> Result<(), Failure> {
    let done = match to {
        Some(revision) => control.rollback_to(&job, &revision).await?,
        None => control.rollback(&job).await?,
    };
    tell(globals, &done)
}

pub async fn undeploy(globals: &Globals, control: Control, args: Job) -> Result<(), Failure> {
    tell(globals, &control.undeploy(&args.job).await?)
}

fn tell(globals: &Globals, done: &Deployed) -> Result<(), Failure> {
    if globals.json { output::json(done) } else { output::line(news(done)) }
}

fn news(Deployed { job, revision, previous, .. }: &Deployed) -> String {
    match (revision, previous) {
        (None, _) => format!("{job} is no longer deployed"),
        (Some(revision), None) => format!("{job} is deployed as {revision}"),
        (Some(revision), Some(previous)) if revision == previous => format!("{job} stays at {revision}"),
        (Some(revision), Some(previous)) => format!("{job} is now {revision}, in place of {previous}"),
    }
}
