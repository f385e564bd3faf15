//! Jobs whose file is gone, and `delete`.

use serde_json::{Value, json};
use wasmcron_model::Kind;

use super::EVERY_SLOT;
use crate::harness::{Fleet, Run, SECOND, now, wait_till, wait_until};

const YEARLY: &str = "schedule = '0 0 1 1 *'";
const OLD_SLOT: &str = "2020-01-01T00:00:00Z";

fn remove_and_delete(fleet: &Fleet, job: &str) {
    fleet.jobs.remove(&format!("{job}.toml"));
    fleet.cli.wait_for_no_host(job);
    fleet.cli.text(&["delete", job, "--yes"]);
}

fn backfill_old_slot(fleet: &Fleet, job: &str) {
    fleet.cli.wait_for_job(job, |_| true);
    fleet.cli.text(&["backfill", job, "--from", OLD_SLOT, "--to", OLD_SLOT]);
}

/// Counts the job's cursor, open runs, messages and state.
pub(super) fn records_of(fleet: &Fleet, job: &str) -> u64 {
    let own = [Kind::Inbox, Kind::Run, Kind::State].map(|kind| fleet.cli.records(kind, &format!("{job}/")));
    own.iter().sum::<u64>() + fleet.cli.records(Kind::Cursor, job)
}

pub fn a_deleted_job_leaves_nothing_to_the_next_of_its_name(fleet: &mut Fleet) {
    let steps = "append:start state-increment log:hello";
    ["gone", "neighbour"].iter().for_each(|job| fleet.jobs.probe(job, steps, YEARLY));
    fleet.start(&["a"]);
    backfill_old_slot(fleet, "gone");
    let keyed = fleet.cli.trigger("gone", &["--key", "k", "--wait"]);
    let neighbours = fleet.cli.trigger("neighbour", &["--wait"]);
    fleet.cli.text(&["pause", "gone", "--hold"]);
    let waiting = fleet.cli.trigger("gone", &["--input", "waiting"]);

    remove_and_delete(fleet, "gone");

    assert_eq!(Vec::from_iter(fleet.cli.list("jobs").iter().map(|job| &job["name"])), ["neighbour"]);
    let rows: Vec<Value> = fleet.cli.json(&["runs"]);
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["id"])), [&neighbours]);
    [&keyed, &waiting].iter().for_each(|run| _ = fleet.cli.refusal(&["logs", run]));
    assert!(fleet.cli.refusal(&["trigger", "gone"]).contains("no job"));
    assert_eq!(records_of(fleet, "gone") + fleet.cli.records(Kind::Revision, "gone/"), 0);

    fleet.jobs.probe("gone", steps, YEARLY);
    backfill_old_slot(fleet, "gone");
    fleet.cli.text(&["trigger", "gone", "--key", "k", "--wait"]);

    let journal = fleet.journal("gone");
    let [slot, key, slot_again, key_again] = &journal.events("start")[..] else { panic!("{:#?}", journal.all()) };
    assert!(slot.slot == slot_again.slot && slot.run != slot_again.run && key.run != key_again.run);
    assert_eq!(Vec::from_iter(journal.events("state").iter().map(|state| state.n)), [1, 2, 1, 2]);
    assert_eq!(fleet.cli.records(Kind::State, "neighbour/"), 1);
}

pub fn delete_ends_a_jobs_subscriptions_and_keeps_its_dependents(fleet: &mut Fleet) {
    fleet.jobs.probe("parent", "append:start", YEARLY);
    ["child", "gone"].iter().for_each(|job| fleet.jobs.probe(job, "append:start", "after = ['parent']"));
    fleet.start(&["a"]);
    fleet.cli.wait_for_job("parent", |job| job["dependents"].as_array().is_some_and(|all| all.len() == 2));

    remove_and_delete(fleet, "gone");

    fleet.cli.wait_for_job("parent", |job| job["dependents"] == json!(["child"]));
    backfill_old_slot(fleet, "parent");
    let child = fleet.journal("child");
    child.wait_for_count(1, "start");
    assert_eq!((fleet.journal("gone").all().len(), records_of(fleet, "gone")), (0, 0));

    remove_and_delete(fleet, "parent");
    fleet.jobs.probe("parent", "append:start", YEARLY);
    backfill_old_slot(fleet, "parent");
    fleet.cli.trigger("parent", &["--wait"]);

    child.wait_for(|start| start.slot.to_string() != OLD_SLOT);
    let starts = child.all();
    assert!(starts[1..].iter().all(|start| start.run != starts[0].run), "a run's id came again: {starts:#?}");
}

