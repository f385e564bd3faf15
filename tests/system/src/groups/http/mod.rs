//! Outgoing HTTP and secrets, through the handler in `tests/handlers/fetch`.

mod allowing;
mod leases;
mod proxies;
mod secrets;
mod server;
mod transfers;

use server::Server;

use crate::harness::{self, Company, Fleet, Guest, Run};
use crate::stores::sqlite::Sqlite;

fn case(case: fn(&mut Fleet)) {
    harness::run::<Sqlite>(Company::Shared, case);
}

/// Adds or changes the job `fetch`.
fn put_job(fleet: &Fleet, allowed: &[&str], settings: &str) {
    fleet.jobs.put("fetch.toml", format!("allow.http = {allowed:?}\n{settings}\n"));
    if !fleet.jobs.path().join("fetch.wasm").exists() {
        fleet.jobs.put("fetch.wasm", Guest::Fetch.bytes());
    }
}

#[track_caller]
fn run(fleet: &Fleet, steps: &str) -> Run {
    let id = fleet.cli.trigger("fetch", &["--input", steps]);
    fleet.cli.wait_for_run("fetch", |run| run.id == id && run.is_over())
}

/// Takes the steps in one run, and holds each to the end of its answer. Returns the run's log.
#[track_caller]
fn check(fleet: &Fleet, steps: &[(String, &str)]) -> String {
    let run = run(fleet, &Vec::from_iter(steps.iter().map(|(step, _)| step.as_str())).join("\n"));
    let log = fleet.cli.text(&["logs", &run.id]);
    let answers = Vec::from_iter(run.result.as_deref().unwrap_or_default().lines());
    assert_eq!(answers.len(), steps.len(), "{run:#?}\n{log}");
    for ((step, expected), answer) in steps.iter().zip(answers) {
        assert!(answer.ends_with(expected), "{step}\n  answered: {answer}\n  expected: {expected}\n{log}");
    }
    log
}
