//! More work than a host or its store can take at once. It must wait, and harm nothing else.

use std::collections::BTreeSet;

use super::EVERY_SECOND;
use super::neighbours::assert_punctual;
use crate::harness::{Fleet, Host, Run, SECOND, now, wait_for, wait_until};

const BURST: usize = 1_000;

pub fn a_burst_is_merely_slow_even_if_a_host_dies_in_it(fleet: &mut Fleet) {
    fleet.jobs.probe("batch", "append:start state-get:k resume-count:1x0 append:end", &format!("shards = {BURST}"));
    fleet.start(&["a", "b"]);
    fleet.cli.wait_for_hosts("batch", &["a", "b"]);
    fleet.cli.trigger("batch", &["--input", "all"]);
    let journal = fleet.journal("batch");
    journal.wait_for_count(BURST / 10, "end");

    fleet.kill("b");
    let settings = format!("handler = 'probe.wasm'\nargs = ['state-get:k']\nschedule = '@at {}'", now() + SECOND * 8);
    fleet.jobs.put(
        "readers.toml",
        String::from_iter((0..BURST).map(|number| format!("[[job]]\nname = 'read-{number}'\n{settings}\n"))),
    );

    // Each quarter gets its own patience: the case is about progress, not speed.
    let ended = || BTreeSet::from_iter(journal.events("end").into_iter().map(|end| end.shard)).len();
    let has_read =
        || fleet.log("a").lines().filter(|line| line.contains("succeeded") && line.contains("read-")).count();
    for count in (1..=4).map(|quarter| BURST * quarter / 4) {
        wait_until(&format!("{count} shards and {count} readers to end"), || ended() >= count && has_read() >= count);
    }
    let runs = fleet.cli.wait_for_ends("batch", BURST);
    assert!(runs.iter().all(|run| run.status == "succeeded"));
    assert!(journal.events("start").iter().all(|start| start.input.as_deref() == Some("all")));
    assert_eq!(has_read(), BURST);
    let log = fleet.log("a");
    assert!(!log.contains("the store is away") && !log.contains("lease lost"));
}

pub fn a_job_with_more_runs_than_places_leaves_room_for_others(fleet: &mut Fleet) {
    fleet.jobs.probe("hog", "append:start sleep:600000", "shards = 200");
    start_beside_a_neighbour(fleet, Host { flags: &["--concurrency", "64"], ..Host::named("a") });
    let hog = fleet.journal("hog");

    hog.wait_for_count(56, "start");
    fleet.journal("neighbour").wait_for_more(3, "start");

    assert_punctual(&fleet.journal("neighbour"));
    assert_eq!(hog.all().len(), 56);
    assert!(fleet.cli.text(&["why", "hog"]).contains("places kept for other jobs"));
}

pub fn attempts_wait_for_memory_and_leave_some_for_others(fleet: &mut Fleet) {
    let steps = "hold:40 append:start until-file:go append:end";
    fleet.jobs.probe("hog", steps, "shards = 12\nlimits.memory = '48MiB'");
    fleet.jobs.probe("giant", "hold:130", "");
    start_beside_a_neighbour(fleet, Host { flags: &["--memory", "128MiB"], ..Host::named("a") });
    let hog = fleet.journal("hog");

    hog.wait_for_count(1, "start");
    fleet.journal("neighbour").wait_for_more(3, "start");
    assert_punctual(&fleet.journal("neighbour"));
    fleet.set_file("go", true);

    assert_all_succeed_first_time(&fleet.cli.wait_for_ends("hog", 12));
    assert!(hog.most_at_once(|_| true) <= 3, "{} attempts held 40 MiB each", hog.most_at_once(|_| true));
    assert!(fleet.log("a").contains("raise --memory from 128MiB"));
    fleet.cli.trigger("giant", &[]);
    let giant = fleet.cli.wait_for_end("giant");
    assert!(giant.outcomes() == ["out-of-memory"] && giant.last_error().contains("--memory"), "{giant:#?}");
}

