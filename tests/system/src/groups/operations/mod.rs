//! What a host shows and tells: the API, the dashboard, metrics, alerts and monitors.

mod access;
mod alerts;
mod api;
mod dashboard;
mod metrics;
mod monitors;
mod traces;
mod users;

use crate::harness::{self, Company, Fleet, Host, wait_for};
use crate::stores::sqlite::Sqlite;

fn case(case: fn(&mut Fleet)) {
    harness::run::<Sqlite>(Company::Shared, case);
}

/// Starts a host on a free port, and returns its URL.
fn serve(fleet: &mut Fleet, name: &str, flags: &[&str]) -> String {
    serve_as(fleet, Host { flags, ..Host::named(name) })
}

fn serve_as(fleet: &mut Fleet, host: Host) -> String {
    let name = host.name;
    fleet.start_host(Host { flags: &[&["--listen", "127.0.0.1:0"], host.flags].concat(), ..host });
    wait_for("the host's address", || Some(fleet.log(name).split_once("address=")?.1.lines().next()?.to_owned()))
}
