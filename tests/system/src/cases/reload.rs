//! Changing files under running hosts.

use std::fs;

use super::EVERY_SLOT;
use crate::harness::{Fleet, Guest, SECOND, now, wait_until};

pub fn a_replaced_handler_takes_over_while_running_attempts_finish(fleet: &mut Fleet) {
    fleet.jobs.probe("tick", "append:start", EVERY_SLOT);
    fleet.jobs.probe("long", "append:start until-stopping append:end", "");
    fleet.start(&["a", "b", "c"]);
    fleet.cli.trigger("long", &[]);
    let (tick, long) = (fleet.journal("tick"), fleet.journal("long"));
    let runner = long.wait_for_attempt(1).host;
    tick.wait_for_count(2, "start");

    // Overwritten in place, as `cp` does it.
    fs::write(fleet.jobs.path().join("probe.wasm"), Guest::SecondProbe.bytes()).unwrap();

    tick.wait_for(|start| start.tag == "second");
    let starts = tick.wait_for_more(2, "start");
    assert!(starts.is_sorted_by_key(|start| start.tag == "second"), "the old code came back: {starts:#?}");
    tick.assert_each_slot_once();
    fleet.cli.assert_accounts_for("tick", &tick);

    fleet.stop(&runner);
    assert_eq!(Vec::from_iter(long.events("end").iter().map(|end| (end.attempt, &*end.tag))), [(1, "original")]);
}

pub fn a_broken_file_leaves_the_last_good_version_running(fleet: &mut Fleet) {
    fleet.jobs.probe("tick", "append:start", EVERY_SLOT);
    fleet.start(&["a", "b"]);
    let journal = fleet.journal("tick");
    journal.wait_for_count(1, "start");
    let shown = |fleet: &Fleet, texts: &[&str]| {
        wait_until("`wasmcron jobs` to show the error", || {
            let output = fleet.cli.text(&["jobs"]);
            texts.iter().all(|text| output.contains(text))
        });
        journal.wait_for_more(2, "start").pop().unwrap().tag
    };

    fleet.jobs.probe("tick", "append:start", "shedule = '@hourly'");
    assert_eq!(shown(fleet, &["tick.toml:4", "shedule"]), "original");

    fleet.jobs.put("probe.wasm", &Guest::Probe.bytes()[..5_000]);
    fleet.jobs.probe("tick", "append:start", EVERY_SLOT);
    assert_eq!(shown(fleet, &["probe.wasm"]), "original");

    fleet.jobs.put("probe.wasm", Guest::SecondProbe.bytes());
    journal.wait_for(|start| start.tag == "second");
    wait_until("the error to go", || !fleet.cli.text(&["jobs"]).contains("probe.wasm"));
    journal.assert_each_slot_once();
}

pub fn jobs_come_and_go_with_their_files(fleet: &mut Fleet) {
    fleet.jobs.probe("steady", "append:start", EVERY_SLOT);
    fleet.start(&["a", "b"]);
    let (steady, passing) = (fleet.journal("steady"), fleet.journal("passing"));

    let added = now();
    fleet.jobs.probe("passing", "append:start", EVERY_SLOT);
    assert!(passing.wait_for_attempt(1).slot > added, "a new job made up slots from before it existed");

    fleet.jobs.remove("passing.toml");
    wait_until("both hosts to notice", || ["a", "b"].iter().all(|host| fleet.log(host).contains("job removed")));
    let removed = now();
    steady.wait_for(|start| start.slot > removed + SECOND * 2);

    assert!(passing.slots().last() <= Some(&removed));
    assert!(!fleet.cli.runs("passing").is_empty(), "its history must stay");
    steady.assert_each_slot_once();
}
