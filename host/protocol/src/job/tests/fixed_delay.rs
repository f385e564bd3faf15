//! A schedule whose next slot comes a fixed time after the last run's end.

use wasmcron_model::Outcome;
use wasmcron_schedule::{Options, Schedule};

use super::{Bench, at, secs};
use crate::client::Brake;
use crate::job::Refusal;
use crate::stored::Ending;
use crate::{Missed, Overlap, Policy, Shards};

fn delayed() -> Policy {
    Policy { schedule: Some(Schedule::parse("@delay 1m", Options::default()).unwrap()), ..Policy::default() }
}

#[test]
fn the_delay_counts_from_the_end_of_the_last_attempt() {
    for overlap in Overlap::ALL.iter().copied() {
        let mut bench = Bench::new(Policy { overlap, retries: 1, backoff: secs(100), ..delayed() });
        [60.0, 200.0].into_iter().for_each(|second| bench.tick(second));
        bench.end(205.0, Outcome::Failed);
        [300.0, 330.0].into_iter().for_each(|second| bench.tick(second));
        assert_eq!((bench.history().as_str(), bench.cursor().next_slot()), ("60 running", None));
        bench.end(333.0, Outcome::Failed);
        bench.tick(392.9);
        assert_eq!(bench.history(), "60 failed");
        bench.tick(393.0);
        assert_eq!(bench.history(), "60 failed, 393 running", "{overlap}");
    }
}

#[test]
fn a_slot_that_waits_and_each_of_its_shards_hold_the_next_one_back() {
    let mut bench = Bench::new(Policy { shards: Shards::Count(2), concurrency: Some(1), ..delayed() });
    [60.0, 200.0].into_iter().for_each(|second| bench.write(second, |transaction| transaction.account()));
    assert_eq!(bench.history(), "60 waiting");
    for end in [300.0, 400.0] {
        bench.tick(end - 10.0);
        assert_eq!(bench.cursor().next_slot(), None);
        bench.end_detached(end, bench.detached().remove(0), Ending::new(Outcome::Succeeded, None));
    }
    assert_eq!(bench.cursor().next_slot(), Some(at(460.0)));
}

#[test]
fn while_nothing_runs_a_slot_comes_after_each_delay() {
    for (missed, expected) in [
        (Missed::Latest, "60 succeeded, 125-185 missed, 245 running"),
        (Missed::All, "60 succeeded, 125-185 missed, 245 running"),
        (Missed::Skip, "60 succeeded, 125-245 missed"),
    ] {
        let mut bench = Bench::new(Policy { missed, ..delayed() });
        bench.tick(60.0);
        bench.end(65.0, Outcome::Succeeded);
        bench.tick(280.0);
        assert_eq!(bench.history(), expected, "{missed}");
        assert_eq!(bench.backfill(281.0, 0.0, 280.0), Err(Refusal::FixedDelay));
    }
    let mut bench = Bench::new(Policy { except: [at(170.0)..at(250.0)].into_iter().collect(), ..delayed() });
    bench.brake(10.0, Brake::Pause);
    bench.brake(130.0, Brake::Resume);
    assert_eq!(bench.cursor().next_to_run(&bench.job().1, at(131.0)), Some(at(300.0)));
    bench.tick(300.0);
    assert_eq!(bench.history(), "60-120 paused, 180-240 calendar, 300 running");
}
