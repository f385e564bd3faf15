//! `jobs`, `hosts`, `runs` and `logs`.

use serde_json::{Value, json};

use crate::handlers;
use crate::site::{Site, assert_has, list, string};

#[test]
fn jobs_shows_schedules_hosts_and_load_errors() {
    let site = Site::new();
    site.job("report", handlers::hello(), "schedule = '0 9 1 1 *'\ntimezone = 'Europe/Athens'");
    site.write("jobs/cut.wasm", &handlers::hello()[..40]);
    let host = site.host("a", &[], &["report"]);
    site.write("jobs/report.toml", "retries = 'many'");

    let jobs = site.until(&["jobs"], |jobs| jobs[1]["errors"][0].is_object());
    let (cut, report) = (&jobs[0], &jobs[1]);
    assert_eq!([&cut["name"], &cut["state"], &cut["errors"][0]["hosts"][0]], ["cut", "broken", "a"]);
    assert_eq!([&report["schedule"], &report["timezone"], &report["state"]], ["0 9 1 1 *", "Europe/Athens", "idle"]);
    assert_has(string(&report["next"]), "-01-01T07:00:00Z");
    let table = site.text(&["jobs"]);
    assert_has(&table, "idle, error");
    assert_has(&table, "report.toml:1: ");
    site.fails(&["trigger", "cut"], 2, "cut.wasm");

    host.stop();
    let jobs = site.json(&["jobs"]);
    assert_eq!((list(&jobs).len(), &jobs[0]["state"], &jobs[0]["errors"]), (1, &json!("no-host"), &json!([])));
}

#[test]
fn a_host_with_another_revision_is_shown_standing_by() {
    let site = Site::new();
    site.job("report", handlers::hello(), "").write("new/report.wasm", handlers::echo());
    let _old = site.host("old", &[], &["report"]);
    let new = site.host("new", &["new"], &["report"]);
    let job = &site.json(&["jobs"])[0];
    assert_eq!((&job["hosts"], &job["standby"][0]["host"]), (&json!(["new"]), &json!("old")));
    assert_has(&site.text(&["jobs"]), "standing by: host old");

    new.stop();
    assert_has(&site.run(&["trigger", "report"]).stderr, "those with another (old) stand by");
}

#[test]
fn hosts_tells_the_live_from_the_stopped_and_the_silent() {
    let site = Site::new();
    site.job("nap", handlers::sleeper(), "");
    let first = site.host("a", &["--label", "region=eu"], &["nap"]);
    let run = site.trigger(&["nap"]);
    site.until_status(&run, "running");
    let host = &site.json(&["hosts"])[0];
    assert_eq!([&host["name"], &host["state"], &host["labels"]["region"], &host["lease"]], ["a", "live", "eu", "15s"]);
    assert_eq!([&host["running"], &host["jobs"]], [1, 1]);
    first.stop();

    drop(site.host("b", &["--lease", "3s"], &["nap"]));
    site.until(&["hosts"], |hosts| list(hosts).is_empty());
    let all = site.json(&["hosts", "--all"]);
    assert_eq!([&all[0]["state"], &list(&all).last().unwrap()["state"]], ["released", "expired"]);
    assert_has(&site.run(&["hosts"]).stderr, "fell silent");
}

#[test]
fn runs_are_listed_newest_first_and_filtered() {
    let site = Site::new();
    site.job("tick", handlers::hello(), "schedule = '@daily'").job("fail", handlers::failing(), "");
    let _host = site.host("a", &[], &["tick", "fail"]);
    site.text(&["backfill", "tick", "--from", "2020-01-01", "--to", "2020-02-09"]);
    site.fails(&["trigger", "fail", "--wait"], 1, "ended as failed on host a");

    let runs = site.until(&["runs", "tick", "--status", "succeeded", "--limit", "99"], |runs| list(runs).len() >= 40);
    assert!(list(&runs).windows(2).all(|pair| string(&pair[0]["slot"]) > string(&pair[1]["slot"])));
    let has_keys = |value: &Value, keys: &str| keys.split(' ').all(|key| value.get(key).is_some());
    assert!(has_keys(&runs[0], "id job slot last_slot shard status reason count origin result due attempts"));
    assert!(has_keys(&runs[0]["attempts"][0], "number host fence started ended outcome error fuel memory"));
    assert_eq!(site.text(&["runs", "--limit", "3"]).lines().count(), 4);
    let failed = site.json(&["runs", "--status", "Failed"]);
    assert_eq!((list(&failed).len(), &failed[0]["job"]), (1, &json!("fail")));

    site.fails(&["runs", "tcik"], 2, "did you mean \"tick\"?");
    site.fails(&["runs", "--status", "done"], 2, "succeeded");
}

#[test]
fn logs_tell_each_attempt_in_order() {
    let site = Site::new();
    site.job("fail", handlers::failing(), "retries = 1\nbackoff = '10ms'");
    let _host = site.host("a", &[], &["fail"]);
    assert_eq!(site.json(&["logs", "fail"]), json!([]));
    let run = site.trigger(&["fail"]);

    // Following a run ends with it.
    let followed = site.text(&["logs", &run, "--follow"]);
    let labels: Vec<&str> = followed.lines().filter_map(|line| line.split_whitespace().nth(1)).collect();
    assert_eq!(labels, ["start", "stderr", "end", "start", "stderr", "end"], "{followed}");

    // A newer run with no attempt is not the one to show.
    site.trigger(&["fail", "--in", "1d"]);
    assert_eq!(site.text(&["logs", "fail"]), followed);
    let events = site.json(&["logs", &run.to_uppercase()]);
    assert_eq!([&events[4]["text"], &events[5]["outcome"]], ["boom", "failed"]);
    site.fails(&["logs", &"0".repeat(20)], 2, "there is no run");
    site.fails(&["logs", "fails"], 2, "did you mean");
}

#[test]
fn following_a_job_goes_on_to_later_runs() {
    let site = Site::new();
    site.job("echo", handlers::echo(), "");
    let _host = site.host("a", &[], &["echo"]);
    for input in ["word 0", "word 1"] {
        site.text(&["trigger", "echo", "--input", input, "--wait"]);
    }
    let follower = site.spawn(&["logs", "echo", "--follow"]);
    assert_has(&follower.line_with("word"), "word 1");
    site.text(&["trigger", "echo", "--input", "word 2", "--wait"]);
    site.text(&["trigger", "echo", "--input", "word 3", "--at", "2020-01-01T00:00:00Z"]);
    assert_has(&follower.line_with("word"), "word 2");
    assert_has(&follower.line_with("word"), "word 3");
}

#[test]
fn a_log_that_was_dropped_for_keep_logs_says_so() {
    let site = Site::new();
    site.job("hello", handlers::hello(), "keep_logs = 1");
    let _host = site.host("a", &[], &["hello"]);
    let [first, last] = [(); 2].map(|()| string(&site.json(&["trigger", "hello", "--wait"])["id"]).to_owned());
    let events = site.until(&["logs", &first], |events| events[1]["level"] == "warn");
    assert_has(string(&events[1]["text"]), "dropped to keep the job's logs within `keep_logs`");
    assert_eq!([&events[0]["event"], &events[2]["event"]], ["start", "end"]);
    assert_eq!(site.json(&["logs", &last])[1]["text"], "hello");
}
