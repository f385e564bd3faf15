//! `pause --hold`, `pause --all` and `resume --all`.

use serde_json::json;

use crate::handlers;
use crate::site::{Site, assert_has, list, string};

#[test]
fn a_held_job_starts_nothing_until_it_is_resumed() {
    let site = Site::new();
    site.job("held", handlers::hello(), "").job("other", handlers::hello(), "");
    let _host = site.host("a", &[], &["held", "other"]);
    assert_eq!(site.text(&["pause", "held", "--hold"]), "held is paused and held\n");
    assert_eq!(site.json(&["pause", "held"]), json!({"job": "held", "paused": true, "held": true, "changed": false}));

    let run = site.json(&["trigger", "held"]);
    assert_has(string(&run["warning"]), "the job is held");
    // A later run of another job has ended, so the host has had its chance to start this one.
    site.text(&["trigger", "other", "--wait"]);
    let job = &site.until(&["jobs"], |jobs| jobs[0]["waiting"] == 1)[0];
    assert_eq!((&job["state"], &job["held"], &job["running"]), (&json!("paused"), &json!(true), &json!(0)));
    assert_has(&site.text(&["why", "held"]), "cannot start, because the job is held");

    site.text(&["resume", "held"]);
    site.until_status(string(&run["id"]), "succeeded");
    assert_eq!(site.json(&["jobs"])[0]["held"], false);
}

#[test]
fn a_paused_namespace_holds_every_job_and_leaves_each_its_own_pause() {
    let site = Site::new();
    site.job("own", handlers::hello(), "").job("tick", handlers::hello(), "schedule = '@every 1s'");
    let host = site.host("a", &[], &["own", "tick"]);
    site.text(&["pause", "own"]);
    let paused = json!({"namespace": "default", "paused": true, "changed": true, "unconfirmed": []});
    assert_eq!(site.json(&["pause", "--all"]), paused);
    host.line_with("the namespace is paused");
    assert_has(&site.text(&["jobs"]), "The whole namespace is paused");

    let run = site.json(&["trigger", "own"]);
    assert_has(string(&run["warning"]), "the whole namespace has been paused");
    site.trigger(&["own", "--in", "1h"]);
    site.until(&["runs", "tick"], |runs| runs[0]["reason"] == "paused");
    assert_has(&site.text(&["why", "tick"]), "the whole namespace has been paused");
    let starts = json!({"job": "own", "waiting": 1, "interrupted": 0, "missed": 0});
    assert_eq!(site.json(&["resume", "--all", "--dry-run"])["would_start"][0], starts);

    assert_eq!(site.json(&["resume", "--all"])["starting"][0], starts);
    site.until_status(string(&run["id"]), "succeeded");
    site.until(&["runs", "tick"], |runs| runs[0]["status"] == "succeeded");
    assert_eq!(Vec::from_iter(list(&site.json(&["jobs"])).iter().map(|job| job["paused"].clone())), [true, false]);
    assert_eq!(site.text(&["resume", "--all"]), "the namespace was not paused\n");
    site.fails(&["pause", "own", "--all"], 2, "--all");
}

#[test]
fn a_host_that_does_not_confirm_a_pause_is_named() {
    let site = Site::new();
    site.job("hello", handlers::hello(), "");
    let host = site.host("a", &["--lease", "5m"], &["hello"]);
    site.until(&["hosts"], |hosts| hosts[0]["state"] == "live");
    drop(host);
    assert_has(&site.run(&["pause", "--all"]).stderr, "host a has not confirmed");
}
