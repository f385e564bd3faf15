//! A server that forgets, and a connection that hangs.

use std::net::SocketAddr;
use std::path::Path;

use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::{id, put, record};
use wasmcron_store::{Options, StoreError};

use super::server::{Node, REDIS, ask};
use super::{open, redis};
use crate::cases::EVERY_SLOT;
use crate::harness::{self, Company, Cut, Fleet, Networked, Proxy, SECOND, Server, now, wait_until};

/// Comes back from a restart with what was last saved by hand, or with nothing.
struct Forgetful(Node);

impl Server for Forgetful {
    fn start(dir: &Path) -> Forgetful {
        Forgetful(Node::start(REDIS, &dir.join("redis"), ""))
    }

    fn address(&self) -> SocketAddr {
        self.0.address()
    }

    fn url(&self, address: SocketAddr) -> String {
        format!("redis://{address}?allow_data_loss=true")
    }

    fn restart(&mut self) {
        self.0.restart();
    }
}

fn assert_hosts_go_on(fleet: &mut Fleet, lose: fn(&mut Fleet)) {
    fleet.jobs.probe("tick", "append:start", EVERY_SLOT);
    fleet.start(&["a", "b"]);
    let journal = fleet.journal("tick");
    journal.wait_for_count(2, "start");

    lose(fleet);

    let lost = now();
    journal.wait_for(|start| start.slot > lost + SECOND * 2);
    for host in fleet.hosts() {
        wait_until(&format!("{host} to log the loss"), || fleet.log(&host).contains("the store lost writes"));
    }
    let starts = journal.events("start");
    assert!(starts.is_sorted_by(|a, b| a.fence < b.fence), "a fence did not grow: {starts:#?}");
    fleet.cli.wait_for_run("tick", |run| run.slot > lost && run.status == "succeeded");
}

#[test]
fn hosts_go_on_after_a_restart_without_persistence() {
    harness::run::<Networked<Forgetful>>(Company::Shared, |fleet| {
        assert_hosts_go_on(fleet, |fleet| fleet.store.restart());
    });
}

#[test]
fn hosts_go_on_after_a_flush() {
    harness::run::<Networked<Forgetful>>(Company::Shared, |fleet| {
        assert_hosts_go_on(fleet, |fleet| ask(&fleet.store.url(), "FLUSHALL"));
    });
}

#[test]
fn hosts_go_on_after_a_rollback() {
    harness::run::<Networked<Forgetful>>(Company::Shared, |fleet| {
        assert_hosts_go_on(fleet, |fleet| {
            ask::<()>(&fleet.store.url(), "SAVE");
            fleet.journal("tick").wait_for_more(3, "start");
            fleet.store.restart();
        });
    });
}

#[tokio::test]
async fn only_a_handle_that_may_create_sets_an_emptied_store_up_again() {
    let (node, _dir) = redis("");
    let site = Site::new(&node.url());
    let host = site.open().await;
    let onlooker = wasmcron_store::open(&Options { create: false, ..site.options }).await.unwrap();

    node.ask::<()>("FLUSHALL");
    assert!(matches!(onlooker.commit(&[put(None, record("a", 1))]).await, Err(StoreError::Absent(_))));
    assert_eq!(node.ask::<u32>("DBSIZE"), 0);
    assert_eq!(host.commit(&[put(None, record("a", 2))]).await, Ok(vec![true]));
    assert_eq!(onlooker.get(&[id("a")]).await, Ok(vec![Some(record("a", 2))]));
}

#[tokio::test]
async fn an_emptied_script_cache_fails_no_call() {
    let (node, _dir) = redis("");
    let (store, _) = open(&node.url()).await;
    for version in 0..3 {
        node.ask::<()>("SCRIPT FLUSH");
        let write = put((version > 0).then_some(version - 1), record("a", version));
        assert_eq!(store.commit(&[write]).await, Ok(vec![true]));
        assert_eq!(store.get(&[id("a")]).await, Ok(vec![Some(record("a", version))]));
    }
}

#[tokio::test]
async fn a_connection_that_hung_is_replaced_and_its_commit_is_not_resent() {
    let (node, _dir) = redis("");
    let proxy = Proxy::to(node.address());
    let options = Options { timeout: SECOND * 3, ..Site::new(&format!("redis://{}", proxy.address())).options };
    let store = wasmcron_store::open(&options).await.unwrap();

    proxy.cut(Cut::Hang);
    // The second call hangs while it connects.
    for _ in 0..2 {
        assert!(matches!(store.commit(&[put(None, record("a", 1))]).await, Err(StoreError::Unavailable(_))));
    }
    proxy.restore();
    assert_eq!(store.commit(&[put(None, record("a", 2))]).await, Ok(vec![true]));
}
