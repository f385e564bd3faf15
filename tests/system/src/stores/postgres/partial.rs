//! A server that works, but not for one of a host's connections, or not for one job.

use std::path::Path;
use std::process::Command;

use super::server::{Cluster, ask};
use crate::cases::{EVERY_SECOND, EVERY_SLOT};
use crate::harness::{self, Backend, Company, Cut, LEASE, Networked, SECOND, now, wait_until};

/// Each host logs in as a role of its own.
struct Roles(Cluster);

impl Backend for Roles {
    fn start(dir: &Path) -> Roles {
        Roles(Cluster::start(dir))
    }

    fn url(&self) -> String {
        self.0.url()
    }

    fn connect(&mut self, host: &str, _: &mut Command) -> String {
        self.0.ask(&format!("CREATE USER {host} IN ROLE cron; ALTER USER {host} SET role = cron"));
        self.url().replace("//cron@", &format!("//{host}@"))
    }

    /// The host keeps the connection of its lease, and can open no other.
    fn cut_off(&mut self, host: &str, _: Cut) {
        self.0.ask(&format!("ALTER ROLE {host} NOLOGIN"));
        let sessions = format!("FROM pg_stat_activity WHERE usename = '{host}'");
        wait_until("only the lease's connection to be left", || {
            let others = "query LIKE '%wasmcron_poll%' OR query LIKE 'LISTEN%'";
            self.0.ask(&format!("SELECT pg_terminate_backend(pid) {sessions} AND ({others})"));
            self.0.ask(&format!("SELECT count(*) {sessions}")) == "1"
        });
    }

    fn cut_off_all(&mut self, _: Cut) {
        unreachable!("the case cuts off one host");
    }

    fn restore(&mut self) {
        self.0.ask("ALTER ROLE a LOGIN");
    }

    fn restart(&mut self) {
        self.0.restart();
    }
}

#[test]
fn a_host_that_can_only_renew_its_lease_gives_it_up() {
    harness::run::<Roles>(Company::Shared, |fleet| {
        fleet.jobs.probe("tick", "append:start until-file:go", EVERY_SECOND);
        fleet.start(&["a"]);
        let journal = fleet.journal("tick");
        let first = journal.wait_for_attempt(1);
        fleet.start(&["b"]);

        fleet.store.cut_off("a", Cut::Refuse);
        let cut = now();
        fleet.set_file("go", true);

        let second = journal.wait_for_attempt(2);
        assert!(second.host == "b" && second.run == first.run, "{second:?}");
        assert!(second.at() <= cut + LEASE * 2 + SECOND, "the takeover took {:?}", second.at().since(cut));
        journal.wait_for(|start| start.slot > second.at());
        let log = fleet.log("a");
        assert!(log.contains("lease lost: this host's other requests to the store have failed"), "{log}");
        assert_eq!(log.matches("not permitted to log in").count(), 1, "each cause is logged once: {log}");
        assert_eq!(log.matches("joined the fleet").count(), 1);

        fleet.store.restore();
        fleet.stop("b");
        journal.wait_for(|start| start.host == "a" && start.slot > second.at());
        journal.assert_no_slot_doubled();
    });
}

#[test]
fn a_job_whose_writes_are_rejected_holds_up_no_other_and_goes_on_afterwards() {
    harness::run::<Networked<Cluster>>(Company::Shared, |fleet| {
        ["barred", "neighbour"].iter().for_each(|job| fleet.jobs.probe(job, "append:start", EVERY_SLOT));
        fleet.start(&["a"]);
        let (barred, neighbour) = (fleet.journal("barred"), fleet.journal("neighbour"));
        barred.wait_for_count(1, "start");

        ask(&fleet.store.url(), "ALTER TABLE wasmcron_records ADD CONSTRAINT bar CHECK (key <> 'barred') NOT VALID");
        wait_until("the rejection to be logged", || fleet.log("a").contains("violates check constraint"));
        neighbour.wait_for_more(3, "start");
        ask(&fleet.store.url(), "ALTER TABLE wasmcron_records DROP CONSTRAINT bar");

        let lifted = now();
        barred.wait_for(|start| start.slot > lifted);
        barred.assert_each_slot_once();
        neighbour.assert_each_slot_once();
        assert!(!fleet.log("a").contains("the store is away"));
    });
}
