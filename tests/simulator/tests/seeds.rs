//! Random fleets under random faults.

use std::num::NonZero;

use wasmcron_simulator::{run_batch, simulate};

#[test]
fn two_thousand_seeds_keep_every_promise_and_reach_every_rare_branch() {
    let batch = run_batch(0..2_000, std::thread::available_parallelism().map_or(1, NonZero::get), 1);
    if let Some(failure) = batch.failures.first() {
        panic!("{}", failure.story());
    }
    assert_eq!(batch.passed, 2_000);
    assert_eq!(batch.coverage.unreached(), [], "of these:\n{}", batch.coverage);
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..8 {
        let traced = simulate(seed, true);
        assert!(traced == simulate(seed, true), "seed {seed} went another way the second time");
        assert_eq!(traced.coverage, simulate(seed, false).coverage, "tracing changed seed {seed}");
        assert!(traced.trace != simulate(seed + 1, true).trace);
    }
}
