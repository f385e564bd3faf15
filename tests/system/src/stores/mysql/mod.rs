//! MariaDB, as a user with the documented least privileges.
//!
//! `TEST_MYSQL_URL` points the conformance suite at another server, such as MySQL.

mod locks;
mod losses;
mod refusals;
pub mod server;

use std::net::SocketAddr;
use std::path::Path;

use tempfile::TempDir;

use self::server::{Mariadb, SHARED};
use crate::cases::{core_suite, tests};
use crate::harness::{Networked, Server};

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

tests! { Networked<Mariadb>, shared, Shared:
    retention::history_and_keep_for_bound_the_rows,
    slots::ten_hosts_start_at_once_on_an_empty_store,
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
