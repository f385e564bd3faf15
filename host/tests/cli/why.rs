//! `why`.

use rustix::process::Signal;

use crate::handlers;
use crate::site::{Site, assert_has, list, string};

#[track_caller]
fn explains(site: &Site, args: &[&str], cause: &str, words: &str) {
    let why = site.until(&[&["why"], args].concat(), |why| why["cause"] == cause);
    assert_has(string(&why["explanation"]), words);
}

#[test]
fn an_instant_with_no_run_has_a_reason() {
    let site = Site::new();
    site.job("yearly", handlers::hello(), "schedule = '@yearly'").job("manual", handlers::hello(), "");
    site.job("typo", handlers::hello(), "shedule = '@daily'");
    let _host = site.host("a", &[], &["yearly", "manual"]);
    explains(&site, &["yearly"], "no-slot-yet", "its next slot is");
    explains(&site, &["manual"], "no-slot-yet", "only when triggered");
    explains(&site, &["yearly", "2020-01-01"], "before-first-seen", "backfill");
    explains(&site, &["yearly", "2999-01-01"], "future", "in the future");
    explains(&site, &["yearly", "2020-06-01"], "not-a-slot", "2020-01-01T00:00:00Z and 2021-01-01T00:00:00Z");
    explains(&site, &["typo"], "not-loaded", "typo.toml:1");
    site.fails(&["why", "yaerly"], 2, "did you mean");
    site.fails(&["why", "yearly", "noon"], 2, "is not an instant");
}

#[test]
fn a_slot_is_pruned_then_unhosted_then_missed() {
    let site = Site::new();
    site.job("tick", handlers::hello(), "schedule = '@every 1s'\nmissed = 'skip'\nhistory = 2");
    let host = site.host("a", &[], &["tick"]);
    let first = site.until(&["why", "tick"], |why| why["run"]["status"] == "succeeded");
    assert_has(string(&first["explanation"]), "succeeded on host a");
    explains(&site, &["tick", string(&first["slot"])], "pruned", "keeps 2 runs");

    host.stop();
    let unclaimed = site.until(&["why", "tick"], |why| why["cause"] == "no-host");
    assert_has(string(&unclaimed["explanation"]), "no host is alive; the last one, a,");
    site.until(&["why", "tick"], |why| why["slot"] != unclaimed["slot"]);

    site.write("jobs/tick.toml", "schedule = '@every 1s'\nmissed = 'skip'");
    let _host = site.host("b", &[], &["tick"]);
    explains(&site, &["tick", string(&unclaimed["slot"])], "recorded", "because it was missed");
}

#[test]
fn a_busy_host_explains_overlaps_and_waits() {
    let site = Site::new();
    site.job("nap", handlers::sleeper(), "schedule = '@every 1s'");
    let _host = site.host("a", &["--concurrency", "1"], &["nap"]);
    let running = site.until(&["runs", "--status", "running"], |runs| !list(runs).is_empty());
    explains(&site, &["nap", string(&running[0]["slot"])], "recorded", "has been running on host a");
    site.until(&["runs"], |runs| runs[0]["reason"] == "overlap");
    explains(&site, &["nap"], "recorded", "overlap = skip");
    site.trigger(&["nap", "--at", "2020-01-01T00:00:00.5Z"]);
    explains(&site, &["nap", "2020-01-01T00:00:00.5Z"], "recorded", string(&running[0]["id"]));

    site.job("tick", handlers::hello(), "schedule = '@every 1s'");
    explains(&site, &["tick"], "hosts-full", "(a) is at its --concurrency");
}

#[test]
fn retries_and_takeovers_are_told() {
    let site = Site::new();
    site.job("fail", handlers::failing(), "retries = 1\nbackoff = '1h'").job("nap", handlers::sleeper(), "");
    let first = site.host("a", &[], &["fail", "nap"]);
    site.trigger(&["fail"]);
    let why = site.until(&["why", "fail"], |why| why["run"]["attempts"][0]["outcome"] == "failed");
    assert_has(string(&why["explanation"]), "failed on host a");
    assert_has(string(&why["explanation"]), "retries at");
    let as_in_tables = format!("{}Z", &string(&why["slot"])[..19]);
    assert_eq!(site.json(&["why", "fail", &as_in_tables])["run"], why["run"]);

    site.trigger(&["nap"]);
    site.until(&["logs", "nap"], |events| events[1]["text"] == "napping");
    first.stop();
    let _second = site.host("b", &[], &["nap"]);
    let why = site.until(&["why", "nap"], |why| why["run"]["status"] == "running");
    assert_has(string(&why["explanation"]), "a takeover: attempt 1 was interrupted by a shutdown on host a");
}

