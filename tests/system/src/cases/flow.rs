//! How many runs start, and which go first.

use std::collections::BTreeSet;

use serde_json::Value;
use wasmcron_model::Time;

use crate::harness::{Fleet, Host, MILLISECOND, SECOND, now};

pub fn concurrency_per_host_and_rate_hold_and_lose_no_run(fleet: &mut Fleet) {
    let steps = "append:start until-file:go sleep:30 append:end";
    fleet.jobs.probe("capped", steps, "shards = 40\nconcurrency = 5");
    fleet.jobs.probe("local", steps, "shards = 12\nper_host = 2");
    fleet.jobs.probe("paced", "append:start", "shards = 12\nrate = '4/1s'");
    fleet.start(&["a", "b", "c"]);
    fleet.cli.wait_for_hosts("paced", &["a", "b", "c"]);
    let [capped, local, paced] = ["capped", "local", "paced"].map(|job| fleet.journal(job));

    let began = now();
    ["paced", "capped", "local"].iter().for_each(|job| drop(fleet.cli.trigger(job, &[])));
    capped.wait_for_count(5, "start");
    local.wait_for_count(6, "start");
    let starts = paced.wait_for_count(12, "start");
    assert!(fleet.cli.text(&["why", "capped"]).contains("concurrency = 5"));
    fleet.set_file("go", true);

    for (journal, shards) in [(&capped, 40), (&local, 12)] {
        assert_eq!(
            BTreeSet::from_iter(journal.wait_for_count(shards, "end").iter().map(|end| end.shard)).len(),
            shards
        );
    }
    assert_eq!(capped.most_at_once(|_| true), 5);
    assert_eq!(["a", "b", "c"].map(|host| local.most_at_once(|record| record.host == host)), [2, 2, 2]);
    // A busy machine can delay a start, but never bring one forward.
    for (earlier, start) in (0..).zip(&starts) {
        assert!(start.at() >= began + MILLISECOND * 250 * earlier, "too fast: {starts:#?}");
    }
}

pub fn a_group_keeps_to_its_limit_and_a_key_moves_its_run(fleet: &mut Fleet) {
    fleet.jobs.probe("mail", "append:start until-file:go append:end", "overlap = 'allow'\nper_group = 2");
    fleet.start(&["a", "b"]);
    fleet.cli.wait_for_hosts("mail", &["a", "b"]);
    let journal = fleet.journal("mail");
    let moved = fleet.cli.trigger("mail", &["--key", "k", "--in", "1h", "--input", "old", "--group", "large"]);
    (0..4).for_each(|_| drop(fleet.cli.trigger("mail", &["--group", "large"])));
    journal.wait_for_count(2, "start");
    let why = fleet.cli.text(&["why", "mail"]);
    assert!(why.contains("for the group \"large\" (per_group = 2)"), "{why}");

    assert_eq!(fleet.cli.trigger("mail", &["--key", "k", "--replace", "--group", "small"]), moved);
    assert_eq!(journal.wait_for_count(3, "start")[2].run, moved);
    fleet.set_file("go", true);
    journal.wait_for_count(5, "end");
    assert_eq!(journal.most_at_once(|record| record.run != moved), 2);
    let runs: Vec<Value> = fleet.cli.json(&["runs", "mail"]);
    assert_eq!((runs.len(), &runs[0]["key"], &runs[0]["input"]), (5, &"k".into(), &Value::Null));
}

pub fn a_full_host_starts_by_priority_and_loses_no_slot_of_a_rush(fleet: &mut Fleet) {
    let jobs = [("low", -100), ("plain", 0), ("high", 100)];
    for (job, priority) in jobs {
        fleet.jobs.probe(job, "append:start sleep:50", &format!("priority = {priority}"));
    }
    fleet.jobs.probe("blocker", "append:start until-file:go", "");
    fleet.start_host(Host { flags: &["--concurrency", "1"], ..Host::named("a") });
    fleet.cli.trigger("blocker", &[]);
    fleet.journal("blocker").wait_for_count(1, "start");
    jobs.iter().for_each(|(job, _)| drop(fleet.cli.trigger(job, &[])));

    let midnight = Time::from_micros((now().micros() / 1_000_000 + 4) * 1_000_000);
    let rush = Vec::from_iter((0..50).map(|number| format!("rush-{number}")));
    let settings = format!("schedule = '@at {midnight}'\njitter = '1s'");
    rush.iter().for_each(|job| fleet.jobs.probe(job, "append:start append:end", &settings));
    fleet.cli.wait_for_hosts("rush-49", &["a"]);
    fleet.set_file("go", true);

    let [low, plain, high] = jobs.map(|(job, _)| fleet.journal(job).wait_for_attempt(1).at());
    assert!(high < plain && plain < low, "high at {high}, plain at {plain}, low at {low}");
    let mut spans = Vec::new();
    for journal in rush.iter().map(|job| fleet.journal(job)) {
        journal.wait_for_count(1, "end");
        let [start, end] = &journal.all()[..] else { panic!("{:#?}", journal.all()) };
        spans.push((start.at(), end.at()));
    }
    spans.sort();
    assert!(spans[0].0 >= midnight && spans[49].0 >= midnight + SECOND / 2, "not spread: {spans:?}");
    assert!(spans.windows(2).all(|pair| pair[0].1 <= pair[1].0), "two at once: {spans:?}");
}
