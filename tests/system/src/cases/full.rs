//! A store with room for a few MiB, which one job's history fills.

use super::EVERY_SECOND;
use crate::harness::{Fleet, SECOND, now, wait_till, wait_until};

const STEPS: &str = "append:start long-result:60000";
const SCHEDULE: &str = "schedule = '@every 100ms'";

/// Returns once the fleet has come to a halt, with how many runs that took.
fn fill(fleet: &mut Fleet) -> usize {
    fleet.jobs.probe("hog", STEPS, SCHEDULE);
    fleet.jobs.probe("neighbour", "append:start", EVERY_SECOND);
    fleet.start(&["a", "b"]);
    let journal = fleet.journal("hog");
    journal.wait_for_count(15, "start");
    wait_until("the store to be full", || journal.all().last().is_some_and(|start| now() > start.at() + SECOND * 3));
    assert!(fleet.hosts().iter().any(|host| fleet.log(host).contains("keep less history")));
    assert!(!fleet.cli.runs("hog").is_empty(), "a full store must still be read");
    journal.all().len()
}

fn assert_works_again(fleet: &Fleet) {
    let neighbour = fleet.journal("neighbour");
    neighbour.wait_for_more(2, "start");
    neighbour.assert_no_slot_doubled();
    fleet.cli.assert_accounts_for("neighbour", &neighbour);
    fleet.cli.trigger("neighbour", &["--wait"]);
    assert!(fleet.hosts().iter().all(|host| !fleet.log(host).contains("lease lost")));
}

pub fn a_full_store_recovers_when_history_is_lowered(fleet: &mut Fleet) {
    let fitted = fill(fleet);

    fleet.jobs.probe("hog", STEPS, "schedule = '@every 400ms'\nhistory = 2");

    let journal = fleet.journal("hog");
    journal.wait_for_more(2, "start");
    assert_works_again(fleet);
    // The lower limit stays in force now that there is room, or the store would fill again.
    wait_till(now() + SECOND * 6);
    assert!(fleet.cli.runs("hog").len() <= 12, "{} rows, and {fitted} filled the store", fleet.cli.runs("hog").len());
    journal.assert_no_slot_doubled();
}

pub fn a_full_store_recovers_when_a_job_is_deleted(fleet: &mut Fleet) {
    fill(fleet);

    fleet.cli.text(&["pause", "hog", "--hold"]);
    fleet.jobs.remove("hog.toml");
    fleet.cli.wait_for_no_host("hog");
    fleet.cli.text(&["delete", "hog", "--yes"]);

    assert_works_again(fleet);
    assert_eq!(fleet.cli.list("jobs").len(), 1);
}
