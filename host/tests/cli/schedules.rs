//! Keyed schedules, through the commands and the API.

use serde_json::{Value, json};
use wasmcron_model::Time;
use wasmcron_test_kit::limit;

use crate::applications::ask;
use crate::handlers;
use crate::site::{Process, Site, assert_has, list, string};

fn serve() -> (Site, Process, String) {
    let site = Site::new();
    site.job("report", handlers::echo(), "jitter = '1h'").job("tick", handlers::echo(), "");
    let (host, address) = site.write("jobs/backup.toml", "[monitor]").server(&["--token", "t"]);
    site.until(&["jobs"], |jobs| list(jobs).len() == 3);
    (site, host, address)
}

fn keys(schedules: &Value) -> Vec<&str> {
    list(schedules).iter().map(|schedule| string(&schedule["key"])).collect()
}

#[test]
fn a_key_whose_run_has_failed_is_listed_as_failing() {
    let site = Site::new();
    let _host = site.job("report", handlers::failing(), "retries = 0").host("a", &[], &["report"]);
    site.text(&["schedule", "set", "report", "acme", "@every 1s"]);
    let schedule = site.until(&["schedule", "get", "report", "acme"], |it| it["failing"] == true);
    assert_eq!(schedule["stalled"], false);
    assert_has(&site.text(&["schedule", "list", "report"]), " failing ");
}

#[test]
fn a_job_and_its_keys_can_follow_a_fixed_delay_or_an_rrule() {
    let site = Site::new();
    site.write("jobs/own.toml", "command = 'sleep 0.3'\nschedule = '@delay 200ms'");
    site.write("jobs/keyed.toml", "command = 'sleep 0.3'");
    let _host = site.host("a", &["--allow-exec"], &["own", "keyed"]);
    site.text(&["schedule", "set", "keyed", "soon", "@delay 200ms"]);
    let time = |value: &Value| string(value).parse::<Time>().unwrap();
    for (job, key) in [("own", &[][..]), ("keyed", &["--key", "soon"])] {
        let runs = site.until(&["runs", job, "--status", "succeeded"], |runs| list(runs).len() >= 3);
        for pair in list(&runs).windows(2) {
            // Slots that a busy machine missed come in between, each after a further delay.
            let rest = time(&pair[0]["slot"]).since(time(&pair[1]["ended"])).as_micros();
            assert!(rest >= 200_000 && rest % 200_000 < 1_000, "{pair:?}");
        }
        let why = site.json(&[&["why", job, string(&runs[0]["slot"])], key].concat());
        assert_eq!(why["run"]["id"], runs[0]["id"]);
        let why = site.json(&[&["why", job, "2999-01-01"], key].concat());
        assert_has(string(&why["explanation"]), "It runs 200 milliseconds after each run ends");
    }
    site.fails(&["backfill", "own", "--from", "2020-01-01", "--to", "2020-01-02"], 2, "fixed delay");

    let rule = "DTSTART:21000108T090000 RRULE:FREQ=WEEKLY;INTERVAL=2";
    site.text(&["schedule", "set", "keyed", "pay", rule, "--tz", "Asia/Tokyo"]);
    let schedule = site.json(&["schedule", "get", "keyed", "pay"]);
    assert_eq!([&schedule["schedule"], &schedule["next"]], [rule, "2100-01-08T00:00:00Z"]);
    assert_has(string(&schedule["description"]), "every 2 weeks on Friday");
    let cause = |day: &str| site.json(&["why", "keyed", day, "--key", "pay"])["cause"].take();
    assert_eq!(["2100-01-15", "2100-01-22"].map(cause), ["not-a-slot", "future"]);
}

