//! A job that takes longer than its interval, under each `overlap` policy.

use super::EVERY_SECOND;
use crate::harness::{Fleet, Journal, SECOND};

fn start(fleet: &mut Fleet, overlap: &str, steps: &str) -> Journal {
    fleet.jobs.probe("slow", steps, &format!("{EVERY_SECOND}\noverlap = '{overlap}'\nmissed = 'all'"));
    fleet.start(&["a", "b", "c"]);
    fleet.journal("slow")
}

pub fn skip_holds_for_the_whole_fleet_and_for_triggers(fleet: &mut Fleet) {
    let journal = start(fleet, "skip", "append:start tick:23x100 append:end");
    journal.wait_for_count(2, "start");
    fleet.cli.assert_accounts_for("slow", &journal);
    assert!(fleet.cli.runs("slow").iter().any(|run| run.is_skipped_as("overlap")));

    let triggered = fleet.cli.trigger("slow", &["--input", "extra"]);

    let end = journal.wait_for(|record| record.run == triggered && record.event == "end");
    assert_eq!(end.input.as_deref(), Some("extra"));
    journal.assert_no_slot_doubled();
    journal.assert_one_at_a_time();
}

pub fn queue_runs_every_slot_in_turn(fleet: &mut Fleet) {
    let journal = start(fleet, "queue", "append:start tick:15x100 append:end");

    let starts = journal.wait_for_count(4, "start");

    assert!(journal.events("end").len() >= 3);
    assert!(starts.is_sorted_by_key(|start| start.slot), "{starts:#?}");
    assert!(starts[3].at() > starts[3].slot + SECOND, "nothing had to wait");
    journal.assert_each_slot_once();
    journal.assert_one_at_a_time();
    fleet.cli.assert_accounts_for("slow", &journal);
}

pub fn allow_runs_side_by_side(fleet: &mut Fleet) {
    let journal = start(fleet, "allow", "append:start sleep:3500 append:end");

    journal.wait_for_count(2, "end");

    let started_before_any_end = journal.all().iter().take_while(|record| record.event == "start").count();
    assert!(started_before_any_end >= 2);
    journal.assert_each_slot_once();
    fleet.cli.assert_accounts_for("slow", &journal);
}

pub fn replace_ends_the_old_run_first(fleet: &mut Fleet) {
    let journal = start(fleet, "replace", "append:start tick:1000x100");

    let starts = journal.wait_for_count(4, "start");

    journal.assert_no_slot_doubled();
    journal.assert_one_at_a_time();
    for start in &starts[..3] {
        let run = fleet.cli.wait_for_run("slow", |run| run.id == start.run);
        assert_eq!((run.status.as_str(), run.outcomes()), ("cancelled", vec!["replaced"]));
    }
    fleet.cli.assert_accounts_for("slow", &journal);
}
