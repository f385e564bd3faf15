//! `examples/billing`, on hosts that keep dying and freezing.

use std::fs;

use super::Database;
use super::hosts::{busy_host, guest};
use crate::harness::{Fleet, repository, wait_until};
use crate::stores::sqlite::Sqlite;

super::on!([postgres]: every_customer_is_charged_exactly_once);

const FAULTS: usize = 6;

/// Stretches each charge, in its statement and in its commit, so that faults strike in both. It holds the last
/// customers back, so that the run cannot end before the faults do.
const BRAKES: &str = "
    CREATE TABLE brakes AS SELECT true AS engaged;
    CREATE FUNCTION brake() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        PERFORM pg_sleep(CASE WHEN new.customer_id > 400 THEN 0.5 ELSE 0.01 END) FROM brakes;
        RETURN NULL;
    END $$;
    CREATE TRIGGER in_statement AFTER INSERT ON charges FOR EACH ROW EXECUTE FUNCTION brake();
    CREATE CONSTRAINT TRIGGER in_commit AFTER INSERT ON charges INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION brake()";

async fn every_customer_is_charged_exactly_once(db: &mut Database) {
    let example = |file| fs::read_to_string(repository().join("examples/billing").join(file)).unwrap();
    db.ask(&example("schema.sql"));
    db.ask("INSERT INTO customers (name, active, daily_cents) SELECT n, n % 10 > 0, n FROM generate_series(4, 500) n");
    db.ask(BRAKES);

    let mut fleet = Fleet::new::<Sqlite>();
    fleet.set_env("WASMCRON_SECRET_BILLING_URL", &db.url);
    fleet.jobs.put("billing.wasm", guest("billing"));
    // A slot during the test would be a second run.
    fleet.jobs.put("billing.toml", example("billing.toml").replace("0 2 * * *", "none"));
    fleet.start(&["a", "b"]);
    fleet.cli.trigger("billing", &[]);

    let charged = || db.ask("SELECT count(*) FROM charges").parse::<u32>().unwrap();
    let wait_for_charges = || {
        let before = charged();
        // More than a commit that was on its way can add.
        wait_until("more customers to be charged", || charged() >= before + 3);
    };
    wait_for_charges();
    for fault in 0..FAULTS {
        let host = busy_host(&fleet, "billing");
        if fault % 2 == 0 {
            fleet.kill(&host);
            fleet.start(&[&host]);
            wait_for_charges();
        } else {
            fleet.freeze(&host);
            wait_for_charges();
            fleet.thaw(&host);
        }
    }
    db.ask("DELETE FROM brakes");

    let run = fleet.cli.wait_for_end("billing");
    assert!(run.outcomes().iter().filter(|outcome| **outcome == "lease-lost").count() >= FAULTS, "{run:#?}");
    let due = db
        .ask("SELECT format('charged %s customers %s cents', count(*), sum(daily_cents)) FROM customers WHERE active");
    assert_eq!(run.result.as_ref(), Some(&due), "{run:#?}");
    let wrong = "SELECT id FROM customers WHERE balance_cents <> -daily_cents * active::int \
                 OR (SELECT count(*) FROM charges WHERE customer_id = id) <> active::int";
    assert_eq!(db.ask(wrong), "");
}
