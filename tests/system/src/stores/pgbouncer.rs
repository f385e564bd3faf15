//! PostgreSQL behind PgBouncer in transaction mode, which hands each transaction to another server connection.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use super::postgres::server::{self, Cluster};
use super::redis::{Host, serve};
use crate::cases::core_suite;
use crate::harness::{Networked, Process, Server, free_port, wait_for};

/// Nothing here is for wasmcron's sake. The last lines wipe all state of a session after each transaction, and
/// shorten PgBouncer's own pause after the server was down.
const SETTINGS: &str = "
listen_addr = 127.0.0.1
unix_socket_dir =
auth_type = md5
auth_file = users.txt
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
server_reset_query_always = 1
server_login_retry = 1";

struct PgBouncer {
    _process: Process,
    port: u16,
    cluster: Cluster,
}

impl Server for PgBouncer {
    fn start(dir: &Path) -> PgBouncer {
        let cluster = Cluster::start(dir);
        fs::write(dir.join("users.txt"), "\"cron\" \"hunter2\"\n").unwrap();
        // Another test may take the port before PgBouncer does.
        let mut tries = (0..3).map(|_| free_port()).filter_map(|port| Some((launch(dir, port, cluster.port)?, port)));
        let (_process, port) = tries.next().unwrap_or_else(|| panic!("pgbouncer does not start: {}", log(dir)));
        PgBouncer { _process, port, cluster }
    }

    fn address(&self) -> SocketAddr {
        ([127, 0, 0, 1], self.port).into()
    }

    fn url(&self, address: SocketAddr) -> String {
        format!("postgres://cron:hunter2@{address}/postgres")
    }

    fn restart(&mut self) {
        self.cluster.restart();
        // PgBouncer may be in its pause, and turn clients away.
        let url = self.url(self.address());
        wait_for("PgBouncer to reach the server", || {
            server::psql(&url).args(["-c", "SELECT"]).output().unwrap().status.success().then_some(())
        });
    }
}

fn launch(dir: &Path, port: u16, server_port: u16) -> Option<Process> {
    let databases = format!("[databases]\npostgres = host=127.0.0.1 port={server_port}");
    fs::write(dir.join("pgbouncer.ini"), format!("{databases}\n[pgbouncer]\nlisten_port = {port}{SETTINGS}\n"))
        .unwrap();
    let mut process =
        Process::start(server::program("pgbouncer", dir).arg("pgbouncer.ini"), &dir.join("pgbouncer.log"));
    let is_up = wait_for("PgBouncer to listen", || {
        if process.status().is_some() { Some(false) } else { log(dir).contains("process up").then_some(true) }
    });
    is_up.then_some(process)
}

fn log(dir: &Path) -> String {
    fs::read_to_string(dir.join("pgbouncer.log")).unwrap()
}

core_suite!(Networked<PgBouncer>);

mod conformance {
    wasmcron_store::conformance_suite!(super::serve::<super::PgBouncer>());
}

#[test]
fn pgbouncers_own_refusals_are_told_from_an_outage() {
    let (url, _server) = serve::<PgBouncer>();
    Host::start(&url.replace("hunter2", "hunter22")).assert_refused("check the user and the password");
    Host::start(&url.replace("cron:", "stranger:")).assert_refused("check the user and the password");
    Host::start(&format!("{url}x")).assert_refused("check the database's name");
    Host::start(&format!("{url}?options=-cjit%3Doff")).assert_refused("take `options` out of the URL");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn nobody_listens_for_wake_ups_through_it() {
    let (url, _server) = serve::<PgBouncer>();
    assert_eq!(super::wake_ups::first_heard(&url).await.as_deref(), None);
}
