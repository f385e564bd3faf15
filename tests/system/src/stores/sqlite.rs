//! SQLite has no server and no network, so its faults are made of locks.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection, SqliteConnection};
use tokio::runtime::{Builder, Runtime};

use super::sql_upgrade::{self, OldStore, fixture};
use crate::cases::{EVERY_SLOT, fleet_suite, whole_suite};
use crate::harness::{self, Backend, Company, Cut, Fleet, Host, SECOND, built};

whole_suite!(Sqlite);
fleet_suite!(Sqlite);
// The store's clock is that of each host.
crate::cases::tests! { Sqlite, clock, Shared:
    clocks::a_short_start_a_year_ahead_harms_nothing,
    clocks::a_start_four_months_ahead_prunes_nothing,
    clocks::jobs_go_on_within_a_minute_after_a_long_start_a_year_ahead,
}

pub struct Sqlite {
    dir: PathBuf,
    /// The hosts that were connected.
    hosts: Vec<String>,
    /// Holds the write lock, while all hosts are cut off.
    hog: Option<Client>,
}

impl Sqlite {
    fn file(&self) -> PathBuf {
        self.dir.join("wasmcron.db")
    }

    /// While this file exists, `lockout.c` denies the host every lock.
    fn lockout(&self, host: &str) -> PathBuf {
        self.dir.join(format!("{host}.lockout"))
    }

    fn take_write_lock(&self) -> Client {
        let mut client = Client::open(&self.file());
        client.execute("BEGIN IMMEDIATE");
        client
    }
}

impl Backend for Sqlite {
    fn start(dir: &Path) -> Sqlite {
        Sqlite { dir: dir.to_owned(), hosts: Vec::new(), hog: None }
    }

    fn url(&self) -> String {
        format!("sqlite://{}", self.file().display())
    }

    fn connect(&mut self, host: &str, command: &mut Command) -> String {
        self.hosts.push(host.to_owned());
        command.env("LD_PRELOAD", built("system-tests/lockout.so")).env("LOCKOUT_FILE", self.lockout(host));
        self.url()
    }

    /// Its reads and writes stall. A file can neither refuse a call nor lose a reply.
    fn cut_off(&mut self, host: &str, _: Cut) {
        fs::write(self.lockout(host), "").unwrap();
    }

    /// As when someone leaves a transaction open: writes stall, and reads go on.
    fn cut_off_all(&mut self, _: Cut) {
        self.hog = self.hog.take().or_else(|| Some(self.take_write_lock()));
    }

    fn restore(&mut self) {
        self.hog = None;
        self.hosts.iter().for_each(|host| drop(fs::remove_file(self.lockout(host))));
    }

    /// The nearest thing to it: the hosts are locked out, and come back to a rewritten file with an empty log.
    fn restart(&mut self) {
        self.hosts.clone().iter().for_each(|host| self.cut_off(host, Cut::Refuse));
        Client::open(&self.file()).execute("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)");
        self.restore();
    }

    /// A process that is frozen inside a write holds the whole file.
    fn between_writes(&mut self, freeze: &mut dyn FnMut()) {
        let _lock = self.take_write_lock();
        freeze();
    }

    fn has_clock(&self) -> bool {
        false
    }
}

/// Another program's connection to the file.
pub struct Client {
    runtime: Runtime,
    connection: Option<SqliteConnection>,
}

impl Client {
    pub fn open(file: &Path) -> Client {
        let runtime = Builder::new_current_thread().enable_time().build().unwrap();
        let connection =
            runtime.block_on(SqliteConnectOptions::new().filename(file).busy_timeout(SECOND * 30).connect());
        Client { runtime, connection: Some(connection.unwrap()) }
    }

    pub fn execute(&mut self, sql: &'static str) {
        self.runtime.block_on(sqlx::raw_sql(sql).execute(self.connection.as_mut().unwrap())).unwrap();
    }

    pub fn column(&mut self, sql: &'static str) -> Vec<String> {
        self.runtime.block_on(sqlx::query_scalar(sql).fetch_all(self.connection.as_mut().unwrap())).unwrap()
    }
}

impl Drop for Client {
    /// Waits for the close, so that the locks are free from here on.
    fn drop(&mut self) {
        self.connection.take().map(|connection| self.runtime.block_on(connection.close()));
    }
}

/// Without the key that makes a claim unique, every host would win every slot.
#[test]
fn a_host_refuses_a_table_that_lost_its_unique_key() {
    harness::run::<Sqlite>(Company::Shared, |fleet: &mut Fleet| {
        fleet.jobs.probe("tick", "append:start", EVERY_SLOT);
        fleet.start(&["a"]);
        fleet.journal("tick").wait_for_count(1, "start");
        fleet.stop("a");
        let before = fleet.journal("tick").all().len();

        Client::open(Path::new(fleet.store.url().trim_start_matches("sqlite://"))).execute(
            "CREATE TABLE copy AS SELECT * FROM wasmcron_records; DROP TABLE wasmcron_records;
             CREATE TABLE wasmcron_records AS SELECT * FROM copy; DROP TABLE copy",
        );
        fleet.launch(Host::named("a"));

        assert_eq!(fleet.wait_for_exit("a").code(), Some(1));
        assert!(fleet.log("a").contains("wasmcron.db"), "the message does not name the store");
        assert_eq!(fleet.journal("tick").all().len(), before);
    });
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_upgrade_survives_a_failure_at_each_step() {
    let dir = tempfile::tempdir().unwrap();
    let store = Sqlite::start(dir.path());
    fs::copy(fixture("sqlite.db"), store.file()).unwrap();
    sql_upgrade::survives_a_failure_at_each_step(&store.url(), &store.file()).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_upgrade_that_is_dropped_leaves_no_lock() {
    let dir = tempfile::tempdir().unwrap();
    let store = Sqlite::start(dir.path());
    fs::copy(fixture("sqlite.db"), store.file()).unwrap();
    let old = OldStore::open(&store.url()).await;
    old.drop_upgrades().await;
    old.upgrade().await;
}
