//! An application's outbox. The group `outbox` has what does not depend on the store.

use crate::groups::sql::{Database, Dialect};
use crate::harness::{Fleet, wait_until};

const ROWS: u64 = 30;

/// Starts hosts that drain the database's outbox, and waits until they have made its tables.
pub fn start(fleet: &mut Fleet, db: &Database, hosts: &[&str]) {
    fleet.set_env("WASMCRON_OUTBOX", &db.url);
    fleet.start(hosts);
    wait_until("the hosts to find the outbox", || {
        hosts.iter().all(|host| fleet.log(host).contains("draining the outbox"))
    });
}

pub fn wait_until_drained(db: &Database) {
    wait_until("the outbox to be drained", || {
        db.ask("SELECT count(*) FROM wasmcron_outbox WHERE error IS NULL") == "0"
    });
}

pub fn a_host_that_dies_before_it_deletes_rows_doubles_none(fleet: &mut Fleet) {
    kill_between_store_and_table(fleet, &Database::new(Dialect::Sqlite));
}

/// A foreign key keeps the first host from deleting the rows that it has carried out.
pub fn kill_between_store_and_table(fleet: &mut Fleet, db: &Database) {
    fleet.jobs.probe("job", "append:start", "overlap = 'allow'");
    start(fleet, db, &["doomed"]);
    let insert = |prefix: &str| {
        let text = db.pick("'P' || i", "concat('P', i)", "'P' || i").replace('P', prefix);
        let rows =
            format!("SELECT 'job', {text}, CASE WHEN i % 2 = 0 THEN {text} END FROM ({}) n", db.numbered(ROWS, "0"));
        format!("INSERT INTO wasmcron_outbox (job, input, job_key) {rows}")
    };
    db.ask("CREATE TABLE brake (id bigint, FOREIGN KEY (id) REFERENCES wasmcron_outbox (id))");
    // With `replace`, a keyed row that took effect again would make a second run, as its first has ended by then.
    let replace = "UPDATE wasmcron_outbox SET operation = 'replace' WHERE job_key IS NOT NULL";
    db.ask(&format!(
        "BEGIN; {}; {replace}; INSERT INTO brake SELECT id FROM wasmcron_outbox; COMMIT",
        insert("first ")
    ));
    fleet.cli.wait_for_ends("job", ROWS as usize);
    wait_until("the host to fail at deleting", || fleet.log("doomed").contains("the outbox cannot be drained"));

    fleet.kill("doomed");
    db.ask(&format!("DELETE FROM brake; {}", insert("second ")));
    start(fleet, db, &["a", "b"]);

    wait_until_drained(db);
    let mut expected = Vec::from_iter((1..=ROWS).flat_map(|n| [format!("first {n}"), format!("second {n}")]));
    fleet.cli.wait_for_ends("job", expected.len());
    let mut inputs = fleet.journal("job").inputs();
    inputs.sort();
    expected.sort();
    assert_eq!((fleet.cli.runs("job").len(), inputs), (expected.len(), expected));
    assert_eq!(db.ask("SELECT count(*) FROM wasmcron_outbox"), "0");
}
