//! `wasmcron try`: one attempt, here, with no store.

mod services;

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Instant;

use serde::Serialize;
use tokio::sync::oneshot;
use wasmcron_attempt::{Attempt, Context, Lease, Level, LogLine, Report};
use wasmcron_catalog::{Catalog, Job};
use wasmcron_model::{Outcome, Progress, duration};
use wasmcron_protocol::Identity;

use super::access::Access;
use super::cache::Cache;
use super::defaults::Defaults;
use super::permits::Exec;
use super::{Failure, Globals, check, output, values};
use crate::control::words::{self, bytes, second, span};
use crate::executor::Executor;
use services::InMemory;

const MAX_NAMED_JOBS: usize = 10;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron try jobs/report.wasm
  wasmcron try jobs/report.toml --input '{\"full\": true}'
  wasmcron try jobs/billing.toml --job invoices --json

The job's limits and grants apply. Its checkpoint and state start empty, and are not kept.
The exit status is 1 unless the attempt succeeds. Ctrl-C aborts it.")]
pub struct Args {
    /// A .wasm handler, which takes the job file beside it, or a job file
    file: PathBuf,

    /// Which job to run, if the file defines several
    #[arg(long, value_name = "NAME")]
    job: Option<String>,

    /// Which shard to run, from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    shard: u32,

    /// The key that the run sees, as that of a keyed schedule
    #[arg(long, value_name = "KEY")]
    key: Option<String>,

    /// The group that the run sees
    #[arg(long, value_name = "GROUP")]
    group: Option<String>,

    #[command(flatten)]
    input: values::Input,

    #[command(flatten)]
    access: Access,

    #[command(flatten)]
    cache: Cache,

    #[command(flatten)]
    defaults: Defaults,

    #[command(flatten)]
    exec: Exec,
}

#[derive(Serialize)]
struct Summary<'a> {
    job: &'a str,
    outcome: Outcome,
    result: Option<&'a str>,
    error: Option<&'a str>,
    more: bool,
    progress: Option<Progress>,
    fuel: u64,
    memory: u64,
    duration: String,
    logs: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    level: Level,
    text: String,
}

pub fn run(globals: &Globals, args: Args) -> Result<(), Failure> {
    let input = args.input.read()?;
    let executor = Executor::new(args.access.settings()?, args.exec.policy());
    let job = pick(
        wasmcron_catalog::load_file(&args.file, &args.defaults.open()?, &args.cache.handlers()?),
        args.job.as_deref(),
    )?;

    let context = Context { key: args.key, group: args.group, ..context(globals, &job, args.shard, input)? };
    if context.shards > 1 {
        output::note(format_args!("trying shard {} of {}; --shard picks another", context.shard, context.shards));
    }

    let (log, lines) = mpsc::channel();
    // A terminal may block, and a handler's log must not.
    let printer = thread::spawn(move || lines.into_iter().map(show).collect::<Vec<Line>>());
    let started = Instant::now();
    let services = Arc::new(InMemory::new(job.clone(), log));
    let report = attempt(&executor, &job, context, services.clone())?;
    let (took, progress) = (started.elapsed(), services.latest_progress());
    drop(services);
    let logs = printer.join().unwrap_or_default();

    let Report { outcome, ref result, ref error, more, fuel, memory, .. } = report;
    let (result, error) = (result.as_deref(), error.as_deref());
    if globals.json {
        let duration = duration::format(took);
        output::json(&Summary {
            job: &job.name,
            outcome,
            result,
            error,
            more,
            progress,
            fuel,
            memory,
            duration,
            logs,
        })?;
    } else {
        let (took, memory) = (span(took), bytes(memory));
        output::lines(&format!("outcome  {outcome}\ntime     {took}\nfuel     {fuel}\nmemory   {memory}"))?;
        let (progress, more) = (progress.map(words::progress), more.then_some("a host would continue the run at once"));
        for (label, text) in [("progress", progress.as_deref()), ("more", more), ("result", result), ("error", error)] {
            text.map_or(Ok(()), |text| output::lines(&format!("{label:<9}{text}")))?;
        }
    }
    match outcome {
        Outcome::Succeeded => Ok(()),
        _ => Err(Failure::Failed(format!("{} ended as {outcome}", job.name))),
    }
}

fn pick(Catalog { mut jobs, problems, .. }: Catalog, name: Option<&str>) -> Result<Arc<Job>, Failure> {
    if let Some(job) = jobs.iter().find(|job| Some(job.name.as_str()) == name) {
        return Ok(job.clone());
    }
    check::refuse(&problems)?;
    let mut names: Vec<&str> = jobs.iter().take(MAX_NAMED_JOBS).map(|job| job.name.as_str()).collect();
    names.extend((jobs.len() > MAX_NAMED_JOBS).then_some("..."));
    let names = names.join(", ");
    Err(Failure::Usage(match (name, jobs.len()) {
        (None, 1) => return Ok(jobs.remove(0)),
        (_, 0) => "the file defines no job".to_owned(),
        (Some(name), _) => format!("the file defines no job {name:?}; it has {names}"),
        (None, count) => format!("the file defines {count} jobs; pick one with --job: {names}"),
    }))
}

fn context(globals: &Globals, job: &Job, shard: u32, input: Option<String>) -> Result<Context, Failure> {
    let (now, layout) = (values::now(), &job.definition.policy.shards);
    let shards = layout.count().unwrap_or(1);
    if shard >= shards {
        return Err(Failure::Usage(format!("{} has no shard {shard}; its last is {}", job.name, shards - 1)));
    }
    Ok(Context {
        job: job.name.as_str().into(),
        // Not the slot's id, which a handler may use as the idempotency key of a real run.
        run: Identity::new(&format!("{}/try", globals.namespace), &job.name, 0).slot_run_id(now, shard).0,
        slot: second(now),
        attempt: 1,
        fence: now.micros().unsigned_abs(),
        host: "try".into(),
        shard,
        shards,
        parameter: layout.parameter(shard),
        key: None,
        group: None,
        span: Default::default(),
        revision: job.definition.revision.as_str().into(),
        input,
    })
}

fn attempt(executor: &Executor, job: &Job, context: Context, services: Arc<InMemory>) -> Result<Report, Failure> {
    let (abort, aborted) = oneshot::channel();
    let attempt = Attempt {
        context,
        limits: job.limits.clone(),
        grants: job.grants.clone(),
        lease: Lease::endless(),
        abort: aborted,
        services,
    };
    super::block_on(async {
        // Listening starts here, before the handler does.
        let mut interrupt = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())
            .map_err(|error| Failure::Failed(format!("cannot listen for Ctrl-C: {error}")))?;
        tokio::spawn(async move {
            interrupt.recv().await;
            let _ = abort.send(Outcome::Cancelled);
        });
        Ok(executor.run(&job.work, attempt).await)
    })
}

fn show(LogLine { level, text }: LogLine) -> Line {
    output::note(format_args!("{level:<6}  {text}"));
    Line { level, text }
}
