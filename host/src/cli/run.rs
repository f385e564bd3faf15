//! `wasmcron run`: be a host.

use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tracing::level_filters::LevelFilter;
use wasmcron_attempt::MachineSettings;
use wasmcron_model::{Size, duration};
use wasmcron_sql::{Link, Pools};

use super::access::Access;
use super::alerting::Alerting;
use super::cache::Cache;
use super::defaults::Defaults;
use super::permits::{Deployed, Exec};
use super::serving::Serving;
use super::{Failure, Globals};
use crate::coordinator::{MonitorUuids, Runtimes, Settings, StartError, Vitals};
use crate::executor::Executor;
use crate::{directory_lock, logging, outbox, traces, web};

const LEASES: std::ops::RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(3_600);
const MIN_MEMORY: Size = Size(16 << 20);
const MAX_NAME_BYTES: usize = 128;
const MAX_LABELS: usize = 64;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron run
  wasmcron run /etc/wasmcron/jobs --name web-1 --lease 30s
  wasmcron run --store sqlite:///var/lib/wasmcron/store.db --log-format json

SIGTERM or Ctrl-C lets running attempts finish for up to --grace, then hands them over.
A second one skips the wait.")]
pub struct Args {
    /// The jobs directory [default: ./jobs, which with --deployed need not exist]
    dir: Option<PathBuf>,

    /// This host's name in history and logs [default: the machine's name]
    #[arg(long, env = "WASMCRON_NAME", value_parser = name)]
    name: Option<String>,

    /// Describe this host; repeat it, or separate with commas
    #[arg(long = "label", env = "WASMCRON_LABEL", value_name = "K=V", value_delimiter = ',', value_parser = label)]
    labels: Vec<(String, String)>,

    /// How long after this host falls silent the others take over its runs (1s to 1h)
    #[arg(long, env = "WASMCRON_LEASE", value_name = "DURATION", default_value = "15s", value_parser = lease)]
    lease: Duration,

    /// How long running attempts may go on after a signal to stop
    #[arg(long, env = "WASMCRON_GRACE", value_name = "DURATION", default_value = "20s", value_parser = duration::parse)]
    grace: Duration,

    /// The most attempts that run at once on this host
    #[arg(long, env = "WASMCRON_CONCURRENCY", value_name = "N", default_value_t = 1_024)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000))]
    concurrency: u32,

    /// The most memory that attempts hold together, as in 2GiB; past it they wait [default: 3/4 of the cgroup's or the machine's]
    #[arg(long, env = "WASMCRON_MEMORY", value_name = "SIZE", value_parser = memory)]
    memory: Option<u64>,

    /// Take runs and schedules from the table wasmcron_outbox in this Postgres, MySQL or SQLite database
    // Text, because clap would quote a URL that it refuses, password and all.
    #[arg(long, env = "WASMCRON_OUTBOX", value_name = "URL", hide_env_values = true)]
    outbox: Option<String>,

    #[command(flatten)]
    access: Access,

    #[command(flatten)]
    cache: Cache,

    #[command(flatten)]
    defaults: Defaults,

    /// How the log is written; --json implies json
    #[arg(long, env = "WASMCRON_LOG_FORMAT", value_name = "FORMAT", default_value = "text", ignore_case = true)]
    log_format: LogFormat,

    /// The least important lines to log; warn leaves out attempts that went well
    #[arg(long, env = "WASMCRON_LOG_LEVEL", value_name = "LEVEL", default_value = "info", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(["debug", "info", "warn", "error"]).try_map(|level| level.parse::<LevelFilter>()))]
    log_level: LevelFilter,

    #[command(flatten)]
    exec: Exec,

    #[command(flatten)]
    deployed: Deployed,

    #[command(flatten)]
    serving: Serving,

