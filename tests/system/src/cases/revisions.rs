//! The order of a job's revisions, and rollbacks.

use serde_json::{Value, json};

use super::EVERY_SLOT;
use crate::harness::{Fleet, Guest, Host, Jobs, SECOND, now, wait_till};

/// Has the host `old` run the job `tick`, and then the host `new` a later revision, whose records are tagged `second`.
fn deploy_beside_an_old_host(fleet: &mut Fleet, settings: &str) -> Jobs {
    let new = fleet.other_jobs("new");
    new.put("probe.wasm", Guest::SecondProbe.bytes());
    [&fleet.jobs, &new].iter().for_each(|jobs| jobs.probe("tick", "append:start", settings));
    fleet.start(&["old"]);
    fleet.cli.wait_for_job("tick", |job| job["hosts"] == json!(["old"]));
    fleet.start_host(Host { jobs: Some(&new), ..Host::named("new") });
    fleet.cli.wait_for_job("tick", |job| job["hosts"] == json!(["new"]));
    new
}

/// Who changed the job's revision, oldest first.
fn revisers(fleet: &Fleet) -> Vec<String> {
    let actions: Vec<Value> = fleet.cli.json(&["actions", "tick", "--limit", "100"]);
    let changes = actions.iter().rev().filter(|action| action["action"] == "revision");
    changes.map(|action| action["origin"].as_str().unwrap().to_owned()).collect()
}

pub fn a_stale_host_stands_by_however_many_edits_it_has_missed(fleet: &mut Fleet) {
    const EDITS: usize = 34;
    let new = deploy_beside_an_old_host(fleet, EVERY_SLOT);
    fleet.stop("old");
    for edit in 1..=EDITS {
        let revision = fleet.cli.wait_for_job("tick", |_| true)["revision"].clone();
        new.probe("tick", &format!("append:start log:{edit}"), EVERY_SLOT);
        fleet.cli.wait_for_job("tick", |job| job["revision"] != revision);
    }

    fleet.start(&["stale"]);

    fleet.cli.wait_for_job("tick", |job| job["standby"][0]["host"] == "stale");
    let journal = fleet.journal("tick");
    let starts = journal.wait_for_more(3, "start");
    assert_eq!(starts.iter().find(|start| start.host == "stale"), None);
    assert_eq!(revisers(fleet), ["host new"; 1 + EDITS]);
    journal.assert_each_slot_once();
}

pub fn new_hosts_with_old_files_take_over_within_a_second(fleet: &mut Fleet) {
    let new = deploy_beside_an_old_host(fleet, "schedule = '@every 100ms'");
    fleet.stop("old");
    fleet.start_host(Host { jobs: Some(&new), ..Host::named("newer") });
    fleet.start(&["back", "back-too"]);
    fleet.cli.wait_for_hosts("tick", &["new", "newer"]);
    let journal = fleet.journal("tick");
    fleet.stop("new");
    journal.wait_for_more(10, "start");

    let stopping = now();
    fleet.stop("newer");

    let first = journal.wait_for(|start| start.host.starts_with("back"));
    assert!((stopping..stopping + SECOND).contains(&first.at()), "the last host stopped at {stopping}: {first:?}");
    assert_eq!(first.tag, "original");
    journal.assert_no_slot_doubled();
    let revisers = revisers(fleet);
    assert!(matches!(&revisers[..], [new, back] if new == "host new" && back.starts_with("host back")), "{revisers:?}");

    // A host of the later revision that was only restarting takes the job back.
    fleet.start_host(Host { jobs: Some(&new), ..Host::named("returned") });
    assert_eq!(journal.wait_for(|start| start.host == "returned").tag, "second");
}

pub fn a_host_that_stood_by_waits_a_minute(fleet: &mut Fleet) {
    deploy_beside_an_old_host(fleet, EVERY_SLOT);
    let journal = fleet.journal("tick");
    journal.wait_for(|start| start.host == "new");

    let stopping = now();
    fleet.stop("new");

    wait_till(stopping + SECOND * 60);
    let first = journal.wait_for(|start| start.host == "old" && start.at() > stopping);
    assert!((stopping + SECOND * 60..stopping + SECOND * 65).contains(&first.at()), "{stopping}: {first:?}");
    journal.wait_for(|start| start.slot > first.at());
    journal.assert_no_slot_doubled();
    assert_eq!(revisers(fleet), ["host new", "host old"]);
}
