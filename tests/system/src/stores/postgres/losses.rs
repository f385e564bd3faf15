//! A server that forgets, and a connection that hangs.

use std::net::SocketAddr;
use std::path::Path;

use wasmcron_model::Kind;
use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::{id, put, record};
use wasmcron_store::{Options, StoreError};

use super::cluster;
use super::server::{self, Backup, Cluster, ask};
use crate::cases::EVERY_SLOT;
use crate::harness::{self, Company, Cut, Fleet, Networked, Proxy, SECOND, Server, now, wait_until};

const TABLES: &str =
    "wasmcron_format, wasmcron_namespaces, wasmcron_records, wasmcron_history, wasmcron_running, wasmcron_attachments";

/// Its first restart takes a backup, and its second restores that.
struct Rewinding(Cluster, Option<Backup>);

impl Server for Rewinding {
    fn start(dir: &Path) -> Rewinding {
        Rewinding(Cluster::start(dir), None)
    }

    fn address(&self) -> SocketAddr {
        self.0.address()
    }

    fn url(&self, address: SocketAddr) -> String {
        server::url(address)
    }

    fn restart(&mut self) {
        match &self.1 {
            None => self.1 = Some(self.0.restart_with_backup()),
            Some(backup) => self.0.restart_from(backup),
        }
    }
}

fn start(fleet: &mut Fleet) {
    fleet.jobs.probe("tick", "append:start", EVERY_SLOT);
    fleet.start(&["a", "b"]);
    fleet.journal("tick").wait_for_count(2, "start");
}

fn assert_hosts_go_on(fleet: &mut Fleet) {
    let (journal, lost) = (fleet.journal("tick"), now());
    journal.wait_for(|start| start.slot > lost + SECOND * 2);
    // A host whose lease ran out during the outage has nothing left to miss.
    wait_until("the loss to be logged", || fleet.hosts().iter().any(|host| fleet.log(host).contains("lost writes")));
    let starts = journal.events("start");
    assert!(starts.is_sorted_by(|a, b| a.fence < b.fence), "a fence did not grow: {starts:#?}");
    fleet.cli.wait_for_run("tick", |run| run.slot > lost && run.status == "succeeded");
}

#[test]
fn hosts_go_on_after_the_server_comes_back_empty() {
    harness::run::<Networked<Rewinding>>(Company::Shared, |fleet| {
        fleet.store.restart();
        start(fleet);
        fleet.store.restart();
        assert_hosts_go_on(fleet);
    });
}

#[test]
fn hosts_go_on_after_a_rollback() {
    harness::run::<Networked<Rewinding>>(Company::Shared, |fleet| {
        start(fleet);
        fleet.store.restart();
        fleet.journal("tick").wait_for_more(3, "start");
        fleet.store.restart();
        assert_hosts_go_on(fleet);
    });
}

#[test]
fn hosts_go_on_after_the_tables_are_dropped() {
    harness::run::<Networked<Cluster>>(Company::Shared, |fleet| {
        start(fleet);
        administer(fleet, &format!("DROP TABLE {TABLES} CASCADE"));
        assert_hosts_go_on(fleet);
    });
}

#[test]
fn hosts_go_on_after_the_tables_are_emptied() {
    harness::run::<Networked<Cluster>>(Company::Shared, |fleet| {
        start(fleet);
        administer(fleet, &format!("TRUNCATE {TABLES}"));
        assert_hosts_go_on(fleet);
    });
}

/// If it deadlocks with a host's request, that request is the one to give way.
fn administer(fleet: &Fleet, sql: &str) {
    ask(&fleet.store.url(), &format!("SET deadlock_timeout = '1min'; {sql}"));
}

#[tokio::test]
async fn only_a_handle_that_may_create_sets_an_emptied_store_up_again() {
    let (_dir, server) = cluster();
    let site = Site::new(&server.url());
    let host = site.open().await;
    let onlooker = wasmcron_store::open(&Options { create: false, ..site.options }).await.unwrap();

    server.ask("DROP SCHEMA cron CASCADE; CREATE SCHEMA AUTHORIZATION cron");
    assert!(matches!(onlooker.commit(&[put(None, record("a", 1))]).await, Err(StoreError::Absent(_))));
    assert_eq!(server.ask("SELECT count(*) FROM pg_class WHERE relname LIKE 'wasmcron%'"), "0");
    assert_eq!(host.commit(&[put(None, record("a", 2))]).await, Ok(vec![true]));
    assert_eq!(onlooker.get(&[id("a")]).await, Ok(vec![Some(record("a", 2))]));
}

#[tokio::test]
async fn connections_that_hung_are_replaced_and_their_commit_is_not_resent() {
    let (_dir, server) = cluster();
    let proxy = Proxy::to(server.address());
    let options = Options { timeout: SECOND * 4, ..Site::new(&server::url(proxy.address())).options };
    let store = wasmcron_store::open(&options).await.unwrap();
    let count = || store.count(Kind::Job, "");
    // Leaves several connections idle.
    assert_eq!(tokio::join!(count(), count(), count()), (Ok(0), Ok(0), Ok(0)));

    proxy.cut(Cut::Hang);
    assert!(matches!(store.commit(&[put(None, record("a", 1))]).await, Err(StoreError::Unavailable(_))));
    proxy.restore();
    assert_eq!(store.commit(&[put(None, record("a", 2))]).await, Ok(vec![true]));
    assert_eq!(tokio::join!(count(), count(), count()), (Ok(1), Ok(1), Ok(1)));
}
