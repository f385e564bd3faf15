//! Running seeds.

use std::fmt;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use crate::chaos::Chaos;
use crate::{Check, Checked, Coverage, Violation, World};

/// How much of a trace a failure shows.
const TAIL: usize = 60;

/// What one seed did.
#[derive(Debug, PartialEq, Eq)]
pub struct Report {
    pub verdict: Checked,
    pub coverage: Coverage,
    /// Empty unless it was asked for.
    pub trace: Vec<String>,
}

/// The same seed always gives the same report, traced or not.
pub fn simulate(seed: u64, trace: bool) -> Report {
    let mut world = World::new(seed);
    world.trace = trace.then(Vec::new);
    world.network.wakes = seed.is_multiple_of(3);
    let story = AssertUnwindSafe(|| {
        let jobs = Chaos::new(&mut world).run()?;
        world.settle(&jobs)
    });
    let panicked = |_| Err(Violation { check: Check::Panic, what: "see the message above".into() });
    let verdict = catch_unwind(story).unwrap_or_else(panicked);
    Report { verdict, coverage: world.judge.coverage, trace: world.trace.unwrap_or_default() }
}

#[derive(Debug, Default)]
pub struct Batch {
    pub passed: u64,
    pub coverage: Coverage,
    /// In the order of their seeds.
    pub failures: Vec<Failure>,
}

#[derive(Debug)]
pub struct Failure {
    pub seed: u64,
    pub violation: Violation,
}

/// Begins no further seed once `max_failures` have failed.
pub fn run_batch(seeds: Range<u64>, threads: usize, max_failures: usize) -> Batch {
    let shared = Mutex::new((seeds, Batch::default()));
    let lock = || shared.lock().expect("no seed runs under the lock");
    let next = || {
        let (seeds, batch) = &mut *lock();
        seeds.next().filter(|_| batch.failures.len() < max_failures)
    };
    let work = || {
        while let Some(seed) = next() {
            let report = simulate(seed, false);
            let (_, batch) = &mut *lock();
            batch.coverage.add(&report.coverage);
            match report.verdict {
                Ok(()) => batch.passed += 1,
                Err(violation) => batch.failures.push(Failure { seed, violation }),
            }
        }
    };
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
    let mut batch = std::mem::take(&mut lock().1);
    batch.failures.sort_by_key(|failure| failure.seed);
    batch
}

impl Failure {
    /// Replays the seed, and tells what led up to the failure.
    pub fn story(&self) -> String {
        let trace = simulate(self.seed, true).trace;
        let tail = trace[trace.len().saturating_sub(TAIL)..].join("\n");
        let replay = format!("cargo run -p wasmcron-simulator -- --from {} --seeds 1 --trace", self.seed);
        format!("{tail}\n{self}\nfor the whole trace: {replay}")
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seed {} breaks {}", self.seed, self.violation)
    }
}
