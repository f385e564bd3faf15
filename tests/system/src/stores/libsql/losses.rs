//! A server that loses what it acknowledged.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use wasmcron_model::{Item, Kind, Status};
use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::{put, record, run, with};
use wasmcron_store::{Options, StoreError};

use super::{StandIn, start, url};
use crate::cases::EVERY_SLOT;
use crate::harness::{self, Company, Fleet, Networked, SECOND, Server, now, wait_until};

/// Its first restart loses nothing. After its second it is empty, or as it was at the first.
struct Forgetful<const EMPTY: bool>(StandIn);

impl<const EMPTY: bool> Server for Forgetful<EMPTY> {
    fn start(dir: &Path) -> Self {
        Forgetful(StandIn::start(dir))
    }

    fn address(&self) -> SocketAddr {
        self.0.address()
    }

    fn url(&self, address: SocketAddr) -> String {
        url(address)
    }

    fn restart(&mut self) {
        self.0.0.restart(|settings| {
            let (database, backup) = (&settings.database, settings.database.with_extension("backup"));
            match backup.exists() {
                false => fs::copy(database, backup).map(drop).unwrap(),
                true if EMPTY => fs::remove_file(database).unwrap(),
                true => fs::rename(backup, database).unwrap(),
            }
        });
    }
}

fn hosts_go_on(fleet: &mut Fleet) {
    fleet.jobs.probe("tick", "append:start", EVERY_SLOT);
    fleet.start(&["a", "b"]);
    let journal = fleet.journal("tick");
    journal.wait_for_count(1, "start");
    fleet.store.restart();
    journal.wait_for_more(3, "start");
    let noticed = |fleet: &Fleet| ["a", "b"].iter().any(|host| fleet.log(host).contains("the store lost writes"));
    assert!(!noticed(fleet));

    fleet.store.restart();

    let lost = now();
    wait_until("a host to notice the loss", || noticed(fleet));
    let later = journal.wait_for(|start| start.slot > lost + SECOND * 2);
    journal.assert_one_at_a_time();
    fleet.cli.wait_for_run("tick", |run| run.id == later.run);
}

#[test]
fn hosts_go_on_when_the_store_comes_back_empty() {
    harness::run::<Networked<Forgetful<true>>>(Company::Shared, hosts_go_on);
}

#[test]
fn hosts_go_on_when_the_store_is_rolled_back() {
    harness::run::<Networked<Forgetful<false>>>(Company::Shared, hosts_go_on);
}

#[tokio::test]
async fn only_a_host_sets_a_dropped_table_up_again() {
    let (server, _dir) = start(|_| {});
    let site = Site::new(&url(server.address()));
    let host = site.open().await;
    let visitor = wasmcron_store::open(&Options { create: false, ..site.options.clone() }).await.unwrap();

    server.execute("DROP TABLE wasmcron_runs");
    let batch = [with(put(None, record("a", 1)), [Item::History(run(1, "j", 1, Status::Running))])];
    assert!(matches!(visitor.commit(&batch).await, Err(StoreError::Absent(_))));
    assert_eq!(host.commit(&batch).await.unwrap(), [true]);
    assert_eq!(visitor.count(Kind::Job, "").await.unwrap(), 1);
}

#[tokio::test]
async fn a_namespace_is_found_although_another_set_the_store_up_again() {
    let (mut server, _dir) = start(|_| {});
    let site = Site::new(&url(server.address()));
    let host = site.open().await;
    server.restart(|settings| fs::remove_file(&settings.database).unwrap());
    super::open(&server).await;

    assert_eq!(host.commit(&[put(None, record("a", 1))]).await.unwrap(), [true]);
    wasmcron_store::open(&Options { create: false, ..site.options }).await.unwrap();
}
