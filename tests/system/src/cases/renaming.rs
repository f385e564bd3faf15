//! `rename`, in either order with the renaming of the job's file.

use serde_json::{Value, json};

use super::EVERY_SLOT;
use super::deleting::records_of;
use crate::harness::{Fleet, MILLISECOND, Run, SECOND, now, wait_till, wait_until};

/// A run with the input 1 counts in the job's state, and a slot does not.
const STEPS: &str = "append:start repeat:0{input}:state-increment log:hello";

/// The job `old` has history, state, a key, a hold and a waiting run when `rename` gives it the name `new`.
fn assert_everything_moves(fleet: &mut Fleet, rename: fn(&Fleet)) {
    fleet.jobs.probe("old", STEPS, EVERY_SLOT);
    fleet.start(&["a", "b"]);
    let (old, new) = (fleet.journal("old"), fleet.journal("new"));
    old.wait_for_count(1, "start");
    let keyed = fleet.cli.trigger("old", &["--key", "k", "--input", "1", "--wait"]);
    fleet.cli.text(&["pause", "old", "--hold"]);
    let waiting = fleet.cli.trigger("old", &["--input", "1"]);

    rename(fleet);

    let renamed = now();
    fleet.cli.wait_for_job("new", |job| job["hosts"] == json!(["a", "b"]) && job["paused"] == true);
    fleet.cli.wait_for_run("new", |run| run.is_skipped_as("paused") && run.slots().any(|slot| slot > renamed));
    assert_eq!(new.all().into_iter().find(|record| record.slot > renamed || record.run == waiting), None);
    assert_eq!((fleet.cli.list("jobs").len(), records_of(fleet, "old")), (1, 0));
    assert!(fleet.cli.refusal(&["trigger", "old"]).contains("new"));
    assert!(fleet.cli.text(&["logs", &keyed]).contains("hello"));
    assert_eq!(fleet.cli.trigger("new", &["--key", "k", "--input", "1"]), keyed);

    fleet.cli.text(&["resume", "new"]);

    let counted = new.wait_for(|record| record.event == "state");
    assert_eq!((counted.run, counted.n), (waiting, 2));
    new.wait_for(|start| start.slot > renamed);
    assert!(old.slots().is_disjoint(&new.slots()), "a slot ran under both names");
    let runs = fleet.cli.runs("new");
    assert!(old.all().iter().all(|record| runs.iter().any(|run| run.id == record.run)), "history is missing");
    let slots = Vec::from_iter(runs.iter().filter(|run| run.origin != "trigger").flat_map(Run::slots));
    assert!(slots.windows(2).all(|pair| pair[1] <= pair[0] + SECOND), "a slot has no row: {runs:#?}");
}

pub fn a_job_that_is_renamed_before_its_file_keeps_everything(fleet: &mut Fleet) {
    assert_everything_moves(fleet, |fleet| {
        fleet.cli.text(&["rename", "old", "new"]);
        // The file that is left over must not bring the old job back.
        wait_until("the hosts to notice", || ["a", "b"].iter().all(|host| fleet.log(host).contains("renamed")));
        fleet.jobs.rename("old.toml", "new.toml");
    });
}

pub fn a_job_that_is_renamed_after_its_file_keeps_everything(fleet: &mut Fleet) {
    assert_everything_moves(fleet, |fleet| {
        fleet.jobs.rename("old.toml", "new.toml");
        fleet.journal("new").wait_for_count(1, "start");
        fleet.cli.text(&["rename", "old", "new", "--yes"]);
    });
}

pub fn a_rename_waits_for_a_running_attempt_which_can_be_cancelled(fleet: &mut Fleet) {
    fleet.jobs.probe("old", "state-increment until-file:{input}", "");
    fleet.set_file("open", true);
    fleet.start(&["a"]);
    let stuck = fleet.cli.trigger("old", &["--input", "never"]);
    let behind = fleet.cli.trigger("old", &["--input", "open"]);
    fleet.journal("old").wait_for_count(1, "state");

    let operator = fleet.spawn(&fleet.cli, &["rename", "old", "new"]);
    wait_until("the rename to be decided", || fleet.cli.text(&["actions"]).contains("rename"));
    drop(operator);
    assert_eq!(fleet.cli.json::<Value>(&["runs", "--status", "running"])[0]["id"], stuck);
    fleet.cli.text(&["cancel", &stuck]);
    fleet.jobs.rename("old.toml", "new.toml");

    let counted = fleet.journal("new").wait_for(|record| record.run == behind);
    assert_eq!((counted.n, fleet.journal("old").all().len()), (2, 1));
    let statuses = Vec::from_iter(fleet.cli.wait_for_ends("new", 2).into_iter().map(|run| run.status));
    assert_eq!(statuses, ["cancelled", "succeeded"]);
}