pub fn delete_stops_a_running_attempt(fleet: &mut Fleet) {
    fleet.jobs.probe("one", "tick:100000x20", "");
    fleet.jobs.probe("sharded", "tick:100000x20", "shards = 4");
    fleet.jobs.probe("other", "", "");
    fleet.start(&["a", "b"]);

    for job in ["one", "sharded"] {
        fleet.cli.trigger(job, &[]);
        let journal = fleet.journal(job);
        journal.wait_for(|tick| tick.n == 10);

        remove_and_delete(fleet, job);

        let deleted = now();
        wait_till(deleted + SECOND);
        assert_eq!(journal.all().into_iter().find(|tick| tick.at() > deleted), None);
        assert_eq!(records_of(fleet, job), 0);
    }
    assert_eq!(fleet.cli.json::<Value>(&["runs"]), json!([]));
}

pub fn delete_refuses_a_job_that_a_host_still_holds(fleet: &mut Fleet) {
    fleet.jobs.probe("held", "state-increment", "");
    fleet.start(&["holder"]);
    fleet.cli.trigger("held", &["--wait"]);

    assert!(fleet.cli.refusal(&["delete", "held"]).contains("--yes"));
    assert!(fleet.cli.refusal(&["delete", "held", "--yes"]).contains("holder"));

    fleet.cli.trigger("held", &["--wait"]);
    assert_eq!(Vec::from_iter(fleet.journal("held").all().iter().map(|state| state.n)), [1, 2]);
}

pub fn a_job_with_no_host_says_so_is_pruned_and_keeps_what_waits(fleet: &mut Fleet) {
    fleet.jobs.probe("orphan", "append:start", &format!("{EVERY_SLOT}\nkeep_for = '5s'"));
    fleet.start(&["a"]);
    let journal = fleet.journal("orphan");
    journal.wait_for_count(3, "start");

    // As when the volume with the jobs is not mounted.
    ["orphan.toml", "probe.wasm"].iter().for_each(|file| fleet.jobs.remove(file));

    let job = fleet.cli.wait_for_no_host("orphan");
    assert_eq!((&job["state"], &job["next"]), (&json!("no-host"), &Value::Null));
    let triggered = fleet.cli.output(&["trigger", "orphan", "--input", "waiting"]);
    assert!(triggered.status.success() && String::from_utf8_lossy(&triggered.stderr).contains("host"), "{triggered:?}");
    let ended = || Vec::from_iter(fleet.cli.runs("orphan").into_iter().filter(Run::is_over).map(|run| run.status));
    wait_until("all but the latest success to be pruned", || ended() == ["succeeded"]);

    fleet.jobs.probe("orphan", "append:start", "");
    journal.wait_for(|start| start.input.as_deref() == Some("waiting"));
}

pub fn a_message_to_no_job_expires(fleet: &mut Fleet) {
    fleet.jobs.probe("child", "append:start", "after = ['parent']");
    fleet.start(&["a"]);
    fleet.cli.wait_for_job("child", |_| true);

    wait_until("the child's subscription to go", || fleet.cli.records(Kind::Inbox, "parent/") == 0);

    assert_eq!(fleet.cli.list("jobs").len(), 1);
    fleet.jobs.probe("parent", "", "");
    fleet.cli.trigger("parent", &[]);
    fleet.journal("child").wait_for_count(1, "start");
}