    #[command(flatten)]
    alerting: Alerting,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub fn run(globals: &Globals, args: Args) -> Result<(), Failure> {
    if args.labels.len() > MAX_LABELS {
        return Err(Failure::Usage(format!("a host takes at most {MAX_LABELS} labels")));
    }
    crate::allocator::start_with_small_pages();
    let _log = logging::start(args.log_level, globals.json || args.log_format == LogFormat::Json);
    let (exec, takes_deployed, mut warnings) = (args.exec.policy(), args.deployed.deployed, Vec::new());
    let defaults = args.defaults.open()?;
    let public_url = args.serving.public_urls.first().map(ToString::to_string);
    let listener = args.serving.listener(&mut warnings)?;
    let mailer = args.alerting.mailer(&machine_name(), args.access.ca_file.as_deref())?;
    let heartbeat = args.alerting.heartbeat(args.lease)?;
    let machine = MachineSettings { memory: args.memory, sql: Pools::new(args.lease), ..args.access.settings()? };
    let store = globals.store_options(true)?;
    let outbox = args.outbox.as_deref().map(Link::new).transpose();
    let outbox = outbox.map_err(|error| Failure::Usage(format!("--outbox: {error}")))?;
    let dir = args.dir.or_else(|| Some(PathBuf::from("./jobs")).filter(|dir| !takes_deployed || dir.exists()));
    if let Some(dir) = &dir {
        directory_lock::hold(dir, &store).map_err(|error| Failure::Usage(error.to_string()))?;
    }

    let name = args.name.unwrap_or_else(machine_name);
    let _traces = traces::start(&name, &machine.http);
    let runtimes = Runtimes::start().map_err(StartError::System)?;
    let executor = Executor::new(machine, exec.clone());
    let (handlers, vitals) = (args.cache.handlers_for_host(args.concurrency)?, Vitals::default());
    let uuids = MonitorUuids::default();
    let host = web::Host {
        handlers: handlers.clone(),
        vitals: vitals.clone(),
        uuids: uuids.clone(),
        defaults: defaults.clone(),
    };
    let serve = |listener| web::serve(listener, store.clone(), host);
    let address = listener.map(serve).transpose().map_err(StartError::System)?;
    if let Some(database) = outbox {
        let (store, dir, vitals) = (store.clone(), dir.clone(), vitals.clone());
        outbox::drain(outbox::Settings { database, store, dir, lease: args.lease, vitals })
            .map_err(StartError::System)?;
    }
    Ok(runtimes.run(Settings {
        dir,
        defaults,
        takes_deployed,
        permits: args.deployed.permits(exec),
        name,
        labels: args.labels.into_iter().collect(),
        lease: args.lease,
        grace: args.grace,
        concurrency: args.concurrency,
        handlers,
        executor,
        store,
        vitals,
        uuids,
        address,
        warnings,
        mailer,
        heartbeat,
        public_url,
    })?)
}

impl From<StartError> for Failure {
    fn from(error: StartError) -> Failure {
        match error {
            StartError::Store(error) => error.into(),
            StartError::Directory(problem) => Failure::Usage(problem.to_string()),
            StartError::System(_) => Failure::Failed(error.to_string()),
        }
    }
}

pub fn machine_name() -> String {
    name(&rustix::system::uname().nodename().to_string_lossy()).unwrap_or_else(|_| "host".to_owned())
}

fn name(text: &str) -> Result<String, String> {
    let name = text.trim();
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err(format!("use 1 to {MAX_NAME_BYTES} bytes, with no control characters"));
    }
    Ok(name.to_owned())
}

fn label(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE, as in region=eu")?;
    Ok((name(key)?, name(value)?))
}

fn lease(text: &str) -> Result<Duration, String> {
    Some(duration::parse(text)?)
        .filter(|lease| LEASES.contains(lease))
        .ok_or_else(|| "a lease is 1s to 1h long".to_owned())
}

fn memory(text: &str) -> Result<u64, String> {
    let Size(bytes) = Size::parse(text.trim()).ok_or("write a size, as in 512MiB or 2GiB")?;
    if bytes < MIN_MEMORY.0 {
        return Err(format!("give at least {MIN_MEMORY}, with its unit, as in 512MiB"));
    }
    Ok(bytes)
}
