//! The outbox, in real Postgres, MariaDB and SQLite. `cases::outbox` has it on every store.

mod example;
mod rows;

use super::sql::{Attempt, Database};
use crate::cases::outbox::{self, start};
use crate::harness::{self, Fleet, wait_until, wasmcron};

/// Makes a test of each `fn(&mut Fleet, &Database)` for each of the dialects.
macro_rules! on {
    ($case:ident: $($name:ident = $dialect:ident),+) => {
        mod $case {$(
            #[test]
            fn $name() {
                use $crate::groups::sql::{Database, Dialect};
                use $crate::harness::{Company, run};
                run::<$crate::stores::sqlite::Sqlite>(Company::Shared, |fleet| {
                    super::$case(fleet, &Database::new(Dialect::$dialect));
                });
            }
        )+}
    };
}
use on;

fn ddl(dialect: &str) -> String {
    harness::clients::succeed(wasmcron().args(["outbox-ddl", dialect]), "")
}

on!(kills_double_no_row: postgres = Postgres, mysql = MySql);
on!(a_late_commit_holds_up_no_other_and_is_not_missed: postgres = Postgres, mysql = MySql);
on!(the_application_needs_only_insert_and_hosts_need_not_create: postgres = Postgres);

fn kills_double_no_row(fleet: &mut Fleet, db: &Database) {
    outbox::kill_between_store_and_table(fleet, db);
}

fn a_late_commit_holds_up_no_other_and_is_not_missed(fleet: &mut Fleet, db: &Database) {
    fleet.jobs.probe("job", "append:start", "");
    start(fleet, db, &["a"]);
    // The worker keeps the two transactions alive while the test blocks.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let [mut late, mut undone] = ["late", "undone"].map(|input| {
        runtime.block_on(async {
            let mut application = Attempt::new(db);
            application.begin().await;
            application.values(&format!("INSERT INTO wasmcron_outbox (job, input) VALUES ('job', '{input}')")).await;
            application
        })
    });

    // A database would scan a table of which a statement names nearly every row, and wait at the two above.
    db.ask(&format!("INSERT INTO wasmcron_outbox (job, input) SELECT 'job', i FROM ({}) n", db.numbered(20, "0")));
    outbox::wait_until_drained(db);
    fleet.journal("job").wait_for_count(20, "start");
    runtime.block_on(undone.rollback());
    runtime.block_on(late.commit()).unwrap();

    fleet.journal("job").wait_for_count(21, "start");
    outbox::wait_until_drained(db);
    let expected = Vec::from_iter((1..=20).map(|n| n.to_string()).chain(["late".to_owned()]));
    assert_eq!((fleet.journal("job").inputs(), fleet.cli.runs("job").len()), (expected, 21));
}

fn the_application_needs_only_insert_and_hosts_need_not_create(fleet: &mut Fleet, db: &Database) {
    let admin = |sql: &str| db.cluster.as_ref().unwrap().ask(sql);
    admin("DROP SCHEMA guarded, cron CASCADE; REVOKE CREATE ON SCHEMA public FROM public; CREATE USER application");
    fleet.jobs.probe("job", "append:start", "");
    fleet.set_env("WASMCRON_OUTBOX", &db.url);
    fleet.start(&["a"]);
    wait_until("the host to name the fix", || fleet.log("a").contains("wasmcron outbox-ddl"));

    admin(&ddl("postgres"));
    let manual = wasmcron_test_kit::manual::page("docs/outbox.md");
    let grants = manual.blocks("sql").into_iter().find(|block| block.contains("GRANT")).unwrap();
    admin(&grants.replace("TO shop", "TO application").replace("TO wasmcron", "TO guarded"));
    admin("SET ROLE application; INSERT INTO wasmcron_outbox (job, input) VALUES ('job', '1042')");

    assert_eq!(fleet.journal("job").wait_for_count(1, "start")[0].input.as_deref(), Some("1042"));
    assert!(!fleet.log("a").contains("hunter2"));
}