pub fn a_renamed_dependent_runs_once_after_each_run_upstream(fleet: &mut Fleet) {
    fleet.jobs.probe("parent", "", EVERY_SLOT);
    fleet.jobs.probe("old", "append:start", "after = ['parent']");
    fleet.start(&["a", "b"]);
    let (old, new) = (fleet.journal("old"), fleet.journal("new"));
    old.wait_for_count(1, "start");

    fleet.cli.text(&["rename", "old", "new"]);
    fleet.cli.wait_for_job("new", |job| job["waiting"].as_u64() >= Some(2));
    fleet.jobs.rename("old.toml", "new.toml");

    new.wait_for_count(3, "start");
    let slots = Vec::from_iter(old.all().iter().chain(&new.all()).map(|start| start.slot));
    assert!(slots.windows(2).all(|pair| pair[0] + SECOND == pair[1]), "{slots:#?}");
    fleet.cli.wait_for_job("parent", |job| job["dependents"] == json!(["new"]));
}

/// From afar each step takes so long that kills at growing intervals hit different ones.
pub fn a_host_finishes_a_rename_or_a_deletion_that_was_killed_half_way(fleet: &mut Fleet) {
    const KILLS: u32 = 6;
    let names = |stem: &str| Vec::from_iter((0..KILLS).map(|n| format!("{stem}{n}")));
    let (old, new, doomed) = (names("old"), names("new"), names("doomed"));
    let sources = [&old[..], &doomed].concat();
    sources.iter().for_each(|job| fleet.jobs.probe(job, STEPS, ""));
    fleet.jobs.probe("other", "", "");
    fleet.start(&["a"]);
    sources.iter().for_each(|job| _ = fleet.cli.trigger(job, &["--input", "1", "--wait"]));
    sources.iter().for_each(|job| fleet.jobs.remove(&format!("{job}.toml")));
    sources.iter().for_each(|job| _ = fleet.cli.wait_for_no_host(job));
    let waiting = Vec::from_iter(sources.iter().map(|job| fleet.cli.trigger(job, &["--input", "1"])));
    fleet.stop("a");

    let (far, _proxy) = fleet.cli.at_a_distance(MILLISECOND * 80);
    let start = |n: usize| {
        [fleet.spawn(&far, &["rename", &old[n], &new[n]]), fleet.spawn(&far, &["delete", &doomed[n], "--yes"])]
    };
    let operators = Vec::from_iter((0..old.len()).map(start));
    wait_until("each command to be decided", || {
        let actions: Vec<Value> = fleet.cli.json(&["actions", "--limit", "100"]);
        actions.iter().filter(|action| action["action"] != "trigger").count() == sources.len()
    });
    for pair in operators {
        drop(pair);
        wait_till(now() + MILLISECOND * 700);
    }
    assert!(records_of(fleet, &old[0]) > 0 && records_of(fleet, &doomed[0]) > 0, "no kill came half-way");

    fleet.start(&["b"]);

    let listed = || Vec::from_iter(fleet.cli.list("jobs").iter().map(|job| job["name"].as_str().unwrap().to_owned()));
    wait_until("the host to finish", || listed() == [&new[..], &["other".to_owned()]].concat());
    new.iter().for_each(|job| fleet.jobs.probe(job, STEPS, ""));
    for (job, waiting) in new.iter().zip(waiting) {
        assert_eq!(fleet.cli.wait_for_ends(job, 2).len(), 2);
        let counts = Vec::from_iter(fleet.journal(job).events("state").into_iter().map(|state| (state.run, state.n)));
        assert_eq!(counts, [(waiting, 2)], "{job}");
    }
    wait_until("the deleted jobs' rows to go", || {
        fleet.cli.json::<Vec<Run>>(&["runs", "--limit", "100"]).len() == 2 * new.len()
    });
    assert!(sources.iter().all(|job| records_of(fleet, job) == 0));
}
