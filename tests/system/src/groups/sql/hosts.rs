//! Compiled handlers on real hosts: grants, aborts and takeovers.

use std::fs;
use std::path::PathBuf;

use super::{Database, Dialect, assert_says};
use crate::harness::{Fleet, LEASE, built, now, wait_for, wait_till, wait_until};
use crate::stores::sqlite::Sqlite;

super::on!([postgres, mysql, sqlite]:
    the_sdk_s_types_come_back,
    an_attempt_that_ends_badly_rolls_back,
    a_retry_skips_the_steps_that_committed,
);
super::on!([postgres, mysql]:
    a_slow_handler_s_transaction_outlasts_the_lease,
    a_frozen_host_s_transaction_does_not_block_its_successor,
    a_frozen_host_s_statement_does_not_block_its_successor,
);
super::on!([postgres]: a_handler_gets_only_its_own_databases_and_never_a_url, without_a_cursor_arrays_and_dates_are_text);

const NOTE_1: &str = "execute INSERT INTO notes (id) VALUES (1)";

pub fn guest(name: &str) -> Vec<u8> {
    fs::read(built(format!("guests/wasm32-wasip2/guest/{name}.wasm"))).unwrap()
}

/// The host of the job's attempt that is running.
pub fn busy_host(fleet: &Fleet, job: &str) -> String {
    wait_for("an attempt to be running", || {
        let attempt = fleet.cli.runs(job).pop()?.attempts.pop()?;
        (attempt.outcome == "running").then_some(attempt.host)
    })
}

fn fleet(db: &Database) -> Fleet {
    let mut fleet = Fleet::new::<Sqlite>();
    fleet.set_env("WASMCRON_SECRET_DB_URL", &db.url);
    fleet.jobs.put("sql-probe.wasm", guest("sql_probe"));
    fleet
}

/// The steps are those of `tests/handlers/sql-probe`.
fn add_job(fleet: &Fleet, job: &str, steps: &[&str], settings: &str) {
    let common = "handler = 'sql-probe.wasm'\nallow.dirs = ['../out::/out']\nallow.sql.db = 'db_url'";
    fleet.jobs.put(&format!("{job}.toml"), format!("args = {steps:?}\n{common}\n{settings}\n"));
}

fn file(fleet: &Fleet, name: &str) -> PathBuf {
    fleet.jobs.path().with_file_name("out").join(name)
}

fn wait_for_file(fleet: &Fleet, name: &str) {
    wait_until(&format!("the handler to touch {name}"), || file(fleet, name).exists());
}

#[track_caller]
fn result_of(fleet: &Fleet, job: &str) -> String {
    let run = fleet.cli.wait_for_end(job);
    assert_eq!(run.status, "succeeded", "{run:#?}");
    run.result.unwrap_or_default()
}

async fn the_sdk_s_types_come_back(db: &mut Database) {
    let (bytes, instant) = db.pick(("bytea", "timestamptz"), ("blob", "datetime(6)"), ("blob", "timestamp"));
    let columns = format!("flag boolean, whole bigint, fraction float8, words text, data {bytes}, instant {instant}");
    db.ask(&format!("CREATE TABLE every ({columns}, absent int)"));
    let mut fleet = fleet(db);
    add_job(&fleet, "job", &["types every"], "");
    fleet.start(&["a"]);
    fleet.cli.trigger("job", &[]);
    result_of(&fleet, "job");
    assert_eq!(db.ask("SELECT words FROM every"), "héllo '; --");
}

async fn without_a_cursor_arrays_and_dates_are_text(db: &mut Database) {
    let mut fleet = fleet(db);
    add_job(&fleet, "job", &["query SELECT ARRAY[1, 2], date '2027-01-04'"], "");
    fleet.start(&["a"]);
    fleet.cli.trigger("job", &[]);
    assert_eq!(result_of(&fleet, "job"), "Value::Text(\"{1,2}\")\nValue::Text(\"2027-01-04\")");
}