#[test]
fn shards_and_what_waits_behind_them_are_told() {
    let site = Site::new();
    site.job("nap", handlers::sleeper(), "shards = ['eu', 'us', 'asia']\nconcurrency = 2");
    let _host = site.host("a", &[], &["nap"]);
    let (first, second) = ("2020-01-01T00:00:00Z", "2020-01-02T00:00:00Z");
    let run = site.trigger(&["nap", "--at", first]);
    let running = site.until(&["runs", "--status", "running"], |runs| list(runs).len() == 2);
    explains(
        &site,
        &["nap", first],
        "recorded",
        "in line to start (concurrency = 2). Of its 3 shards: 1 waiting, 2 running.",
    );
    site.trigger(&["nap", "--at", second]);
    explains(&site, &["nap", second], "recorded", "waits its turn behind 3 open runs");

    // Shards start in any order, and only those that have started can be retried.
    assert_has(&site.run(&["cancel", string(&running[0]["id"])]).stderr, "its slot still has 2 open shards");
    site.until(&["runs", "--status", "waiting"], |runs| list(runs).len() == 1);
    site.text(&["cancel", &run, "--all-shards"]);
    site.until(&["runs", "--status", "cancelled"], |runs| list(runs).len() == 3);
    explains(&site, &["nap", first], "recorded", "Of its 3 shards: 3 cancelled.");
    assert_has(&site.text(&["runs", "--status", "cancelled"]), "shard 1: us");
    assert_eq!(list(&site.json(&["retry", &run, "--all-shards"])).len(), 3);
    site.fails(&["retry", &run, "--all-shards"], 2, "no shard");
}

#[test]
fn labels_calendars_delays_and_upstream_jobs_are_told() {
    let site = Site::new();
    site.job("gpu", handlers::hello(), "labels.gpu = 'yes'").job("later", handlers::hello(), "");
    site.job("leap", handlers::hello(), "schedule = '@yearly'\nstarts = '2998-01-01'\nexcept = ['2998-01-01']");
    site.job("fail", handlers::failing(), "").job("child", handlers::hello(), "after = ['fail', 'later']");
    let _host = site.host("a", &[], &["later", "leap", "fail", "child"]);

    site.trigger(&["gpu"]);
    explains(&site, &["gpu"], "recorded", "none that holds the job (a) has --label gpu=yes");
    explains(&site, &["leap", "2998-01-01"], "excepted", "calendar");
    explains(&site, &["leap", "2997-01-01"], "not-a-slot", "@yearly from 2998-01-01T00:00:00Z on");
    explains(&site, &["leap"], "no-slot-yet", "its next slot is 2999-01-01");
    site.trigger(&["later", "--at", "2999-01-01T00:00:00Z"]);
    explains(&site, &["later"], "no-slot-yet", "1 delayed run, and none is due before 2999-01-01");

    explains(&site, &["child"], "upstream", "It runs after fail and later");
    explains(&site, &["child", "2999-01-01"], "upstream", "fail has no run, later is waiting");
    let failed = site.trigger(&["fail"]);
    explains(
        &site,
        &["child"],
        "recorded",
        &format!("fail failed, later has no run. To go on: `wasmcron retry {failed}`"),
    );
}

#[test]
fn a_triggered_run_is_seen_waiting_before_any_host_has_heard_of_it() {
    let site = Site::new();
    site.job("later", handlers::hello(), "");
    let host = site.host("a", &[], &["later"]);
    // A host that is frozen in a write would hold SQLite's lock, so this one is killed, and its lease lives on.
    host.signal(Signal::KILL);
    site.trigger(&["later", "--at", "2999-01-01T00:00:00Z"]);
    assert_eq!(site.json(&["jobs"])[0]["waiting"], 1);
    assert_has(string(&site.json(&["why", "later"])["explanation"]), "1 delayed run");
}
