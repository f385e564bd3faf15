//! Redis Cluster, of three primaries.

use std::net::SocketAddr;
use std::path::Path;

use wasmcron_model::{Item, Record, Status};
use wasmcron_store::StoreError;
use wasmcron_store::conformance::samples::*;
use wasmcron_store::conformance::{Site, Twin};

use super::redis::server::{Node, REDIS};
use super::redis::{Host, LOGIN, durable_with_user, serve};
use crate::cases::core_suite;
use crate::harness::{Certificates, Cut, Networked, Proxy, Server, wait_until};

const SLOTS: [&str; 3] = ["0 5460", "5461 10922", "10923 16383"];

/// Redirects lead past the harness's proxies, so cases that cut a host off cannot run on it.
struct Cluster(Vec<Node>);

impl Cluster {
    fn form(dir: &Path, settings: &str) -> Cluster {
        let node = |n| Cluster::node(&dir.join(format!("node{n}")), settings);
        let cluster = Cluster((0..SLOTS.len()).map(node).collect());
        for (n, (node, slots)) in cluster.0.iter().zip(SLOTS).enumerate() {
            node.ask::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {}", n + 1));
            node.ask::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
            cluster.0[..n].iter().for_each(|other| meet(node, other));
        }
        cluster.wait_until_whole();
        cluster
    }

    fn node(dir: &Path, settings: &str) -> Node {
        Node::start(REDIS, dir, &format!("{}\ncluster-enabled yes\ncluster-port BUS\n{settings}", durable_with_user()))
    }

    fn wait_until_whole(&self) {
        let is_ready = |node: &Node| node.ask::<String>("CLUSTER INFO").contains("cluster_state:ok");
        wait_until("the cluster to form", || self.0.iter().all(is_ready));
    }

    /// The node that holds the only namespace, and the two others.
    fn roles(&self) -> [&Node; 3] {
        let owner = self.0.iter().position(|node| node.ask::<u32>("DBSIZE") > 0).unwrap();
        [0, 1, 2].map(|n| &self.0[(owner + n) % 3])
    }
}

fn meet(node: &Node, other: &Node) {
    node.ask::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {}", other.port, other.bus_port));
}

fn name(node: &Node) -> String {
    node.ask("CLUSTER MYID")
}

impl Server for Cluster {
    fn start(dir: &Path) -> Cluster {
        Cluster::form(dir, "")
    }

    fn address(&self) -> SocketAddr {
        self.0[0].address()
    }

    fn url(&self, address: SocketAddr) -> String {
        format!("redis+cluster://{LOGIN}@{address}")
    }

    fn restart(&mut self) {
        self.0.iter_mut().for_each(Node::kill);
        self.0.iter_mut().for_each(Node::restart);
        self.wait_until_whole();
    }
}

core_suite!(Networked<Cluster>);

mod conformance {
    wasmcron_store::conformance_suite!(super::serve::<super::Cluster>());
}

