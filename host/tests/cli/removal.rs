//! `delete` and `rename`, and a job that has lost its hosts.

use std::fs;

use serde_json::{Value, json};

use crate::handlers;
use crate::site::{Site, assert_has, finish, list, string};

fn remove_files(site: &Site, job: &str) {
    for extension in ["wasm", "toml"] {
        fs::remove_file(site.path(&format!("jobs/{job}.{extension}"))).unwrap();
    }
}

fn names(jobs: &Value) -> Vec<&str> {
    list(jobs).iter().filter_map(|job| job["name"].as_str()).collect()
}

#[test]
fn a_job_with_no_host_has_no_next_slot_and_says_so_to_a_trigger() {
    let site = Site::new();
    site.job("gone", handlers::hello(), "schedule = '@yearly'").host("a", &[], &["gone"]).stop();
    assert_has(string(&site.json(&["trigger", "gone"])["warning"]), "no host is alive");
    let job = &site.json(&["jobs"])[0];
    assert_eq!((&job["state"], &job["next"], &job["waiting"]), (&json!("no-host"), &Value::Null, &json!(1)));

    assert_has(&site.run(&["schedule", "set", "gone", "acme", "@daily"]).stderr, "no live host can run the job");
    let key = site.json(&["schedule", "get", "gone", "acme"]);
    assert_eq!((&key["hosted"], &key["next"]), (&json!(false), &Value::Null));
    assert_has(&site.text(&["schedule", "list", "gone"]), "no-host");
}

#[test]
fn a_deployed_job_that_no_host_has_loaded_is_told_from_no_job() {
    let site = Site::new();
    site.job("tick", handlers::hello(), "").write("sent.wasm", handlers::hello());
    site.host("a", &[], &["tick"]).stop();
    site.text(&["deploy", "sent.wasm"]);
    site.fails(&["trigger", "sent"], 2, "is deployed, but no host has loaded it yet");
}

#[test]
fn delete_takes_a_job_that_no_host_has_with_all_that_is_its() {
    let site = Site::new();
    site.job("old", handlers::hello(), "").job("stays", handlers::hello(), "");
    let _host = site.host("a", &[], &["old", "stays"]);
    let first = site.json(&["trigger", "old", "--key", "k", "--wait"]);
    site.trigger(&["old", "--in", "1d"]);
    site.fails(&["delete", "old"], 2, "add --yes");
    site.fails(&["delete", "olt"], 2, "did you mean \"old\"?");
    site.fails(&["delete", "old", "--yes"], 2, "in the jobs directory of a live host (a)");

    remove_files(&site, "old");
    assert_eq!(site.json(&["delete", "old", "--yes"]), json!({"job": "old", "finished": true, "dependents": []}));
    assert_eq!(names(&site.json(&["jobs"])), ["stays"]);
    assert_eq!(site.json(&["runs"]), json!([]));
    for command in ["trigger", "runs", "logs", "why", "pause"] {
        site.fails(&[command, "old"], 2, "there is no job \"old\"; `wasmcron jobs` lists them");
    }
    assert_eq!(site.json(&["actions"])[0]["action"], "delete");

    site.job("old", handlers::hello(), "");
    site.until(&["jobs"], |jobs| names(jobs) == ["old", "stays"] && jobs[0]["hosts"][0] == "a");
    let second = site.json(&["trigger", "old", "--key", "k", "--wait"]);
    assert!(second["duplicate"] == false && second["id"] != first["id"], "{second}");
}

#[test]
fn a_deployed_job_is_deleted_once_it_is_undeployed() {
    let site = Site::new();
    site.job("tick", handlers::hello(), "").write("sent.wasm", handlers::hello());
    let _host = site.host("a", &["--deployed"], &["tick"]);
    site.text(&["deploy", "sent.wasm"]);
    site.until(&["jobs"], |jobs| names(jobs) == ["sent", "tick"]);
    site.fails(&["delete", "sent", "--yes"], 2, "wasmcron undeploy");
    site.text(&["undeploy", "sent"]);
    assert_eq!(site.text(&["delete", "sent", "--yes"]), "sent is deleted\n");
}

#[test]
fn a_deployed_job_is_renamed_with_its_releases() {
    let site = Site::new();
    site.job("tick", handlers::hello(), "");
    let _host = site.host("a", &["--deployed", "--allow-exec"], &["tick"]);
    let await_revision = |name: &str, revision: &Value| {
        let runs_it = |job: &Value| job["name"] == name && job["revision"] == *revision && job["hosts"][0] == "a";
        site.until(&["jobs"], |jobs| list(jobs).iter().any(runs_it));
    };
    let [first, second] = [1, 2].map(|retries| {
        site.write("jobs.toml", format!("[[job]]\nname = 'old'\ncommand = 'true'\nretries = {retries}"));
        let revision = site.json(&["deploy", "jobs.toml"])[0]["revision"].clone();
        await_revision("old", &revision);
        revision
    });
    site.text(&["rename", "old", "new"]);
    await_revision("new", &second);
    site.text(&["rollback", "new"]);
    await_revision("new", &first);
    site.text(&["trigger", "new", "--wait"]);
    site.fails(&["undeploy", "old"], 2, "no job \"old\" is deployed");
}

