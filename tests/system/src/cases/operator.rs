//! Commands, which reach the hosts through the store alone.

use serde_json::Value;
use wasmcron_model::{Kind, Time};

use super::{EVERY_SECOND, EVERY_SLOT};
use crate::harness::{Fleet, MILLISECOND, Run, SECOND, now, wait_till, wait_until};

/// Pauses the job until at least three slots were skipped. Returns those slots' row.
fn pause_for_a_while(fleet: &Fleet, job: &str) -> Run {
    fleet.cli.text(&["pause", job]);
    fleet.cli.wait_for_run(job, |run| run.is_skipped_as("paused") && run.count >= 3);
    fleet.cli.text(&["resume", job]);
    fleet.cli.wait_for_run(job, |run| run.is_skipped_as("paused"))
}

pub fn pause_and_resume_hold_for_the_whole_fleet(fleet: &mut Fleet) {
    fleet.jobs.probe("tick", "append:start", EVERY_SLOT);
    fleet.start(&["a", "b", "c"]);
    let journal = fleet.journal("tick");
    let runner = journal.wait_for_attempt(1).host;

    fleet.cli.text(&["pause", "tick"]);
    let paused = now();
    fleet.stop(&runner);
    fleet.start(&[&runner]);
    fleet.cli.wait_for_run("tick", |run| run.is_skipped_as("paused") && run.count >= 3);
    let resumed = now();
    fleet.cli.text(&["resume", "tick"]);

    journal.wait_for(|start| start.slot > resumed + SECOND);
    assert_eq!(journal.slots().range(paused..resumed).next(), None, "a slot ran during the pause");
    journal.assert_no_slot_doubled();
    fleet.cli.assert_accounts_for("tick", &journal);
}

pub fn cancel_stops_a_run_and_retry_resumes_it(fleet: &mut Fleet) {
    fleet.jobs.probe("long", "append:start 1@resume-count:60x500 resume-count:60x0", "retries = 3");
    fleet.start(&["a", "b"]);
    let id = fleet.cli.trigger("long", &[]);
    let behind = fleet.cli.trigger("long", &[]);
    let journal = fleet.journal("long");
    let runner = journal.wait_for(|record| record.n == 2).host;

    fleet.cli.text(&["cancel", &behind]);
    fleet.cli.text(&["cancel", &id]);
    let run = fleet.cli.wait_for_run("long", |run| run.id == id && run.is_over());
    assert_eq!((run.status.as_str(), run.outcomes()), ("cancelled", vec!["cancelled"]));

    fleet.stop(&runner);
    assert!(journal.all().iter().all(|record| record.at() <= run.attempts[0].ended.unwrap() + SECOND / 10));
    fleet.cli.text(&["retry", &id]);

    let run = fleet.cli.wait_for_run("long", |run| run.id == id && run.status == "succeeded");
    assert_eq!(run.outcomes(), ["cancelled", "succeeded"]);
    journal.assert_counted_to(60);
    assert!(journal.all().iter().all(|record| record.run == id), "the run that was cancelled while it waited ran");
}

pub fn a_host_finishes_an_order_whose_giver_was_killed(fleet: &mut Fleet) {
    fleet.jobs.probe("remind", "", "");
    fleet.jobs.probe("plan", "repeat:600:enqueue:remind,in=3600000", "allow.jobs = ['remind']");
    fleet.start(&["a"]);
    fleet.cli.wait_for_job("remind", |_| true);
    fleet.cli.trigger("plan", &["--wait"]);
    fleet.stop("a");

    let (far, _proxy) = fleet.cli.at_a_distance(MILLISECOND * 80);
    let operator = fleet.spawn(&far, &["cancel", "--job", "remind", "--yes"]);
    let orders = |fleet: &Fleet| {
        fleet.cli.json::<Vec<Value>>(&["actions", "remind"]).iter().filter(|it| it["action"] == "cancel").count()
    };
    wait_until("the order to be given", || orders(fleet) > 0);
    drop(operator);
    assert!(fleet.cli.records(Kind::Order, "") > 0, "the kill did not come half-way");

    fleet.start(&["b"]);

    let cancelled = || fleet.cli.json::<Vec<Run>>(&["runs", "remind", "--status", "cancelled", "--limit", "999"]).len();
    wait_until("the host to finish", || cancelled() == 600);
    assert_eq!((orders(fleet), fleet.cli.records(Kind::Order, "")), (1, 0));
}

pub fn the_same_key_twice_is_one_run(fleet: &mut Fleet) {
    fleet.jobs.probe("charge", "append:start", "");
    fleet.start(&["a", "b"]);

    let first = fleet.cli.trigger("charge", &["--key", "order-7", "--wait"]);
    let again = fleet.cli.trigger("charge", &["--key", "order-7"]);
    let other = fleet.cli.trigger("charge", &["--key", "order-8", "--wait"]);

    assert_eq!(again, first);
    assert_eq!(Vec::from_iter(fleet.journal("charge").all().into_iter().map(|start| start.run)), [first, other]);
}

pub fn backfill_runs_only_the_slots_that_never_ran(fleet: &mut Fleet) {
    fleet.jobs.probe("tick", "append:start", EVERY_SLOT);
    fleet.start(&["a", "b"]);
    let journal = fleet.journal("tick");
    let from = journal.wait_for_attempt(1).slot - SECOND * 2;
    let to = pause_for_a_while(fleet, "tick").slots().last().unwrap();

    for _ in 0..2 {
        fleet.cli.text(&["backfill", "tick", "--from", &from.to_string(), "--to", &to.to_string()]);
    }

    let asked = now();
    journal.wait_for(|start| start.slot == to);
    journal.wait_for(|start| start.slot > asked);
    assert_eq!(journal.slots().first(), Some(&from));
    journal.assert_each_slot_once();
    fleet.cli.assert_accounts_for("tick", &journal);
}

pub fn why_explains_each_slot(fleet: &mut Fleet) {
    fleet.jobs.probe("slow", "append:start sleep:1500", EVERY_SECOND);
    fleet.jobs.probe("broken", "fail:no-such-table", EVERY_SECOND);
    fleet.start(&["first-host"]);
    fleet.cli.wait_for_job("slow", |_| true);
    let succeeded = fleet.cli.wait_for_run("slow", |run| run.status == "succeeded");
    let overlapped = fleet.cli.wait_for_run("slow", |run| run.is_skipped_as("overlap"));
    let failed = fleet.cli.wait_for_run("broken", |run| run.status == "failed");
    let paused = pause_for_a_while(fleet, "slow");
    fleet.stop("first-host");
    let down = now();
    wait_till(down + SECOND * 2);
    fleet.start(&["second-host"]);
    let missed = fleet.cli.wait_for_run("slow", |run| run.is_skipped_as("missed"));

    let explains = |job, slot: Time, words: &[&str]| {
        let answer = fleet.cli.text(&["why", job, &slot.to_string()]);
        assert!(words.iter().all(|word| answer.contains(word)), "{words:?} are not all in: {answer}");
    };
    explains("slow", succeeded.slot, &["first-host", "succeeded"]);
    explains("broken", failed.slot, &["first-host", "no-such-table"]);
    explains("slow", overlapped.slot, &["overlap"]);
    explains("slow", paused.slot + SECOND, &["paused"]);
    explains("slow", missed.slot, &["missed"]);
}
