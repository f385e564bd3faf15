//! MariaDB, as a user with the documented least privileges.
//!
//! `TEST_MYSQL_URL` points the conformance suite at another server, such as MySQL.

mod locks;
mod losses;
mod refusals;
pub mod server;
mod upgrade;

use std::net::SocketAddr;
use std::path::Path;

use tempfile::TempDir;

use self::server::{Mariadb, SHARED};
use crate::cases::{core_suite, strain, tests};
use crate::harness::{self, Company, Networked, Server};

impl Server for Mariadb {
    fn start(dir: &Path) -> Mariadb {
        Mariadb::start(dir)
    }

    fn address(&self) -> SocketAddr {
        self.client.address()
    }

    fn url(&self, address: SocketAddr) -> String {
        server::url(address)
    }

    fn restart(&mut self) {
        Mariadb::restart(self);
    }
}

core_suite!(Networked<Mariadb>);
crate::cases::distant_suite!(Mariadb);

tests! { Networked<Mariadb>, shared, Shared:
    retention::history_and_keep_for_bound_the_rows,
    slots::ten_hosts_start_at_once_on_an_empty_store,
}

tests! { Networked<Mariadb>, large, Alone:
    strain::large_inputs_reach_their_runs,
}

/// With a small `max_allowed_packet`.
struct Narrow(Mariadb);

impl Server for Narrow {
    fn start(dir: &Path) -> Narrow {
        let server = Mariadb::start(dir);
        server.client.ask("cron", "SET GLOBAL max_allowed_packet = 49152");
        Narrow(server)
    }

    fn address(&self) -> SocketAddr {
        self.0.client.address()
    }

    fn url(&self, address: SocketAddr) -> String {
        server::url(address)
    }

    fn restart(&mut self) {
        unreachable!("a restart would undo the setting");
    }
}

#[test]
fn what_the_server_rejects_fails_alone_and_says_why() {
    harness::run::<Networked<Narrow>>(Company::Shared, |fleet| {
        strain::what_the_store_rejects_fails_alone_and_says_why(fleet, "raise its max_allowed_packet");
    });
}

mod conformance {
    wasmcron_store::conformance_suite!((super::conformance_url(), ()));
}

fn conformance_url() -> String {
    std::env::var("TEST_MYSQL_URL").ok().filter(|url| !url.is_empty()).unwrap_or_else(|| SHARED.url())
}

/// The server comes second, so that a test which binds the pair stops it before its files go.
fn mariadb() -> (TempDir, Mariadb) {
    let dir = tempfile::tempdir().unwrap();
    let server = Mariadb::start(dir.path());
    (dir, server)
}