#[test]
fn a_key_runs_with_its_input_until_it_is_paused_or_deleted() {
    let (site, _host, _) = serve();
    let set = ["schedule", "set", "tick", "a/b", "@every 200ms", "--input", "the input"];
    assert_eq!([&site.json(&set)["outcome"], &site.json(&set)["outcome"]], ["created", "unchanged"]);
    let runs = site.until(&["runs", "tick", "--status", "succeeded"], |runs| !list(runs).is_empty());
    assert_eq!(runs[0]["key"], "a/b");
    assert_has(&site.text(&["logs", string(&runs[0]["id"])]), "the input");
    let why = site.json(&["why", "tick", string(&runs[0]["slot"]), "--key", "a/b"]);
    assert_eq!(why["run"]["id"], runs[0]["id"]);

    site.text(&["schedule", "pause", "tick", "a/b"]);
    site.until(&["runs", "tick"], |runs| runs[0]["reason"] == "paused");
    assert_has(&site.text(&["schedule", "list", "tick"]), "paused");
    site.text(&["schedule", "resume", "tick", "a/b"]);
    site.until(&["runs", "tick"], |runs| runs[0]["status"] == "succeeded");

    site.text(&["schedule", "delete", "tick", "a/b"]);
    assert_eq!(site.json(&["schedule", "list", "tick"]), json!([]));
    site.fails(&["schedule", "get", "tick", "a/b"], 2, "no schedule");
    site.fails(&["why", "tick", "--key", "a/b"], 2, "no schedule");
    assert_eq!(site.json(&["actions", "tick"])[0]["action"], "schedule delete");
    site.fails(&["schedule", "set", "backup", "a", "@daily"], 2, "monitor");
    site.fails(&["schedule", "set", "nothing", "a", "@daily"], 2, "no job");
}

#[test]
fn a_file_is_stored_up_to_its_bad_line() {
    let (site, _host, _) = serve();
    let line = |key: &str, schedule: &str| format!("{}\n", json!({"key": key, "schedule": schedule}));
    let lines = [line("b", "@yearly"), line("a", "@yearly"), line("c", "61 * * * *"), line("d", "@yearly")];
    site.write("some.jsonl", lines.concat()).fails(&["schedule", "load", "report", "some.jsonl"], 2, "some.jsonl:3: ");
    let stored = site.json(&["schedule", "list", "report"]);
    assert_eq!(keys(&stored), ["a", "b"]);
    assert!(stored[0]["next"] == stored[1]["next"] && stored[0]["next_start"] != stored[1]["next_start"]);

    let many = String::from_iter((0..1_500).map(|number| line(&format!("c{number:04}"), "@yearly")));
    let loaded = site.write("many.jsonl", many + &lines[0]).json(&["schedule", "load", "report", "many.jsonl"]);
    assert_eq!(loaded, json!({"created": 1_500, "changed": 0, "unchanged": 1}));
    let page = site.json(&["schedule", "list", "report", "--prefix", "c14", "--after", "c1497"]);
    assert_eq!(keys(&page), ["c1498", "c1499"]);
    assert_eq!(list(&site.json(&["schedule", "list", "report", "--limit", "2000"])).len(), 1_502);

    site.write("long.jsonl", " ".repeat(limit("a line for `schedule load`") + 1));
    site.fails(&["schedule", "load", "report", "long.jsonl"], 2, "long.jsonl:1: the line is longer");
}

#[test]
fn the_api_names_the_bad_item_of_a_batch_and_stores_none() {
    let (site, _host, address) = serve();
    let ask = |method, path: &str, body: Value| {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        ask(&site, "t", method, &format!("{address}/api/v1/jobs/report/schedules{path}"), &body)
    };
    let item =
        |key: usize, input: usize| json!({"key": "k".repeat(key), "schedule": "@yearly", "input": "i".repeat(input)});
    let (key, input) = (limit("a schedule's key"), limit("a schedule's input"));
    for bad in [item(key + 1, 0), item(0, 0), item(1, input + 1), json!({"key": "k"}), json!(7)] {
        let (status, body) = ask("post", "", json!([item(1, 0), bad]));
        assert!(status == 400 && body.contains("item 1"), "{body}");
    }
    assert_eq!(ask("post", "", json!(vec![item(1, 0); limit("schedules in a batch") + 1])).0, 400);
    assert_eq!(ask("get", "", Value::Null), (200, "[]".to_owned()));
    assert_eq!(ask("post", "", json!([item(key, input)])).0, 200);

    assert_has(&ask("put", "/a%2Fb", json!({"schedule": "@yearly", "input": {"n": 1}})).1, "created");
    assert_eq!(site.json(&["schedule", "get", "report", "a/b"])["input"], r#"{"n":1}"#);
    assert_eq!([ask("delete", "/a%2Fb", Value::Null).0, ask("get", "/a%2Fb", Value::Null).0], [200, 404]);
}