#[test]
fn a_renamed_job_keeps_its_history_pause_keys_and_waiting_runs() {
    let site = Site::new();
    site.job("old", handlers::hello(), "schedule = '@every 1s'").job("then", handlers::hello(), "after = 'old'");
    let _host = site.host("a", &[], &["old", "then"]);
    site.until(&["jobs"], |jobs| jobs[0]["dependents"][0] == "then");
    let ran = site.until(&["runs", "old", "--status", "succeeded"], |runs| runs[0].is_object())[0].clone();
    site.text(&["pause", "old"]);
    let waiting = site.trigger(&["old", "--in", "1d", "--key", "k"]);

    let output = site.run(&["rename", "old", "new"]);
    assert_eq!(output.stdout, "old is now new\n", "{output:?}");
    assert_has(&output.stderr, "then still has old in `after`");
    assert_has(&output.stderr, "rename them to new on each host (a)");
    for command in ["trigger", "runs", "logs", "why"] {
        site.fails(&[command, "old"], 2, "renamed to \"new\"");
    }
    assert_eq!(site.json(&["why", "new", string(&ran["slot"])])["run"]["id"], ran["id"]);
    assert_has(&site.text(&["logs", "new"]), "hello");
    let again = site.json(&["trigger", "new", "--in", "1d", "--key", "k"]);
    assert_eq!((string(&again["id"]), &again["job"], &again["key"]), (&*waiting, &json!("new"), &json!("k")));

    remove_files(&site, "old");
    site.job("new", handlers::hello(), "schedule = '@every 1s'");
    let jobs = site.until(&["jobs"], |jobs| jobs[0]["hosts"][0] == "a");
    assert_eq!((names(&jobs), &jobs[0]["paused"], &jobs[0]["waiting"]), (vec!["new", "then"], &json!(true), &json!(1)));
    assert_eq!(site.json(&["trigger", "new", "--wait"])["status"], "succeeded");
}

#[test]
fn a_rename_asks_before_it_merges_into_a_job_with_other_settings() {
    let site = Site::new();
    site.job("old", handlers::hello(), "").job("moved", handlers::hello(), "");
    let _host = site.job("other", handlers::hello(), "retries = 1").host("a", &[], &["old", "moved", "other"]);
    site.fails(&["rename", "old", "other"], 2, "add --yes");
    assert_eq!(site.text(&["rename", "old", "moved"]), "old is now moved\n");
}

#[test]
fn a_rename_asks_before_it_merges_two_histories() {
    let site = Site::new();
    site.job("old", handlers::hello(), "").job("new", handlers::hello(), "");
    let _host = site.host("a", &[], &["old", "new"]);
    for job in ["old", "new"] {
        site.text(&["trigger", job, "--wait"]);
    }
    site.fails(&["rename", "old", "a/b"], 2, "must not contain '/'");
    site.fails(&["rename", "old", "old"], 2, "already");
    site.fails(&["rename", "none", "other"], 2, "there is no job \"none\"");
    site.fails(&["rename", "old", "new"], 2, "the value of old wins; add --yes");
    assert_eq!(site.json(&["rename", "old", "new", "--yes"])["finished"], true);
    assert_eq!(list(&site.json(&["runs", "new"])).len(), 2);
    assert_eq!(names(&site.json(&["jobs"])), ["new"]);
}

#[test]
fn the_api_holds_renames_and_deletes() {
    let site = Site::new();
    site.job("old", handlers::hello(), "").job("new", handlers::hello(), "");
    let (_host, address) = site.server(&[]);
    site.until(&["jobs"], |jobs| names(jobs) == ["new", "old"]);
    site.text(&["trigger", "new", "--wait"]);
    let curl = |path: &str, flags: &[&str]| {
        let url = format!("http://{address}{path}");
        let mut curl =
            site.program("curl", &[&["-qsS", "--noproxy", "*", "-w", "\n%{http_code}", &url], flags].concat());
        let output = finish(curl.env("PATH", std::env::var("PATH").unwrap())).stdout;
        let (body, status) = output.rsplit_once('\n').unwrap();
        (status.parse::<u16>().unwrap(), body.to_owned())
    };
    let post = |path: &str, body: &str, status: u16, part: &str| {
        let answer = curl(&format!("/api/v1{path}"), &["-d", body]);
        assert!(answer.0 == status && answer.1.contains(part), "{path}: {answer:?}");
    };

    post("/namespace/pause", "", 200, r#""unconfirmed":[]"#);
    assert_has(&curl("/hosts", &[]).1, "The whole namespace is paused");
    assert_has(&curl("/api/v1/namespace", &[]).1, r#""paused":true"#);
    post("/namespace/resume", "", 200, r#""changed":true"#);
    assert!(!curl("/hosts", &[]).1.contains("The whole namespace is paused"));

    post("/jobs/old/pause", r#"{"hold": true}"#, 200, r#""held":true"#);
    post("/jobs/old/rename", r#"{"to": ""}"#, 400, "cannot be the new name");
    post("/jobs/old/rename", r#"{"to": "new"}"#, 409, "set `merge`");
    post("/jobs/old/rename", r#"{"to": "new", "merge": true}"#, 200, r#""finished":true"#);
    post("/jobs/old/trigger", "", 404, "has been renamed");
    post("/jobs/new/trigger", "", 200, "the job is held");
    assert_has(&curl("/metrics", &[]).1, r#"wasmcron_job_held{job_name="new"} 1"#);

    remove_files(&site, "new");
    site.until(&["jobs"], |jobs| jobs[0]["hosts"] == json!([]));
    post("/jobs/new/delete", "", 200, r#""finished":true"#);
    post("/jobs/new/delete", "", 404, "there is no job");
    assert!(!curl("/metrics", &[]).1.contains("job_name="));
}
