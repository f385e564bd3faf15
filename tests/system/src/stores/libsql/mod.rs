//! No libSQL server is packaged, so these tests run against the stand-in in `tests/hrana`.
//!
//! `TEST_LIBSQL_URL` points the conformance suite, and the cases that leave the server alone, at a real one.

mod losses;
mod refusals;
mod requests;
mod upgrade;

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;
use wasmcron_hrana_server::{Access, Server as Hrana, Settings};
use wasmcron_store::Store;
use wasmcron_store::conformance::Site;

use crate::cases::tests;
use crate::harness::{Backend, Company, Cut, Networked, Server};

const TOKEN: &str = "hunter2.may-write";
const READER: &str = "hunter2.may-read";

tests! { Anywhere, anywhere, Shared:
    outbox::a_host_that_dies_before_it_deletes_rows_doubles_none,
    slots::three_hosts_run_each_slot_once,
    slots::ten_hosts_start_at_once_on_an_empty_store,
    crashes::a_killed_hosts_run_resumes_elsewhere_within_the_lease_and_a_second,
    crashes::a_host_frozen_past_its_lease_writes_nothing_more,
    shards::a_dead_hosts_shards_move_and_all_that_follows_runs_once,
    keyed::each_key_runs_each_slot_once_and_goes_with_its_job,
}

tests! { Networked<StandIn>, outages, Shared:
    outages::a_flapping_connection_blocks_no_job,
    outages::a_host_whose_calls_hang_stops_before_another_takes_over,
    outages::hosts_ride_out_a_restart_of_the_store,
}

crate::cases::distant_suite!(StandIn);

tests! { Networked<StandIn>, large, Alone:
    strain::large_inputs_reach_their_runs,
}

mod conformance {
    use super::*;

    wasmcron_store::conformance_suite!({
        // Client and server would take the cores from the cases that keep time. A turn cannot be awaited in a runtime.
        let turn = std::thread::spawn(|| Company::Alone.wait_for_turn()).join().unwrap();
        let (server, dir) = start(|_| {});
        (real_server().unwrap_or(url(server.address())), (server, dir, turn))
    });
}

fn real_server() -> Option<String> {
    std::env::var("TEST_LIBSQL_URL").ok().filter(|url| !url.is_empty())
}

fn settings(dir: &Path) -> Settings {
    let tokens = vec![(TOKEN.to_owned(), Access::Write), (READER.to_owned(), Access::Read)];
    Settings { tokens, ..Settings::new(dir.join("data")) }
}

fn start(change: impl FnOnce(&mut Settings)) -> (Hrana, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    let mut settings = settings(dir.path());
    change(&mut settings);
    (Hrana::start(settings), dir)
}

fn url(address: SocketAddr) -> String {
    format!("libsql+http://{address}?authToken={TOKEN}")
}

async fn open(server: &Hrana) -> Arc<dyn Store> {
    Site::new(&url(server.address())).open().await
}

struct StandIn(Hrana);

impl Server for StandIn {
    fn start(dir: &Path) -> StandIn {
        StandIn(Hrana::start(settings(dir)))
    }

    fn address(&self) -> SocketAddr {
        self.0.address()
    }

    fn url(&self, address: SocketAddr) -> String {
        url(address)
    }

    fn restart(&mut self) {
        self.0.restart(|_| {});
    }
}

/// The real server if there is one, or else the stand-in. It suffers no faults.
struct Anywhere(StandIn);

impl Backend for Anywhere {
    fn start(dir: &Path) -> Anywhere {
        Anywhere(StandIn::start(dir))
    }

    fn url(&self) -> String {
        real_server().unwrap_or(url(self.0.address()))
    }

    fn connect(&mut self, _: &str, _: &mut Command) -> String {
        self.url()
    }

    fn cut_off(&mut self, _: &str, _: Cut) {
        unreachable!("this case needs Networked<StandIn>");
    }

    fn cut_off_all(&mut self, _: Cut) {
        unreachable!("this case needs Networked<StandIn>");
    }

    fn restore(&mut self) {}

    fn restart(&mut self) {
        unreachable!("this case needs Networked<StandIn>");
    }
}
