//! Benchmarks with real hosts and real stores. `benches/run` builds and starts this, and
//! `docs/performance.md` has the figures.

mod api;
mod bullmq;
mod distance;
mod figures;
mod graphile;
mod process;
mod report;
mod server;
mod site;
mod stopwatch;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use clap::Parser;
use wasmcron_model::Time;

use figures::Figure;
use report::Report;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The sandbox is measured in this process, so it gets the allocator that a host has.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SECOND: Duration = Duration::from_secs(1);

/// Measures wasmcron, and BullMQ or Graphile Worker beside it. Exits with 1 if a target is missed.
#[derive(Parser)]
#[command(name = "benches/run")]
struct Args {
    /// [default: all but soak]
    figures: Vec<Figure>,

    /// redis, postgres or sqlite, each started afresh; or a URL, where scratch data stays in namespaces `bench-*`
    #[arg(long = "store", value_delimiter = ',', default_value = "redis,postgres")]
    stores: Vec<String>,

    /// For rate and soak: the numbers of jobs [default: more and more, until the rate falls behind]
    #[arg(long, value_delimiter = ',')]
    jobs: Vec<u32>,

    /// For sandbox: further handlers to measure
    #[arg(long, value_name = "WASM")]
    also: Vec<PathBuf>,

    /// For the figures of queues and keyed schedules: the round trips to the store, in milliseconds
    #[arg(long, value_name = "MS", value_delimiter = ',', default_value = "0,20")]
    away: Vec<u64>,

    /// For the figures of queues and keyed schedules: divide their sizes by this
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    shrink: u32,

    /// For the figures of queues and keyed schedules: the items in a batch
    #[arg(long, value_name = "N", default_value_t = 1_000, value_parser = clap::value_parser!(u32).range(1..))]
    batch: u32,

    /// Leave the peers out
    #[arg(long)]
    alone: bool,

    /// How long the soak lasts
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(3..))]
    minutes: u32,

    /// Where the plot of the rates goes
    #[arg(long, default_value = "target/rates.svg")]
    plot: PathBuf,

    #[arg(long, default_value = "target/release/wasmcron")]
    wasmcron: PathBuf,

    /// The directory with the built handlers
    #[arg(long, default_value = "target/guests/wasm32-wasip2/guest")]
    handlers: PathBuf,

    /// The Node.js for Graphile Worker, which needs 22.18 or later
    #[arg(long, value_name = "PATH", default_value = ".tools/node-22/bin/node")]
    graphile_node: PathBuf,
}

impl Args {
    fn scaled(&self, size: u32) -> u32 {
        size.div_ceil(self.shrink)
    }

    /// Only a server that the benchmark starts can be moved away.
    fn distances(&self, store: &str) -> Vec<Duration> {
        let away = if ["redis", "postgres"].contains(&store) { &self.away[..] } else { &[0] };
        away.iter().copied().map(Duration::from_millis).collect()
    }
}

fn main() -> ExitCode {
    let args = Args::parse();
    let figures = if args.figures.is_empty() { Figure::usual() } else { args.figures.clone() };
    let mut report = Report::default();
    let measured = figures.iter().try_for_each(|figure| figure.measure(&args, &mut report));
    match report.finish(&args.plot).and_then(|met| measured.map(|()| met)) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

/// The stores run on this machine, so this is their clock too.
fn now() -> Time {
    Time::EPOCH + UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn whole_second(time: Time) -> Time {
    Time::from_micros(time.micros() / 1_000_000 * 1_000_000)
}

fn sleep_until(time: Time) {
    std::thread::sleep(time.since(now()));
}

fn wait_until(what: &str, mut holds: impl FnMut() -> bool) -> Result<()> {
    let deadline = now() + SECOND * 300;
    while !holds() {
        if now() > deadline {
            return Err(format!("waited five minutes in vain for {what}").into());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
