//! Jobs that have no handler, and jobs that come through the store. SQL jobs are in the group `sql`.

mod commands;
mod crontab;
mod deployed;
mod processes;
mod schema;
mod webhooks;

use std::fs;
use std::path::PathBuf;

use crate::harness::{self, Company, Fleet, Host, wait_for};
use crate::stores::sqlite::Sqlite;

fn case(case: fn(&mut Fleet)) {
    harness::run::<Sqlite>(Company::Shared, case);
}

fn start(fleet: &mut Fleet, name: &str, flags: &[&str]) {
    fleet.start_host(Host { flags, ..Host::named(name) });
}

/// The directory that is `../out` to a job.
fn out(fleet: &Fleet) -> PathBuf {
    fleet.jobs.path().with_file_name("out")
}

fn read(fleet: &Fleet, file: &str) -> String {
    fs::read_to_string(out(fleet).join(file)).unwrap_or_default()
}

/// Waits until `wasmcron jobs` has an error for the job that says this.
#[track_caller]
fn wait_for_error(fleet: &Fleet, job: &str, text: &str) {
    wait_for(&format!("{job} to have the error {text:?}"), || {
        fleet.cli.list("jobs").into_iter().find(|row| row["name"] == job && row["errors"].to_string().contains(text))
    });
}
