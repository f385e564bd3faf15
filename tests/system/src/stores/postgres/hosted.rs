//! Servers as they are hosted: shared with others, with a standby, or with an old certificate.

use std::fs;

use wasmcron_model::Poll;
use wasmcron_sql::{Link, Value};
use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::*;

use super::cluster;
use crate::cases::EVERY_SLOT;
use crate::harness::{Certificates, Company, Cut, Fleet, Proxy, SECOND, now, wait_until};
use crate::stores::redis::Host;

async fn text_at(url: &str, statement: &str) -> Value {
    Link::new(url).unwrap().run(statement, &[]).await.unwrap().values.remove(0)
}

#[tokio::test]
async fn the_url_names_a_schema_and_no_web_role_gets_the_tables() {
    let (_dir, server) = cluster();
    server.ask("CREATE ROLE anon; ALTER DEFAULT PRIVILEGES FOR ROLE cron GRANT ALL ON TABLES TO anon");
    let options = "schema=Jobs-1&pgbouncer=true&connect_timeout=5&channel_binding=prefer";
    let url = format!("postgresql://cron:hunter2@/postgres?host=127.0.0.1&port={}&{options}", server.port);
    Host::start(&url).assert_refused("must exist unless the user may create it");
    server.ask("GRANT CREATE ON DATABASE postgres TO cron");
    assert!(!Host::start(&url).assert_joins().contains("Supabase"));
    wasmcron_store::conformance::random::random_requests_get_the_answers_of_the_reference(&Site::new(&url)).await;

    let tables = "FROM pg_class WHERE relname LIKE 'wasmcron%' AND relkind IN ('r', 'v')";
    let facts =
        format!("SELECT DISTINCT relnamespace::regnamespace, has_table_privilege('anon', oid, 'SELECT') {tables}");
    assert_eq!(server.ask(&facts), "\"Jobs-1\"|f");
    assert_eq!(text_at(&url, "SELECT current_schema()::text").await, Value::Text("Jobs-1".into()));
    server.ask("GRANT SELECT ON ALL TABLES IN SCHEMA \"Jobs-1\" TO anon");
    assert!(Host::start(&url).assert_joins().contains("Supabase's API may serve them"));
}

#[test]
fn the_advice_on_a_certificate_that_rustls_cannot_take_works() {
    let ((_dir, mut server), certificates) = (cluster(), Certificates::make());
    let (port, ca) = (server.port, certificates.file("ca.pem"));
    let host =
        |options: &str| Host::start(&format!("postgres://cron@localhost:{port}/postgres?hostaddr=127.0.0.1&{options}"));
    let mut serve = |extensions: &str| {
        certificates.sign("server", extensions);
        for (name, file) in [("server.crt", "server.pem"), ("server.key", "server.key")] {
            server.put(name, fs::read(certificates.file(file)).unwrap());
        }
        server.put("postgresql.auto.conf", "ssl = on");
        server.restart();
        certificates.is_version_1("server")
    };

    // From OpenSSL 3.2 on, no such certificate can be made in this way.
    if serve("") {
        host("sslmode=require").assert_refused("only sslmode=disable connects");
        host("sslmode=disable").assert_joins();
    }
    serve("basicConstraints=CA:FALSE");
    host(&format!("sslrootcert={ca}")).assert_refused("or check only its CA, with sslmode=verify-ca&sslrootcert=FILE");
    host(&format!("sslmode=verify-ca&sslrootcert={ca}")).assert_joins();
    serve("basicConstraints=CA:FALSE\nsubjectAltName=DNS:localhost");
    host("sslmode=require&channel_binding=require").assert_refused("UnknownIssuer");
    let system = format!("postgres://cron@localhost:{port}/postgres?hostaddr=127.0.0.1&sslrootcert=system");
    Host::trusting(&ca, &system).assert_joins();
}

#[test]
fn hosts_follow_a_promotion_and_run_each_slot_once() {
    let _turn = Company::Shared.wait_for_turn();
    let (dir, mut primary) = cluster();
    let standby = primary.start_standby(dir.path());
    let mut fleet = Fleet::at(format!("postgres://cron@{},{}/postgres", standby.address(), primary.address()));
    fleet.jobs.probe("tick", "append:start", EVERY_SLOT);
    fleet.start(&["a", "b"]);
    let journal = fleet.journal("tick");
    journal.wait_for_count(2, "start");

    primary.crash();
    let says = |fleet: &Fleet, host: &str| fleet.log(host).contains("none of the servers is a primary");
    wait_until("the hosts to find no primary", || says(&fleet, "a") && says(&fleet, "b"));
    standby.ask("SELECT pg_promote()");
    let promoted = now();
    journal.wait_for(|start| start.slot > promoted + SECOND);
    fleet.cli.wait_for_hosts("tick", &["a", "b"]);
    wait_until("the slots of the outage to be made up", || {
        let slots = journal.slots();
        slots.iter().zip(slots.iter().skip(1)).all(|(slot, next)| *slot + SECOND == *next)
    });
    journal.assert_no_slot_doubled();
}

#[tokio::test]
async fn a_primary_that_is_made_read_only_is_left_without_a_failed_call() {
    let (dir, mut primary) = cluster();
    let standby = primary.start_standby(dir.path());
    let hanging = Proxy::to(primary.address());
    hanging.cut(Cut::Hang);
    let servers = format!("{},{},{}", hanging.address(), primary.address(), standby.address());
    let url = format!("postgres://cron@{servers}/postgres?target_session_attrs=read-write");
    let store = Site::new(&url).open().await;
    assert_eq!(store.commit(&[put(None, record("a", 1))]).await, Ok(vec![true]));

    primary.ask("ALTER SYSTEM SET default_transaction_read_only = on");
    primary.ask("SELECT pg_reload_conf()");
    wait_until("the old primary to be fenced", || primary.ask("SHOW transaction_read_only") == "on");
    standby.ask("SELECT pg_promote()");
    standby.ask("UPDATE wasmcron_records SET version = 2");
    assert_eq!(store.get(&[id("a")]).await.unwrap()[0].as_ref().map(|record| record.version.0), Some(2));
    assert_eq!(store.commit(&[put(Some(2), record("a", 3))]).await, Ok(vec![true]));
    store.poll(Poll { offset: 0, limit: 1 }).await.unwrap();
    assert_eq!(text_at(&url, "SHOW port").await, Value::Text(standby.port.to_string()));
}
