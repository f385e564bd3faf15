//! Valkey, as a user with the documented least privileges.

use std::net::SocketAddr;
use std::path::Path;

use super::redis::server::{Node, VALKEY};
use super::redis::{Host, LOGIN, durable_with_user, serve};
use crate::cases::core_suite;
use crate::harness::{Networked, Server};

struct Valkey(Node);

impl Server for Valkey {
    fn start(dir: &Path) -> Valkey {
        Valkey(Node::start(VALKEY, &dir.join("valkey"), &durable_with_user()))
    }

    fn address(&self) -> SocketAddr {
        self.0.address()
    }

    fn url(&self, address: SocketAddr) -> String {
        format!("redis://{LOGIN}@{address}")
    }

    fn restart(&mut self) {
        self.0.restart();
    }
}

core_suite!(Networked<Valkey>);

mod conformance {
    wasmcron_store::conformance_suite!(super::serve::<super::Valkey>());
}

#[test]
fn its_settings_and_errors_are_understood() {
    let (url, (Valkey(node), _dir)) = serve::<Valkey>();
    node.ask::<()>("CONFIG SET maxmemory-policy allkeys-lfu appendonly no");
    Host::start(&url).assert_refused("maxmemory-policy is allkeys-lfu");
    node.ask::<()>("CONFIG SET maxmemory-policy noeviction");
    Host::start(&url).assert_refused("no append-only file");
    node.ask::<()>("CONFIG SET appendonly yes");

    Host::start(&url.replace("%2F", "")).assert_refused("refuses the user name or password");
    Host::start(&format!("{url}/16")).assert_refused("no database with that number");
    node.ask::<()>("ACL SETUSER cron -zadd");
    Host::start(&url).assert_refused("may not run ZADD");
}
