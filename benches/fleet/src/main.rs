//! Benchmarks with real hosts. `docs/performance.md` has the commands and the figures.
//!
//! It only drives a `wasmcron` binary, so its own build profile does not matter.

mod backlog;
mod idle;
mod shards;
mod site;
mod throughput;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Measures a wasmcron binary. Exits with 1 if it misses a target.
#[derive(Parser)]
struct Args {
    what: What,

    /// The binary to measure
    #[arg(long, default_value = "target/release/wasmcron")]
    wasmcron: PathBuf,

    /// A store for scratch data, which stays there in namespaces `bench-*` [default: a temporary SQLite file]
    store: Option<String>,

    /// Where `./tests/run` has built the handlers
    #[arg(long, default_value = "target/guests/wasm32-wasip2/guest")]
    handlers: PathBuf,

    /// For throughput: the numbers of jobs to try
    #[arg(long, value_delimiter = ',', default_value = "1,1000,5000,10000")]
    jobs: Vec<u32>,

    /// How many pending runs to compare with 1,000
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u64).range(2_000..=900_000))]
    pending: u64,

    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(2..=100))]
    hosts: u32,

    #[arg(long, default_value_t = 1_024, value_parser = clap::value_parser!(u32).range(2..=1_024))]
    shards: u32,
}

#[derive(Clone, Copy, ValueEnum)]
enum What {
    Idle,
    Throughput,
    Backlog,
    Shards,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let met = match args.what {
        What::Idle => idle::measure(&args),
        What::Throughput => args.jobs.iter().try_fold(true, |met, jobs| Ok(throughput::measure(&args, *jobs)? && met)),
        What::Backlog => backlog::measure(&args),
        What::Shards => shards::measure(&args),
    };
    match met {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn verdict(met: bool) -> &'static str {
    if met { "ok" } else { "MISSED" }
}