pub fn attempts_wait_for_file_descriptors(fleet: &mut Fleet) {
    fleet.jobs.probe("hog", "keep-open append:start until-file:go", &format!("shards = {BURST}"));
    start_beside_a_neighbour(fleet, Host { open_files: Some(1_024), ..Host::named("a") });

    wait_until("attempts to wait", || fleet.log("a").contains("`ulimit -n` from 1024"));
    let neighbour = fleet.journal("neighbour");
    neighbour.wait_for_more(2, "start");
    fleet.set_file("go", true);

    assert_all_succeed_first_time(&fleet.cli.wait_for_ends("hog", BURST));
    // Together these want more files than there are descriptors, and each of them only once it runs.
    fleet.jobs.probe("filer", "repeat:70:keep-open sleep:300 repeat:80:keep-open", "shards = 12");
    fleet.cli.trigger("filer", &[]);
    assert_all_succeed_first_time(&fleet.cli.wait_for_ends("filer", 12));
    assert!(fleet.cli.runs("neighbour").iter().all(|run| run.status != "failed"));
}

/// Together they are more than libSQL or MySQL takes in one write.
pub fn large_inputs_reach_their_runs(fleet: &mut Fleet) {
    fleet.jobs.probe("fan", "enqueue:sink,bytes=262144", "shards = 66\nallow.jobs = ['sink']");
    fleet.jobs.probe("sink", "input-length", "overlap = 'allow'");
    fleet.start(&["a"]);
    fleet.cli.wait_for_job("sink", |_| true);

    fleet.cli.trigger("fan", &[]);

    assert_all_succeed_first_time(&fleet.cli.wait_for_ends("fan", 66));
    let runs = fleet.cli.wait_for_ends("sink", 66);
    assert_eq!(Vec::from_iter(runs.iter().map(|run| run.result.as_deref())), [Some("262144"); 66]);
    assert!(!fleet.log("a").contains("the store is away"));
}

/// The store must take no write of 60,000 bytes, and `fix` is what its refusal must name.
pub fn what_the_store_rejects_fails_alone_and_says_why(fleet: &mut Fleet, fix: &str) {
    fleet.jobs.probe("saver", "checkpoint:60000", "");
    fleet.jobs.probe("returner", "long-result:60000", "");
    fleet.jobs.probe("shards", "long-result:{shard}0000", "shards = 7");
    fleet.jobs.probe("neighbour", "append:start", super::EVERY_SLOT);
    fleet.start(&["a"]);

    ["saver", "returner", "shards"].iter().for_each(|job| drop(fleet.cli.trigger(job, &[])));

    let shards = fleet.cli.wait_for_ends("shards", 7);
    let shard = |number| shards.iter().find(|run| run.shard == number).unwrap().clone();
    for run in [fleet.cli.wait_for_end("saver"), fleet.cli.wait_for_end("returner"), shard(6)] {
        assert!(run.outcomes() == ["failed"] && run.last_error().contains(fix), "{run:#?}");
    }
    assert_eq!([1, 2].map(|number| shard(number).result.map(|result| result.len())), [Some(10_000), Some(20_000)]);
    let neighbour = fleet.journal("neighbour");
    neighbour.wait_for_more(1, "start");
    neighbour.assert_each_slot_once();
    let log = wait_for("the host to say so", || Some(fleet.log("a")).filter(|log| log.contains("rejected a write")));
    assert!(!log.contains("the store is away"));
}

/// Triggers the job `hog` once the neighbour runs.
fn start_beside_a_neighbour(fleet: &mut Fleet, host: Host) {
    fleet.jobs.probe("neighbour", "append:start", EVERY_SECOND);
    fleet.start_host(host);
    fleet.journal("neighbour").wait_for_count(1, "start");
    fleet.cli.trigger("hog", &[]);
}

#[track_caller]
fn assert_all_succeed_first_time(runs: &[Run]) {
    if let Some(run) = runs.iter().find(|run| run.outcomes() != ["succeeded"]) {
        panic!("{run:#?}");
    }
}
