use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::{case, serve};
use crate::harness::clients::{curl, node, succeed};
use crate::harness::{Cut, Fleet, Process, wait_until};

fn post(url: &str, body: Value) -> Value {
    curl(url, &["-d", &body.to_string()]).json()
}

#[test]
fn it_shows_what_the_cli_shows_in_pages() {
    case(|fleet| {
        for job in ["a b", "ü", "zed"] {
            fleet.jobs.probe(job, "log:hello result:{input}", "");
        }
        let base = serve(fleet, "a", &[]);
        let get = |path: &str| curl(&format!("{base}/api/v1{path}"), &[]);
        for input in [json!("one"), json!({"n": 2}), json!("three")] {
            post(&format!("{base}/api/v1/jobs/a%20b/trigger"), json!({"input": input}));
        }
        let runs = fleet.cli.wait_for_ends("a b", 3);
        assert_eq!(runs[1].result.as_deref(), Some(r#"{"n":2}"#));

        let cli = |args: &[&str]| fleet.cli.json::<Value>(args);
        wait_until("the list of jobs to be current", || get("/jobs").json() == cli(&["jobs"]));
        assert_eq!(get("/runs").json(), cli(&["runs"]));
        assert_eq!(get("/jobs/%C3%BC").json(), cli(&["jobs"])[2]);
        assert_eq!(get("/jobs/a%20b/why").json(), cli(&["why", "a b"]));
        assert_eq!(get(&format!("/runs/{}/logs", runs[0].id)).json(), cli(&["logs", &runs[0].id]));
        assert_eq!(get("/hosts").json()[0]["id"], cli(&["hosts"])[0]["id"]);
        assert_eq!(
            get("/next?schedule=@daily&after=2027-01-01T05:00:00Z&limit=1").json(),
            json!(["2027-01-02T00:00:00Z"])
        );
        assert_eq!(get("/runs?status=failed").json(), json!([]));
        assert_eq!(get("/jobs?q=ZE").json()[0]["name"], "zed");

        for (path, whole) in [
            ("/jobs?limit=2", cli(&["jobs"])),
            ("/runs?job=a+b&limit=2", cli(&["runs"])),
            ("/actions?limit=2", cli(&["actions"])),
        ] {
            let first = get(path);
            let next = first.header("link").and_then(|link| link[1..].split_once('>')).unwrap().0;
            let second = curl(&format!("{base}{next}"), &[]);
            assert_eq!(
                (json!([first.json()[0], first.json()[1], second.json()[0]]), second.header("link")),
                (whole, None)
            );
        }
        succeed(node("validate-openapi.js").arg(format!("{base}/api/v1/openapi.json")), "");
        assert!(get("/openapi.json").json()["components"]["schemas"]["Run"]["properties"]["attempts"].is_object());
    });
}

#[test]
fn orders_are_carried_out_and_recorded_with_their_origin() {
    case(|fleet| {
        fleet.jobs.probe("job", "1@sleep:60000", "schedule = '0 0 1 1 *'");
        let api = format!("{}/api/v1", serve(fleet, "a", &[]));
        fleet.cli.wait_for_job("job", |_| true);

        let run = post(&format!("{api}/jobs/job/trigger"), json!({}))["id"].as_str().unwrap().to_owned();
        fleet.cli.wait_for_run("job", |row| row.status == "running");
        post(&format!("{api}/runs/{run}/cancel"), json!({}));
        assert_eq!(fleet.cli.wait_for_end("job").status, "cancelled");
        post(&format!("{api}/runs/{run}/retry"), json!({}));
        fleet.cli.wait_for_run("job", |row| row.status == "succeeded");
        let later = json!({"in": "1h", "key": "k"});
        let twice = [(); 2].map(|()| post(&format!("{api}/jobs/job/trigger"), later.clone())["duplicate"].clone());
        assert_eq!(twice, [false, true]);
        assert_eq!(post(&format!("{api}/jobs/job/cancel"), json!({"key": "k"}))["status"], "cancelled");
        let range = json!({"from": "2020-01-01T00:00:00Z", "to": "2020-01-02T00:00:00Z"});
        assert_eq!(post(&format!("{api}/jobs/job/backfill"), range)["queued"], 1);
        assert_eq!(curl(&format!("{api}/jobs/job/pause"), &["-XPOST"]).json()["paused"], true);
        fleet.cli.text(&["resume", "job"]);

        let actions: Vec<Value> = fleet.cli.json(&["actions", "job"]);
        let told = Vec::from_iter(
            actions
                .iter()
                .rev()
                .map(|it| format!("{} {}", it["action"], &it["origin"].as_str().unwrap()[..3]).replace('"', "")),
        );
        assert_eq!(
            told.join(", "),
            "trigger api, cancel api, retry api, trigger api, cancel api, backfill api, pause api, resume cli"
        );
        assert_eq!(actions[1]["origin"], "api 127.0.0.1");

        for (path, body, status, cause) in [
            ("/jobs/jbo/trigger", "{}", 404, "did you mean"),
            ("/jobs/job/trigger", r#"{"inptu": 1}"#, 400, "inptu"),
            ("/jobs/job/trigger?in=1h", "", 400, "JSON body"),
            ("/jobs/job/trigger", r#"{"in": "soon"}"#, 400, "soon"),
            (&format!("/runs/{run}/retry"), "", 409, "succeeded"),
            ("/nothing", "", 404, "openapi.json"),
            ("/hosts", "", 405, "another method"),
        ] {
            let answer = curl(&format!("{api}{path}"), &["-d", body]);
            assert!(
                answer.status == status && answer.body.contains(cause),
                "{path}: {} {}",
                answer.status,
                answer.body
            );
        }
    });
}

#[test]
fn the_stream_tells_of_runs_on_other_hosts() {
    case(|fleet| {
        fleet.jobs.probe("job", "until-file:go", "labels = ['role=worker']");
        let base = serve(fleet, "web", &[]);
        fleet.start_host(crate::harness::Host {
            flags: &["--label", "role=worker"],
            ..crate::harness::Host::named("worker")
        });
        let file = fleet.jobs.path().with_file_name("events");
        let _curl = Process::start(
            Command::new("curl").args(["-qsN", "--noproxy", "*", &format!("{base}/api/v1/events")]),
            &file,
        );
        let has = |text: &str| fs::read_to_string(&file).unwrap().contains(text);
        wait_until("the stream to open", || has("open"));

        // A slot long ago is in no list of recent runs.
        let run = fleet.cli.trigger("job", &["--at", "2020-01-01T00:00:00Z"]);
        wait_until("the start", || has(&run) && has(r#""status":"running""#) && has(r#""host":"worker""#));
        fleet.set_file("go", true);
        wait_until("the end", || has(r#""status":"succeeded""#));

        let log = curl(&format!("{base}/api/v1/runs/{run}/logs/stream"), &["-H", "Last-Event-ID: 1"]).body;
        assert!(!log.contains(r#""start""#) && log.contains(r#""end""#) && log.contains("event: finished"), "{log}");
    });
}

#[test]
fn readiness_needs_the_store_and_health_does_not() {
    case(|fleet: &mut Fleet| {
        fleet.jobs.probe("job", "", "");
        let base = serve(fleet, "a", &["--token", "t"]);
        let probes = || ["healthz", "readyz"].map(|probe| curl(&format!("{base}/{probe}"), &[]).status);
        wait_until("readiness", || probes() == [200, 200]);
        fleet.store.cut_off_all(Cut::Refuse);
        wait_until("the outage to show", || probes() == [200, 503]);
        fleet.store.restore();
        wait_until("readiness", || probes() == [200, 200]);
    });
}

#[test]
fn a_handler_is_deployed_and_stays_when_only_its_job_file_changes() {
    case(|fleet| {
        fleet.jobs.probe("local", "", "");
        let api = format!("{}/api/v1/jobs/job", serve(fleet, "a", &["--deployed"]));
        let handler = succeed(Command::new("base64").arg(fleet.jobs.path().join("probe.wasm")), "");
        let file = fleet.jobs.path().with_file_name("request.json");
        let deploy = |body: Value| {
            fs::write(&file, body.to_string()).unwrap();
            curl(&format!("{api}/deploy"), &["-d", &format!("@{}", file.display())])
        };
        for (body, cause) in [
            (json!({"job_file": ""}), "nothing to run"),
            (json!({"handler": "AGFzbQ=="}), "handler: "),
            (json!({"job_file": "retires = 1", "handler": handler}), "job.toml:1"),
        ] {
            let answer = deploy(body);
            assert!(answer.status == 400 && answer.body.contains(cause), "{}", answer.body);
        }

        for (word, handler) in [("one", Some(&handler)), ("two", None)] {
            let job_file = format!("args = 'result:{word}'");
            let done = deploy(json!({"job_file": job_file, "handler": handler})).json();
            fleet.cli.wait_for_job("job", |row| row["revision"] == done["revision"]);
            assert_eq!(fleet.cli.text(&["trigger", "job", "--wait"]).trim(), word);
            assert_eq!(curl(&format!("{api}/deployment"), &[]).json()["job_file"], job_file);
        }
    });
}
