//! NATS JetStream. The suites run as a user with the documented least privileges, and trim the stream at once.

mod elections;
mod hosted;
mod limits;
mod refusals;
mod server;
mod streams;
mod upgrade;

use std::net::SocketAddr;
use std::path::Path;

use tempfile::TempDir;

use self::server::Node;
use super::redis::serve;
use crate::cases::whole_suite;
use crate::harness::{Networked, Server};

const JETSTREAM: &str = "jetstream { store_dir: data }";

/// As docs/stores.md lists them.
const PUBLISH: &str = r#""wasmcron.*", "$JS.API.STREAM.INFO.*", "$JS.API.STREAM.CREATE.*", "$JS.API.STREAM.PURGE.*",
    "$JS.API.CONSUMER.CREATE.*", "$JS.API.INFO", "$JS.FC.>""#;

/// The password is `hunter2/@`.
const LOGIN: &str = "cron:hunter2%2F%40";

fn with_user(publish: &str) -> String {
    let permissions = format!(r#"{{ publish: [{publish}], subscribe: "_INBOX.>" }}"#);
    format!(
        "{JETSTREAM}\nauthorization {{ users: [{{ user: cron, password: 'hunter2/@', permissions: {permissions} }}] }}"
    )
}

struct Nats(Node);

impl Server for Nats {
    fn start(dir: &Path) -> Nats {
        Nats(Node::start(&dir.join("nats"), &with_user(PUBLISH)))
    }

    fn address(&self) -> SocketAddr {
        self.0.address()
    }

    fn url(&self, address: SocketAddr) -> String {
        format!("nats://{LOGIN}@{address}?trim_after=0s")
    }

    fn restart(&mut self) {
        self.0.restart();
    }
}

/// With no login, so that a test may do anything.
pub struct Open(Node);

impl Server for Open {
    fn start(dir: &Path) -> Open {
        Open(Node::start(&dir.join("nats"), JETSTREAM))
    }

    fn address(&self) -> SocketAddr {
        self.0.address()
    }

    fn url(&self, address: SocketAddr) -> String {
        format!("nats://{address}")
    }

    fn restart(&mut self) {
        self.0.restart();
    }
}

whole_suite!(Networked<Nats>);
crate::cases::distant_suite!(Nats);

mod conformance {
    // `TEST_NATS_URL` names other servers, such as a cluster.
    wasmcron_store::conformance_suite!(match std::env::var("TEST_NATS_URL") {
        Ok(url) => (url, None),
        Err(_) => {
            let (url, server) = super::serve::<super::Nats>();
            (url, Some(server))
        }
    });
}

/// The server comes second, so that a test which binds the pair stops it before its files go.
fn nats(settings: &str) -> (TempDir, Node) {
    let dir = tempfile::tempdir().unwrap();
    let node = Node::start(&dir.path().join("nats"), settings);
    (dir, node)
}
