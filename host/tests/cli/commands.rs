//! `trigger`, `pause`, `resume`, `cancel`, `retry` and `backfill`.

use serde_json::json;

use crate::handlers;
use crate::site::{Site, assert_has, list, string};

#[test]
fn a_trigger_carries_its_input_and_a_key_makes_it_one_run() {
    let site = Site::new();
    site.job("echo", handlers::echo(), "");
    let _host = site.host("a", &[], &["echo"]);
    let first = site.json(&["trigger", "echo", "--input", "héllo", "--key", "k", "--wait"]);
    assert_eq!([&first["status"], &first["origin"]], ["succeeded", "trigger"]);
    assert_has(&site.text(&["logs", "echo"]), "héllo");

    site.fails(&["trigger", "echo", "--key", "k"], 2, "another time, input or group");
    let second = site.json(&["trigger", "echo", "--input", "héllo", "--key", "k", "--wait"]);
    assert_eq!([&second["input"], &site.json(&["runs"])[0]["input"]], ["héllo"; 2]);
    assert_eq!((&second["id"], &first["duplicate"], &second["duplicate"]), (&first["id"], &json!(false), &json!(true)));
    assert_ne!(site.trigger(&["echo"]), site.trigger(&["echo"]));
    assert_eq!(list(&site.json(&["runs"])).len(), 3);

    let later = site.json(&["trigger", "echo", "--key", "k", "--replace", "--in", "1d", "--input", "later"]);
    let now = site.json(&["trigger", "echo", "--key", "k", "--replace", "--input", "now", "--group", "g", "--wait"]);
    assert!(later["id"] != first["id"] && later["id"] == now["id"], "{first} {later} {now}");
    assert_eq!([&later["replaced"], &now["replaced"], &now["group"]], [&json!(null), &json!(true), &json!("g")]);
    assert_has(&site.text(&["logs", string(&now["id"])]), "now");

    site.fails(&["trigger", "echo", "--replace"], 2, "--key");
    site.fails(&["trigger", "Echo"], 2, "did you mean \"echo\"?");
    site.fails(&["trigger", "echo", "--key", &"k".repeat(257)], 2, "256 bytes");
    site.fails(&["trigger", "echo", "--key", ""], 2, "256 bytes");
    site.fails(&["trigger", "echo", "--in", "1h", "--at", "2030-01-01T00:00:00Z"], 2, "--at");
}

#[test]
fn a_trigger_with_no_host_warns_and_waits_for_one() {
    let site = Site::new();
    site.job("hello", handlers::hello(), "").host("a", &[], &["hello"]).stop();
    let waiting = site.spawn(&["trigger", "hello", "--wait"]);
    waiting.line_with("no host is alive");
    let _host = site.host("b", &[], &["hello"]);
    assert_eq!(waiting.exit_status(), Some(0));
}

#[test]
fn a_paused_job_skips_slots_that_a_backfill_then_runs() {
    let site = Site::new();
    site.job("tick", handlers::hello(), "schedule = '@every 1s'");
    let _host = site.host("a", &[], &["tick"]);
    assert_eq!(site.json(&["pause", "tick"]), json!({"job": "tick", "paused": true, "changed": true}));
    assert_eq!(site.text(&["pause", "tick"]), "tick was paused already\n");
    assert_eq!(site.json(&["jobs"])[0]["state"], "paused");
    site.until(&["runs"], |runs| runs[0]["reason"] == "paused" && runs[0]["count"].as_u64() >= Some(2));
    assert_has(&site.text(&["why", "tick"]), "was skipped, because the job was paused");

    assert_eq!(site.text(&["resume", "tick"]), "tick is resumed\n");
    let runs = site.until(&["runs"], |runs| runs[0]["status"] == "succeeded");
    let skipped = list(&runs).iter().find(|row| row["reason"] == "paused").unwrap();
    let backfill = ["backfill", "tick", "--from", string(&skipped["slot"]), "--to", string(&skipped["last_slot"])];
    assert_eq!(site.json(&backfill)["queued"], skipped["count"]);
    let again = site.json(&backfill);
    assert_eq!((&again["queued"], &again["already_ran"]), (&json!(0), &skipped["count"]));
    let last = site.until(&["why", "tick", string(&skipped["last_slot"])], |why| why["run"]["status"] == "succeeded");
    assert_has(string(&last["explanation"]), "which was backfilled, succeeded on host a");
}

#[test]
fn a_backfill_refuses_what_it_cannot_do() {
    let site = Site::new();
    site.job("tick", handlers::hello(), "schedule = '@every 1s'").job("manual", handlers::hello(), "");
    site.host("a", &[], &["tick", "manual"]).stop();
    site.fails(&["backfill", "manual", "--from", "2020-01-01", "--to", "2020-01-02"], 2, "no schedule");
    site.fails(&["backfill", "tick", "--from", "2020-01-02", "--to", "2020-01-01"], 2, "swap them");
}

#[test]
fn cancel_finds_a_run_wherever_it_is() {
    let site = Site::new();
    site.job("nap", handlers::sleeper(), "overlap = 'allow'");
    let _host = site.host("a", &[], &["nap"]);
    let [inline, detached] = [(); 2].map(|()| {
        let run = site.trigger(&["nap"]);
        site.until_status(&run, "running");
        run
    });
    for run in [&detached, &inline] {
        assert_eq!(site.until_status(run, "running")["attempts"][0]["outcome"], "running");
        site.text(&["cancel", run]);
        assert_eq!(site.until_status(run, "cancelled")["attempts"][0]["outcome"], "cancelled");
    }
    assert_has(&site.text(&["cancel", &inline]), "is cancelled");

    let later = site.json(&["trigger", "nap", "--at", "2999-01-01T00:00:00Z", "--key", "k"]);
    assert_eq!([&later["slot"], &later["status"]], ["2999-01-01T00:00:00Z", "waiting"]);
    let cancelled = site.json(&["cancel", "nap", "--key", "k"]);
    assert_eq!((&cancelled["id"], &cancelled["status"]), (&later["id"], &json!("cancelled")));
    site.fails(&["cancel", "nap", "--key", "other"], 2, "no run with the key");
    site.fails(&["cancel", "nap"], 2, "add --key");
}

#[test]
fn retry_reopens_only_a_run_that_went_wrong() {
    let site = Site::new();
    site.job("fail", handlers::failing(), "").job("hello", handlers::hello(), "");
    let _host = site.host("a", &[], &["fail", "hello"]);
    let failed = site.trigger(&["fail"]);
    site.until_status(&failed, "failed");
    assert_eq!(site.json(&["retry", &failed])["status"], "waiting");
    assert_eq!(site.until_status(&failed, "failed")["attempts"][1]["number"], 2);
    site.fails(&["cancel", &failed], 2, "has ended already");

    site.fails(&["retry", string(&site.json(&["trigger", "hello", "--wait"])["id"])], 2, "the run succeeded");
    site.fails(&["retry", &site.trigger(&["hello", "--in", "1d"])], 2, "still waiting");
}
