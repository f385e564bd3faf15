//! `next`, `check` and `try`, which need no store.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::handlers;
use crate::site::{Site, assert_has};

#[test]
fn next_lists_instants_in_utc_and_in_the_zone() {
    let site = Site::new();
    let args = ["next", "30 2 * * *", "--tz", "Europe/Berlin", "--after", "2027-03-27", "--count", "2"];
    assert_eq!(site.json(&args), json!(["2027-03-27T01:30:00Z", "2027-03-28T01:00:00Z"]));
    assert_has(&site.text(&args), "2027-03-28T01:00:00Z  Sun 2027-03-28 03:00:00 CEST");

    let first = |args: &[&str]| site.json(&[&["next", "--after", "2027-01-01T00:00:00Z"], args].concat())[0].clone();
    assert_eq!(first(&["*/20 * * * *"]), "2027-01-01T00:20:00Z");
    assert_eq!(first(&["@every 1h", "--offset", "5m"]), "2027-01-01T00:05:00Z");
    assert_eq!(first(&["0 0 14 ? * 3#2", "--dialect", "quartz"]), "2027-01-12T14:00:00Z");
    assert_eq!(site.json(&["next", "@at 2020-01-01T00:00:00Z"]), json!([]));
}

#[test]
fn next_refuses_bad_input() {
    let site = Site::new();
    site.fails(&["next", "61 * * * *"], 2, "61");
    site.fails(&["next", "@daily", "--tz", "Europe/Athen"], 2, "Europe/Athens");
    site.fails(&["next", "@daily", "--after", "2027-01-01T09:00:00"], 2, "with a zone");
}

#[test]
fn check_lists_jobs_and_every_problem() {
    let site = Site::new();
    site.fails(&["check"], 2, "jobs");
    site.job("good", handlers::hello(), "schedule = '@every 90s'\nretries = 2");
    let good = &site.json(&["check"])[0];
    assert_eq!(
        [&good["name"], &good["schedule"], &good["retries"]],
        [&json!("good"), &json!("@every 1m30s"), &json!(2)]
    );

    site.job("typo", handlers::hello(), "\nshedule = '@daily'").write("jobs/cut.wasm", &handlers::hello()[..40]);
    let output = site.run(&["check", "jobs"]);
    assert_eq!((output.status, output.stderr.lines().count()), (2, 2), "{output:?}");
    assert_has(&output.stderr, "error: jobs/cut.wasm: ");
    assert_has(&output.stderr, "error: jobs/typo.toml:2: ");
    assert_has(&output.stdout, "good");
    assert!(!site.path("wasmcron.db").exists());
}

#[test]
fn try_shows_logs_outcome_and_cost() {
    let site = Site::new();
    site.write("echo.wasm", handlers::echo()).write("input.txt", "\u{feff}from a file");
    let output = site.run(&["try", "echo.wasm", "--input", "--red \u{1b}[31m"]);
    assert_eq!(output.status, 0, "{output:?}");
    assert_has(&output.stderr, "stdout  --red ");
    assert!(!output.stderr.contains('\u{1b}'));
    assert_has(&output.stdout, "outcome  succeeded");

    let summary = site.json(&["try", "echo.wasm", "--input-file", "input.txt"]);
    assert_eq!(summary["logs"], json!([{"level": "stdout", "text": "from a file"}]));
    assert!(summary["fuel"].as_u64() > Some(0) && summary["memory"].as_u64() >= Some(65_536), "{summary}");
    assert!(!site.path("wasmcron.db").exists());
}

#[test]
fn try_fails_with_the_attempt_and_applies_the_job_file() {
    let site = Site::new();
    site.job("fail", handlers::failing(), "").job("spin", handlers::spinner(), "[limits]\nfuel = 100000");
    site.fails(&["try", "jobs/fail.toml"], 1, "boom");
    let output = site.run(&["try", "jobs/spin.wasm", "--json"]);
    let summary: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!((output.status, &summary["outcome"]), (1, &json!("out-of-fuel")));
}

#[test]
fn try_picks_one_job_and_refuses_bad_input() {
    let site = Site::new();
    let jobs = "[[job]]\nname = 'one'\nhandler = 'echo.wasm'\n[[job]]\nname = 'two'\nhandler = 'echo.wasm'";
    site.write("echo.wasm", handlers::echo()).write("many.toml", jobs);
    assert_eq!(site.json(&["try", "many.toml", "--job", "two"])["job"], "two");
    site.fails(&["try", "many.toml"], 2, "--job: one, two");
    site.fails(&["try", "many.toml", "--job", "three"], 2, "it has one, two");
    site.fails(&["try", "missing.wasm"], 2, "missing.wasm");

    site.write("binary", [0xff]);
    site.fails(&["try", "echo.wasm", "--input-file", "binary"], 2, "UTF-8");
}

#[test]
fn ctrl_c_aborts_a_try() {
    let site = Site::new();
    let trial = site.write("nap.wasm", handlers::sleeper()).spawn(&["try", "nap.wasm"]);
    trial.line_with("napping");
    trial.signal(Signal::INT);
    trial.line_with("outcome  cancelled");
    assert_eq!(trial.exit_status(), Some(1));
}

#[test]
fn try_shows_a_command_its_key_and_group() {
    let site = Site::new();
    site.write("a.toml", r#"command = 'echo "$WASMCRON_KEY/$WASMCRON_GROUP"'"#);
    let tried = site.json(&["try", "a.toml", "--allow-exec", "--key", "acme", "--group", "eu"]);
    assert_eq!(tried["logs"][0]["text"], "acme/eu", "{tried:#}");
}
