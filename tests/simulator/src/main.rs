//! Runs a range of seeds.

use std::io::{self, Write};
use std::num::NonZero;
use std::ops::Range;
use std::process::ExitCode;
use std::time::Instant;

use wasmcron_simulator::{Failure, run_batch, simulate};

const USAGE: &str = "\
usage: wasmcron-simulator [--from N] [--seeds N] [--threads N] [--failures N] [--trace]

  --from N      the first seed (0)
  --seeds N     how many seeds to run (2000)
  --threads N   how many to run at once (one for each core)
  --failures N  stop once this many have failed (1)
  --trace       print all that happens, one seed after the other";

/// A batch this large must reach every rare branch.
const COVERING_SEEDS: u64 = 2_000;
const MAX_THREADS: u64 = 1_024;

struct Options {
    seeds: Range<u64>,
    threads: usize,
    failures: usize,
    trace: bool,
}

fn parse(mut args: impl Iterator<Item = String>) -> Result<Options, String> {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get) as u64;
    let (mut from, mut seeds, mut threads, mut failures, mut trace) = (0, COVERING_SEEDS, cores, 1, false);
    while let Some(flag) = args.next() {
        let (number, allowed) = match flag.as_str() {
            "--from" => (&mut from, 0..=u64::MAX),
            "--seeds" => (&mut seeds, 1..=u64::MAX),
            "--threads" => (&mut threads, 1..=MAX_THREADS),
            "--failures" => (&mut failures, 1..=u32::MAX.into()),
            "--trace" => {
                trace = true;
                continue;
            }
            _ => return Err(format!("unknown argument {flag:?}")),
        };
        let value = args.next().and_then(|value| value.parse().ok()).filter(|value| allowed.contains(value));
        *number = value.ok_or(format!("{flag} takes a whole number from {} to {}", allowed.start(), allowed.end()))?;
    }
    Ok(Options {
        seeds: from..from.saturating_add(seeds),
        threads: threads as usize,
        failures: failures as usize,
        trace,
    })
}

/// Returns whether every seed passed.
fn trace(seeds: Range<u64>, out: &mut impl Write) -> io::Result<bool> {
    for seed in seeds {
        let report = simulate(seed, true);
        writeln!(out, "{}", report.trace.join("\n"))?;
        if let Err(violation) = report.verdict {
            writeln!(out, "{}", Failure { seed, violation })?;
            return Ok(false);
        }
        writeln!(out, "seed {seed} passed")?;
    }
    Ok(true)
}

fn run(options: Options, out: &mut impl Write) -> io::Result<bool> {
    let began = Instant::now();
    let batch = run_batch(options.seeds, options.threads, options.failures);
    match &batch.failures[..] {
        [] => write!(out, "{}", batch.coverage)?,
        [first, others @ ..] => {
            writeln!(out, "{}", first.story())?;
            others.iter().try_for_each(|failure| writeln!(out, "{failure}"))?;
        }
    }
    writeln!(out, "{} seeds passed and {} failed in {:.1?}", batch.passed, batch.failures.len(), began.elapsed())?;
    let unreached = if batch.passed >= COVERING_SEEDS { batch.coverage.unreached() } else { Vec::new() };
    if !unreached.is_empty() {
        writeln!(out, "no seed reached {unreached:?}")?;
    }
    Ok(batch.failures.is_empty() && unreached.is_empty())
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    let out = &mut io::stdout();
    let passed = match parse(args.iter().cloned()) {
        _ if args.iter().any(|arg| arg == "--help" || arg == "-h") => writeln!(out, "{USAGE}").map(|()| true),
        Ok(options) if options.trace => trace(options.seeds, out),
        Ok(options) => run(options, out),
        Err(problem) => {
            eprintln!("{problem}\n\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    if passed.unwrap_or(false) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
