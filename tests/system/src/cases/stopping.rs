//! P4 when a host is asked to stop.

use rustix::process::Signal;
use wasmcron_model::Time;

use super::EVERY_SLOT;
use crate::harness::{Fleet, GRACE, Host, MILLISECOND, Record, SECOND, now, wait_until};

/// A hand-over costs neither a retry nor a takeover, so two of them fit into these.
const NO_SPARE_ATTEMPTS: &str = "retries = 0\ntakeovers = 1";

pub fn a_handler_that_sees_stopping_hands_over_at_once(fleet: &mut Fleet) {
    let steps = "append:start 1@until-stopping 1@fail 2@until-stopping 2@fail";
    fleet.jobs.probe("long", steps, NO_SPARE_ATTEMPTS);
    ["a", "b", "c"].into_iter().for_each(|name| fleet.start_host(patient(name)));
    fleet.cli.trigger("long", &[]);

    for attempt in [1, 2] {
        let (signalled, next) = hand_over(fleet, attempt);
        assert!(next.at() < signalled + SECOND, "it waited for {:?}", next.at().since(signalled));
    }

    assert_eq!(fleet.cli.wait_for_end("long").outcomes(), ["handed-over", "handed-over", "succeeded"]);
    assert_eq!(fleet.journal("long").events("stopping").len(), 2);
}

pub fn a_run_that_outlasts_the_grace_is_handed_over(fleet: &mut Fleet) {
    let steps = "append:start 1@resume-count:200x200 2@resume-count:200x200 resume-count:200x0";
    fleet.jobs.probe("long", steps, NO_SPARE_ATTEMPTS);
    fleet.start(&["a", "b", "c"]);
    fleet.cli.trigger("long", &[]);

    for attempt in [1, 2] {
        let (signalled, next) = hand_over(fleet, attempt);
        let waited = next.at().since(signalled);
        assert!((GRACE..GRACE + SECOND).contains(&waited), "it waited for {waited:?}");
    }

    assert_eq!(fleet.cli.wait_for_end("long").outcomes(), ["handed-over", "handed-over", "succeeded"]);
    fleet.journal("long").assert_counted_to(200);
    fleet.journal("long").assert_one_at_a_time();
}

/// Stops the host of this attempt. Returns when that was asked for, and the next attempt's first record.
#[track_caller]
fn hand_over(fleet: &mut Fleet, attempt: u32) -> (Time, Record) {
    let journal = fleet.journal("long");
    let host = journal.wait_for_attempt(attempt).host;
    let signalled = now();
    fleet.stop(&host);
    // Releasing its lease is the last thing that a host does.
    let released = now();
    let next = journal.wait_for_attempt(attempt + 1);
    assert!(
        next.at() <= released + MILLISECOND * 250,
        "it restarted {:?} after the release",
        next.at().since(released)
    );
    (signalled, next)
}

pub fn a_run_that_ends_within_the_grace_stays(fleet: &mut Fleet) {
    fleet.jobs.probe("long", "append:start until-stopping sleep:3000 append:end", "");
    fleet.jobs.probe("tick", "append:start", EVERY_SLOT);
    fleet.start_host(patient("a"));
    fleet.cli.trigger("long", &[]);
    let (long, tick) = (fleet.journal("long"), fleet.journal("tick"));
    long.wait_for_attempt(1);
    tick.wait_for_attempt(1);

    fleet.stop("a");

    assert_eq!(fleet.cli.runs("long")[0].outcomes(), ["succeeded"]);
    assert_eq!(long.events("end").len(), 1);
    let noticed = long.events("stopping")[0].at();
    assert!(tick.slots().last() <= Some(&noticed), "a host that was stopping claimed a slot");
}

pub fn a_second_signal_skips_the_grace(fleet: &mut Fleet) {
    fleet.jobs.probe("long", "append:start 1@sleep:600000", "");
    ["a", "b"].into_iter().for_each(|name| fleet.start_host(patient(name)));
    fleet.cli.trigger("long", &[]);
    let host = fleet.journal("long").wait_for_attempt(1).host;

    fleet.signal(&host, Signal::INT);
    wait_until("the first signal to be taken", || fleet.log(&host).contains("stopping"));
    fleet.signal(&host, Signal::INT);

    assert_eq!(fleet.wait_for_exit(&host).code(), Some(0));
    assert_ne!(fleet.journal("long").wait_for_attempt(2).host, host);
    assert_eq!(fleet.cli.wait_for_end("long").outcomes(), ["handed-over", "succeeded"]);
}

/// A host whose grace is longer than any test.
fn patient(name: &str) -> Host<'_> {
    Host { grace: SECOND * 600, ..Host::named(name) }
}
