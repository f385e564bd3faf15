//! Hosts that hold different files.

use super::EVERY_SLOT;
use crate::harness::{Fleet, Guest, Host, Jobs, SECOND, now, wait_till, wait_until};

fn restart(fleet: &mut Fleet, name: &str, jobs: &Jobs) {
    fleet.stop(name);
    start(fleet, name, jobs);
}

fn start(fleet: &mut Fleet, name: &str, jobs: &Jobs) {
    fleet.start_host(Host { jobs: Some(jobs), ..Host::named(name) });
}

pub fn a_rolling_deploy_doubles_no_slot_and_never_falls_back(fleet: &mut Fleet) {
    let (old, new) = (fleet.jobs.clone(), fleet.other_jobs("new"));
    new.put("probe.wasm", Guest::SecondProbe.bytes());
    [&old, &new].iter().for_each(|jobs| jobs.probe("tick", "append:start", EVERY_SLOT));
    fleet.start(&["a", "b", "c"]);
    let journal = fleet.journal("tick");
    journal.wait_for_count(1, "start");

    restart(fleet, "a", &new);
    journal.wait_for(|start| start.tag == "second");
    // The only host that the deploy has reached restarts, and so does one that it has not. The other order is a rollback.
    restart(fleet, "a", &new);
    journal.wait_for_more(1, "start");
    restart(fleet, "b", &old);
    journal.wait_for_more(1, "start");
    restart(fleet, "b", &new);
    restart(fleet, "c", &new);

    let starts = journal.wait_for_more(2, "start");
    assert!(starts.is_sorted_by_key(|start| start.tag == "second"), "the old code came back: {starts:#?}");
    journal.assert_each_slot_once();
    fleet.cli.assert_accounts_for("tick", &journal);
}

pub fn each_job_runs_wherever_its_handler_is(fleet: &mut Fleet) {
    let [left, right] = ["left", "right"].map(|job| {
        let jobs = fleet.other_jobs(job);
        jobs.probe(job, "append:start", EVERY_SLOT);
        jobs
    });
    start(fleet, "a", &left);
    start(fleet, "b", &right);
    ["left", "right"].iter().for_each(|job| _ = fleet.journal(job).wait_for_count(2, "start"));

    start(fleet, "c", &left);
    fleet.stop("a");
    start(fleet, "d", &right);
    fleet.stop("b");

    for (job, hosts) in [("left", ["a", "c"]), ("right", ["b", "d"])] {
        let journal = fleet.journal(job);
        let starts = journal.wait_for_more(2, "start");
        assert!(starts.iter().all(|start| hosts.contains(&&*start.host)), "{starts:#?}");
        journal.assert_each_slot_once();
    }
}

pub fn waiting_runs_outlive_the_removal_of_their_handler(fleet: &mut Fleet) {
    fleet.jobs.probe("other", "", "");
    fleet.jobs.probe("later", "append:start", "");
    fleet.start(&["a"]);
    let due = now() + SECOND * 6;
    let id = fleet.cli.trigger("later", &["--at", &due.to_string(), "--input", "order 7"]);

    fleet.jobs.remove("later.toml");
    wait_until("the job to be flagged", || fleet.cli.text(&["jobs"]).contains("no host"));
    wait_till(due + SECOND);
    assert_eq!(fleet.cli.runs("later")[0].status, "waiting");
    fleet.jobs.probe("later", "append:start", "");

    let start = fleet.journal("later").wait_for_attempt(1);
    assert_eq!((start.run, start.slot, start.input.as_deref()), (id, due, Some("order 7")));
}
