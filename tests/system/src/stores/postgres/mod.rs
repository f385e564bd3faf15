//! PostgreSQL. The suites run as a user with the documented least privileges, whose transactions are serializable
//! by default, in a database with an English collation.

mod clock;
mod costs;
mod hosted;
mod locks;
mod losses;
mod partial;
mod refusals;
pub mod server;
mod upgrade;

use std::net::SocketAddr;
use std::path::Path;

use tempfile::TempDir;

use self::server::Cluster;
use super::redis::serve;
use crate::cases::{distant_operator_suite, distant_suite, whole_suite};
use crate::harness::{Networked, Server};

impl Server for Cluster {
    fn start(dir: &Path) -> Cluster {
        Cluster::start(dir)
    }

    fn address(&self) -> SocketAddr {
        Cluster::address(self)
    }

    fn url(&self, address: SocketAddr) -> String {
        server::url(address)
    }

    fn restart(&mut self) {
        Cluster::restart(self);
    }
}

whole_suite!(Networked<Cluster>);
distant_suite!(Cluster);
distant_operator_suite!(Cluster);

mod conformance {
    wasmcron_store::conformance_suite!(super::serve::<super::Cluster>());
}

/// The server comes second, so that a test which binds the pair stops it before its files go.
fn cluster() -> (TempDir, Cluster) {
    let dir = tempfile::tempdir().unwrap();
    let cluster = Cluster::start(dir.path());
    (dir, cluster)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_wake_up_reaches_its_namespace() {
    let (url, _server) = serve::<Cluster>();
    assert_eq!(super::wake_ups::first_heard(&url).await.as_deref(), Some("it's mine"));
}