#[tokio::test]
async fn a_moving_slot_takes_no_write_and_is_followed_once_it_has_moved() {
    let (url, (cluster, _dir)) = serve::<Cluster>();
    let site = Site::new(&url);
    let store = site.open().await;
    let mut twin = Twin::new(store.clone());
    let write = |n: u64| {
        let held = Record { due: Some(at(1)), holder: Some(n.to_string()), ..record(&n.to_string(), 1) };
        [with(put(None, held), [Item::History(run(n, "j", 1, Status::Failed)), attach(n, "log", "x")])]
    };
    twin.commit(&write(1)).await;

    let [from, to, third] = cluster.roles();
    let slot: u16 = from.ask(&format!("CLUSTER KEYSLOT {}", site.options.namespace));
    to.ask::<()>(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", name(from)));
    from.ask::<()>(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", name(to)));
    loop {
        let refused = store.commit(&write(2)).await;
        assert!(matches!(&refused, Err(StoreError::Unavailable(line)) if line.contains("being moved")), "{refused:?}");
        let Some(key) = from.ask::<Vec<String>>(&format!("CLUSTER GETKEYSINSLOT {slot} 1")).pop() else { break };
        from.ask::<()>(&format!("MIGRATE 127.0.0.1 {} {key} 0 30000", to.port));
    }
    for node in [to, from, third] {
        node.ask::<()>(&format!("CLUSTER SETSLOT {slot} NODE {}", name(to)));
    }

    assert_eq!(twin.commit(&write(2)).await, [true]);
    twin.audit().await;
    assert_eq!(from.ask::<u32>("DBSIZE"), 0);
}

#[tokio::test]
async fn a_failover_is_followed_without_a_failed_call() {
    let dir = tempfile::tempdir().unwrap();
    let cluster = Cluster::form(dir.path(), "repl-diskless-sync-delay 0");
    let mut twin = Site::new(&cluster.url(cluster.address())).twin().await;
    twin.commit(&[put(None, record("a", 1))]).await;

    let (primary, replica) = (cluster.roles()[0], Cluster::node(&dir.path().join("replica"), ""));
    cluster.0.iter().for_each(|node| meet(&replica, node));
    let knows = |node: &Node, other: &Node| node.ask::<String>("CLUSTER NODES").contains(&name(other));
    wait_until("the nodes to meet", || cluster.0.iter().all(|node| knows(node, &replica) && knows(&replica, node)));
    replica.ask::<()>(&format!("CLUSTER REPLICATE {}", name(primary)));
    wait_until("the replica to catch up", || replica.ask::<String>("INFO").contains("master_link_status:up"));
    replica.ask::<()>("CLUSTER FAILOVER TAKEOVER");
    let points_at_replica = |node: &Node| {
        // A node's slots follow its eight fixed fields.
        let has_slots = |line: &str| line.starts_with(&name(&replica)) && line.split(' ').count() > 8;
        node.ask::<String>("CLUSTER NODES").lines().any(has_slots)
    };
    wait_until("the failover to be known", || cluster.0.iter().all(points_at_replica));
    wait_until("the replica to serve", || replica.ask::<String>("CLUSTER INFO").contains("cluster_state:ok"));

    assert_eq!(twin.commit(&[put(Some(1), record("a", 2))]).await, [true]);
    twin.audit().await;
}

#[test]
fn any_one_node_in_the_url_is_enough_but_the_scheme_must_say_cluster() {
    let (_, (cluster, _dir)) = serve::<Cluster>();
    let [hanging, refusing] = [Cut::Hang, Cut::Refuse].map(|how| {
        let proxy = Proxy::to(cluster.address());
        proxy.cut(how);
        proxy
    });
    for node in &cluster.0 {
        let nodes = format!("{},{},{}", hanging.address(), refusing.address(), node.address());
        Host::start(&format!("redis+cluster://{LOGIN}@{nodes}")).assert_joins();
    }
    Host::start(&cluster.roles()[1].url()).assert_refused("use redis+cluster://");
    Host::start(&format!("{}/1", cluster.url(cluster.address()))).assert_refused("no database with that number");

    // What counts is the node that holds the namespace, and not the one in the URL.
    let [owner, other, _] = cluster.roles();
    owner.ask::<()>("CONFIG SET appendonly no");
    Host::start(&cluster.url(other.address())).assert_refused("no append-only file");
    Host::start(&format!("{}?allow_data_loss=true", cluster.url(other.address()))).assert_joins();
}

#[test]
fn redirects_keep_to_tls() {
    let (dir, certificates) = (tempfile::tempdir().unwrap(), Certificates::make());
    let cluster = Cluster::form(dir.path(), &format!("{}\ntls-cluster yes", certificates.settings()));
    let url = |node: &Node, ca| format!("rediss+cluster://{LOGIN}@{}?ca={}", node.address(), certificates.file(ca));
    for node in &cluster.0 {
        Host::start(&url(node, "ca.pem")).assert_joins();
    }
    Host::start(&url(&cluster.0[0], "other.pem")).assert_refused("certificate is not trusted");
}
