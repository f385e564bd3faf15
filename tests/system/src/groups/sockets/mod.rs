//! Sockets and TLS on them, through Rust's `std::net` in the handler in `tests/handlers/tcp`.

mod allowing;
mod leases;
mod server;
mod tls;

use server::Server;

use crate::harness::{self, Company, Fleet, Guest};
use crate::stores::sqlite::Sqlite;

fn case(case: fn(&mut Fleet)) {
    harness::run::<Sqlite>(Company::Shared, case);
}

/// Adds or changes the job `tcp`.
fn put_job(fleet: &Fleet, allowed: &[&str], settings: &str) {
    fleet.jobs.put("tcp.toml", format!("allow.tcp = {allowed:?}\n{settings}\n"));
    if !fleet.jobs.path().join("tcp.wasm").exists() {
        fleet.jobs.put("tcp.wasm", Guest::Tcp.bytes());
    }
}

/// Takes the steps in one run, and looks in each answer for what is expected. Returns the run's log.
#[track_caller]
fn check(fleet: &Fleet, steps: &[(&str, &str)]) -> String {
    let id = fleet.cli.trigger("tcp", &["--input", &Vec::from_iter(steps.iter().map(|(step, _)| *step)).join("\n")]);
    let run = fleet.cli.wait_for_run("tcp", |run| run.id == id && run.is_over());
    let log = fleet.cli.text(&["logs", &run.id]);
    let answers = Vec::from_iter(run.result.as_deref().unwrap_or_default().lines());
    assert_eq!(answers.len(), steps.len(), "{run:#?}\n{log}");
    for ((step, expected), answer) in steps.iter().zip(answers) {
        let fits = match expected.strip_prefix("error: ") {
            Some(part) => answer.starts_with("error: ") && answer.contains(part),
            None => answer == *expected,
        };
        assert!(fits, "{step}\n  answered: {answer}\n  expected: {expected}\n{log}");
    }
    log
}
