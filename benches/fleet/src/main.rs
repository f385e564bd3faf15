//! What pending runs cost, and how evenly shards spread. `docs/fleet.md` has the command and the figures.
//!
//! It only drives a `wasmcron` binary, so its own build profile does not matter.

mod backlog;
mod shards;
mod site;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Measures a wasmcron binary. Exits with 1 if it misses a target.
#[derive(Parser)]
struct Args {
    /// The binary to measure
    wasmcron: PathBuf,

    /// A store for scratch data, which stays there in namespaces `bench-*` [default: a temporary SQLite file]
    store: Option<String>,

    /// The handler from tests/handlers/probe
    #[arg(long, default_value = "target/guests/wasm32-wasip2/guest/probe.wasm")]
    probe: PathBuf,

    /// How many pending runs to compare with 1,000
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u64).range(2_000..=900_000))]
    pending: u64,

    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(2..=100))]
    hosts: u32,

    #[arg(long, default_value_t = 1_024, value_parser = clap::value_parser!(u32).range(2..=1_024))]
    shards: u32,
}

fn main() -> ExitCode {
    let args = Args::parse();
    match backlog::measure(&args).and_then(|met| Ok(shards::measure(&args)? && met)) {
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
