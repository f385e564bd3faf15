//! A store whose clock is a year ahead for a while.

use std::time::Duration;

use wasmcron_model::Time;

use super::EVERY_SECOND;
use crate::harness::{Fleet, Host, SECOND, now, wait_till, wait_until};

pub const YEAR: Duration = Duration::from_secs(365 * 86_400);

/// Starts the host `a`, and gives the fleet what a wrong clock could harm: slots, a delayed run and history.
pub fn start_with_much_to_lose(fleet: &mut Fleet) {
    fleet.jobs.probe("tick", "append:start", EVERY_SECOND);
    ["later", "done"].iter().for_each(|job| fleet.jobs.probe(job, "append:start", ""));
    fleet.start(&["a"]);
    fleet.cli.trigger("later", &["--in", "30d"]);
    (0..3).for_each(|_| _ = fleet.cli.trigger("done", &["--wait"]));
    fleet.journal("tick").wait_for_count(2, "start");
}

/// The clock is right again.
pub fn assert_unharmed(fleet: &Fleet) {
    let (tick, corrected) = (fleet.journal("tick"), now());
    tick.wait_for(|start| start.slot > corrected + SECOND * 2);
    assert!(tick.slots().last() <= Some(&now()), "a slot started early");
    tick.assert_no_slot_doubled();
    fleet.cli.assert_accounts_for("tick", &tick);
    assert_eq!(fleet.journal("later").all(), []);
    assert_eq!(fleet.cli.runs("later")[0].status, "waiting");
    assert_eq!(fleet.cli.runs("done").len(), fleet.journal("done").all().len(), "history was pruned");
}

fn restart_a_year_ahead(fleet: &mut Fleet) {
    fleet.stop("a");
    fleet.start_host(Host { skew: YEAR.as_secs().cast_signed(), ..Host::named("a") });
}

pub fn a_short_start_a_year_ahead_harms_nothing(fleet: &mut Fleet) {
    start_with_much_to_lose(fleet);

    restart_a_year_ahead(fleet);
    wait_till(now() + SECOND * 5);
    assert!(fleet.log("a").contains("clock"));
    fleet.stop("a");
    fleet.start(&["a"]);

    assert_unharmed(fleet);
}

/// So short a gap may be true, so the host goes on at once.
pub fn a_start_four_months_ahead_prunes_nothing(fleet: &mut Fleet) {
    start_with_much_to_lose(fleet);
    fleet.stop("a");

    fleet.start_host(Host { skew: 120 * 86_400, ..Host::named("a") });

    fleet.journal("tick").wait_for_more(4, "start");
    assert_eq!(fleet.cli.runs("done").len(), 3);
}

/// After a while the host has to believe its clock, since the machine may really have been off for a year.
pub fn jobs_go_on_within_a_minute_after_a_long_start_a_year_ahead(fleet: &mut Fleet) {
    start_with_much_to_lose(fleet);
    let tick = fleet.journal("tick");
    restart_a_year_ahead(fleet);
    wait_till(now() + SECOND * 25);
    let early = tick.wait_for(|start| start.slot > now() + YEAR / 2).slot;
    tick.wait_for(|start| start.slot > early + SECOND * 3);
    fleet.stop("a");

    let corrected = now();
    fleet.start(&["a"]);

    wait_till(corrected + SECOND * 25);
    let first = tick.wait_for(|start| (corrected..early).contains(&start.slot));
    assert!(first.at() < corrected + SECOND * 60, "{first:?}");
    tick.wait_for_more(2, "start");
    tick.assert_no_slot_doubled();
    let is_true = |slot: &Time| *slot < early - YEAR / 2;
    wait_until("the row of the skipped year to be repaired", || {
        fleet.cli.runs("tick").iter().all(|run| !is_true(&run.slot) || run.count < 120)
    });
    fleet.cli.trigger("done", &["--wait"]);
    assert_eq!(fleet.cli.runs("done").len(), 4, "history was pruned by the wrong clock");
}
