//! Keyed schedules.

use std::collections::BTreeSet;

use serde_json::Value;
use wasmcron_model::Kind;

use crate::harness::{Fleet, SECOND, now, wait_until};

/// The first is a prefix of the others, which have what a store might take for a separator or a pattern.
const KEYS: [&str; 3] = ["a", "a/b", "a %*é"];

pub fn each_key_runs_each_slot_once_and_goes_with_its_job(fleet: &mut Fleet) {
    fleet.jobs.probe("old", "append:start", "overlap = 'queue'\nmissed = 'all'");
    fleet.start(&["a", "b"]);
    fleet.cli.wait_for_hosts("old", &["a", "b"]);
    let set = |job, key, schedule| fleet.cli.text(&["schedule", "set", job, key, schedule, "--input", key]);
    KEYS.iter().for_each(|key| drop(set("old", key, "* * * * * *")));
    let (old, new) = (fleet.journal("old"), fleet.journal("new"));
    old.wait_for_count(KEYS.len(), "start");
    set("old", KEYS[0], "*/1 * * * * *");
    old.wait_for_more(KEYS.len(), "start");

    fleet.cli.text(&["rename", "old", "new"]);
    fleet.jobs.rename("old.toml", "new.toml");

    let renamed = now();
    for key in KEYS {
        let runs = || {
            let starts = [old.all(), new.all()].into_iter().flatten().filter(|it| it.input.as_deref() == Some(key));
            Vec::from_iter(BTreeSet::from_iter(starts.map(|start| (start.slot, start.run))))
        };
        // The slots that came during the rename may be made up after a later one has run.
        wait_until(&format!("every slot of {key:?} to run"), || {
            let runs = runs();
            assert!(runs.windows(2).all(|pair| pair[0].0 != pair[1].0), "a slot of {key:?} is doubled: {runs:?}");
            runs.last().is_some_and(|(slot, _)| *slot > renamed)
                && runs.windows(2).all(|pair| pair[1].0 == pair[0].0 + SECOND)
        });
        let (slot, run) = runs().remove(0);
        let why: Value = fleet.cli.json(&["why", "new", &slot.to_string(), "--key", key]);
        assert_eq!([&why["run"]["key"], &why["run"]["id"]], [key, run.as_str()]);
    }
    let listed: Vec<Value> = fleet.cli.json(&["schedule", "list", "new"]);
    assert_eq!(BTreeSet::from_iter(listed.iter().filter_map(|schedule| schedule["key"].as_str())), KEYS.into());

    fleet.jobs.remove("new.toml");
    fleet.cli.wait_for_no_host("new");
    fleet.cli.text(&["delete", "new", "--yes"]);
    assert_eq!(fleet.cli.records(Kind::Schedule, ""), 0);
}