async fn a_handler_gets_only_its_own_databases_and_never_a_url(db: &mut Database) {
    let mut fleet = fleet(db);
    fleet.set_env("WASMCRON_SECRET_OTHER", "another secret");
    add_job(&fleet, "other", &["use ledger", NOTE_1], "");
    add_job(&fleet, "secret", &["secret db_url"], "");
    add_job(&fleet, "unset", &[NOTE_1], "allow.sql.ledger = 'ledger_url'");
    add_job(&fleet, "tell", &["env", &format!("say <{}>", db.url)], "secrets = ['other']");
    fleet.start(&["a"]);
    let refusals = [
        ("other", r#"under [allow] in the job file: sql = { db = "db_url", ledger = "ledger_url" }"#),
        ("secret", "the secret db_url is not granted"),
        ("unset", "set WASMCRON_SECRET_LEDGER_URL"),
    ];
    for (job, why) in refusals {
        fleet.cli.trigger(job, &[]);
        assert_says(fleet.cli.wait_for_end(job).last_error(), why);
    }
    fleet.cli.trigger("tell", &[]);
    let told = result_of(&fleet, "tell");
    assert!(told.contains("OTHER") && !told.contains("DB_URL") && told.ends_with("<***>"), "{told}");
    assert_eq!(db.notes(), "");
}

async fn an_attempt_that_ends_badly_rolls_back(db: &mut Database) {
    let (mut fleet, endless) = (fleet(db), format!("execute {}", db.endless()));
    let endings = [
        ("failed", "fail", ""),
        ("trapped", "panic", ""),
        ("timeout", "await never", "timeout = '3s'"),
        ("cancelled", &endless, ""),
    ];
    for (job, ending, settings) in endings {
        add_job(&fleet, job, &["transaction", NOTE_1, &format!("touch {job}"), ending], settings);
    }
    fleet.start(&["a"]);
    for (job, ..) in endings {
        let run = fleet.cli.trigger(job, &[]);
        wait_for_file(&fleet, job);
        if job == "cancelled" {
            db.wait_for_endless(1);
            fleet.cli.text(&["cancel", &run]);
        }
        assert_eq!(fleet.cli.wait_for_end(job).outcomes(), [job]);
        db.assert_rolled_back(1);
    }
}

async fn a_retry_skips_the_steps_that_committed(db: &mut Database) {
    let mut fleet = fleet(db);
    let steps = ["once a", NOTE_1, "end", "once b", "execute INSERT INTO notes (id) VALUES (2)", "first fail", "end"];
    add_job(&fleet, "job", &steps, "retries = 1\nbackoff = '10ms'");
    fleet.start(&["a"]);
    fleet.cli.trigger("job", &[]);
    assert_eq!(result_of(&fleet, "job"), "skipped\nran");
    assert_eq!(db.notes(), "1 2");
}

async fn a_slow_handler_s_transaction_outlasts_the_lease(db: &mut Database) {
    let mut fleet = fleet(db);
    add_job(&fleet, "job", &["transaction", NOTE_1, "touch open", "await go"], "");
    fleet.start(&["a"]);
    fleet.cli.trigger("job", &[]);
    wait_for_file(&fleet, "open");
    wait_till(now() + LEASE * 2);
    fs::write(file(&fleet, "go"), "").unwrap();
    result_of(&fleet, "job");
    assert_eq!(db.notes(), "1");
}

async fn a_frozen_host_s_transaction_does_not_block_its_successor(db: &mut Database) {
    freeze_in_a_step(db, "first await never", 0);
}

async fn a_frozen_host_s_statement_does_not_block_its_successor(db: &mut Database) {
    freeze_in_a_step(db, &format!("first execute {}", db.endless()), 1);
}

/// The first attempt holds the step's marker and a row, and its host stays frozen until the run is over.
fn freeze_in_a_step(db: &Database, stall: &str, endless: usize) {
    assert_ne!(db.dialect, Dialect::Sqlite, "a frozen process keeps its lock on a file");
    let mut fleet = fleet(db);
    add_job(&fleet, "job", &["once charge", NOTE_1, "touch open", stall], "");
    fleet.start(&["a", "b"]);
    fleet.cli.trigger("job", &[]);
    wait_for_file(&fleet, "open");
    db.wait_for_endless(endless);
    let frozen = busy_host(&fleet, "job");
    fleet.freeze(&frozen);

    assert_eq!(result_of(&fleet, "job"), "ran");
    assert_eq!(fleet.cli.wait_for_end("job").outcomes(), ["lease-lost", "succeeded"]);
    fleet.thaw(&frozen);
    fleet.stop(&frozen);
    assert_eq!(db.notes(), "1");
}
