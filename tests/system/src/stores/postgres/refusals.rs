//! What a host says about a server that it cannot use, or should not trust with its data.

use std::fs;

use wasmcron_model::{HistoryQuery, Item, Poll, Status};
use wasmcron_store::conformance::samples::*;
use wasmcron_store::conformance::{Site, Twin};
use wasmcron_store::{Options, StoreError};

use super::cluster;
use crate::harness::{Certificates, Cut, ELSEWHERE, Proxy, wasmcron};
use crate::stores::redis::Host;
use crate::stores::sql_full;

#[test]
fn the_user_the_password_and_the_database_must_be_right() {
    let (_dir, server) = cluster();
    let host =
        |login: &str, database: &str| Host::start(&format!("postgresql://{login}@{}/{database}", server.address()));
    server.ask("CREATE DATABASE western ENCODING 'LATIN1' LOCALE_PROVIDER libc TEMPLATE template0");

    host("guarded:hunter2", "postgres").assert_refused("check the user and the password");
    host("guarded", "postgres").assert_refused("check the user and the password");
    host("stranger:hunter2", "postgres").assert_refused("role \"stranger\" does not exist");
    host("cron:hunter2", "missing").assert_refused("check the database's name");
    host("cron", "western").assert_refused("ENCODING 'UTF8'");
    host("guarded:hunter2%2F%40", "postgres").assert_joins();
}

#[tokio::test]
async fn a_user_who_does_not_own_the_tables_needs_just_the_documented_privileges() {
    let (_dir, server) = cluster();
    let url = server.url().replace("//cron@", "//worker@");
    server.ask("CREATE USER worker; ALTER USER worker SET search_path = cron");
    Host::start(&url).assert_refused("give the user a schema");
    server.ask("GRANT USAGE ON SCHEMA cron TO worker");
    Host::start(&url).assert_refused("grant the user CREATE");

    Site::new(&server.url()).open().await;
    let grant = "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA cron TO worker";
    for missing in ["SELECT", "INSERT", "UPDATE", "DELETE"] {
        server.ask(&format!("{grant}; REVOKE {missing} ON wasmcron_records FROM worker"));
        Host::start(&url).assert_refused("permission denied for table wasmcron_records");
    }
    server.ask(grant);
    Host::start(&url).assert_joins();
    wasmcron_store::conformance::random::random_requests_get_the_answers_of_the_reference(&Site::new(&url)).await;
}

#[tokio::test]
async fn a_user_who_may_only_read_can_look_but_be_no_host() {
    let (_dir, server) = cluster();
    let site = Site::new(&server.url());
    site.open().await;
    server.ask("ALTER USER cron SET default_transaction_read_only = on");
    Host::start(&server.url()).assert_refused("not read-only");

    server.ask("CREATE USER reader; ALTER USER reader SET search_path = cron; GRANT USAGE ON SCHEMA cron TO reader");
    server.ask("GRANT SELECT ON ALL TABLES IN SCHEMA cron TO reader");
    let url = server.url().replace("//cron@", "//reader@").parse().unwrap();
    Twin::new(wasmcron_store::open(&Options { url, create: false, ..site.options }).await.unwrap()).audit().await;
}

#[tokio::test]
async fn a_replica_is_refused_even_by_a_handle_that_is_already_open() {
    let (_dir, mut server) = cluster();
    let store = Site::new(&server.url()).open().await;
    server.put("standby.signal", "");
    server.restart();

    Host::start(&server.url()).assert_refused("the server is a replica; use the primary");
    let poll = || store.poll(Poll { offset: 0, limit: 1 });
    assert!(matches!(poll().await, Err(StoreError::Unavailable(_))), "the old connection is gone");
    for error in [poll().await.err(), store.commit(&[put(None, record("a", 1))]).await.err()] {
        assert!(matches!(&error, Some(StoreError::Refused(line)) if line.contains("primary")), "{error:?}");
    }
    server.ask("SELECT pg_promote()");
    assert_eq!(store.commit(&[put(None, record("a", 1))]).await, Ok(vec![true]));
}

#[tokio::test]
async fn a_newer_format_is_refused_and_left_alone() {
    let (_dir, server) = cluster();
    let store = Site::new(&server.url()).open().await;
    server.ask("UPDATE wasmcron_format SET version = 3; DROP TABLE wasmcron_attachments");

    Host::start(&server.url()).assert_refused("upgrade wasmcron");
    for error in
        [store.poll(Poll { offset: 0, limit: 1 }).await.err(), store.attachments(&run_id(1), "", None).await.err()]
    {
        assert!(matches!(&error, Some(StoreError::Refused(line)) if line.contains("upgrade")), "{error:?}");
    }
    assert_eq!(server.ask("SELECT to_regclass('wasmcron_attachments')"), "");
}

#[tokio::test]
async fn damage_is_reported() {
    let (_dir, server) = cluster();
    let store = Site::new(&server.url()).open().await;
    Twin::new(store.clone()).land([Item::History(run(1, "j", 1, Status::Failed))]).await;
    for damage in ["attempts = '7'", "attempts = '[]', origin = 'x'"] {
        server.ask(&format!("UPDATE wasmcron_history SET {damage}"));
        let error = store.history(&HistoryQuery { limit: 1, ..Default::default() }).await.err();
        assert!(matches!(&error, Some(StoreError::Refused(line)) if line.contains("damaged")), "{error:?}");
    }
    assert!(matches!(store.get(&[id("\0")]).await, Err(StoreError::Rejected(_))));

    // Without the key that makes a claim unique, every host would win every slot.
    server.ask("ALTER TABLE wasmcron_records DROP CONSTRAINT wasmcron_records_pkey");
    Host::start(&server.url()).assert_refused("lost its primary key");
}

#[tokio::test]
async fn looking_creates_nothing_and_a_server_that_is_down_is_worth_waiting_for() {
    let (_dir, server) = cluster();
    let look = Options { create: false, ..Site::new(&server.url()).options };
    assert!(matches!(wasmcron_store::open(&look).await.err(), Some(StoreError::Absent(_))));
    assert_eq!(server.ask("SELECT count(*) FROM pg_class WHERE relname LIKE 'wasmcron%'"), "0");

    let proxy = Proxy::to(server.address());
    proxy.cut(Cut::Refuse);
    server.ask("ALTER USER cron CONNECTION LIMIT 0");
    for url in [super::server::url(proxy.address()), server.url()] {
        let error = wasmcron_store::open(&Site::new(&url).options).await.err();
        assert!(matches!(error, Some(StoreError::Unavailable(_))), "{error:?}");
    }
}

#[test]
fn settings_that_can_lose_writes_get_a_warning() {
    let (_dir, mut server) = cluster();
    let url = server.url();
    let warnings = || {
        let log = Host::start(&url).assert_joins();
        ["fsync = off", "synchronous_commit = off"].map(|words| log.contains(words))
    };
    assert_eq!(warnings(), [true, false]);
    server.ask("ALTER USER cron SET synchronous_commit = off");
    server.ask("ALTER SYSTEM SET fsync = on");
    server.restart();
    assert_eq!(warnings(), [false, true]);
}

#[test]
fn the_servers_certificate_is_verified() {
    let ((_dir, mut server), certificates) = (cluster(), Certificates::make());
    let port = server.port;
    let host =
        |name: &str, options: &str| Host::start(&format!("postgres://cron:hunter2@{name}:{port}/postgres?{options}"));
    let [ca, other, cert, key] = ["ca.pem", "other.pem", "node.pem", "node.key"].map(|name| certificates.file(name));
    host("127.0.0.1", "sslmode=require").assert_refused("does not support TLS");
    host(ELSEWHERE, "")
        .assert_refused("verify-full (the default for another machine), verify-ca, or without any check");
    for hidden in ["host", "hostaddr"] {
        host("localhost", &format!("{hidden}={ELSEWHERE}")).assert_refused("does not support TLS");
    }
    host(ELSEWHERE, "sslmode=prefer").assert_joins();
    let url = |options: &str| format!("postgres://cron:hunter2@{ELSEWHERE}:{port}/postgres?{options}");
    Host::start_with(wasmcron().env("PGSSLMODE", "disable"), &url("")).assert_joins();
    Host::start_with(wasmcron().env("PGSSLMODE", "verify_full"), &url("")).assert_refused("does not support TLS");

    for (name, file) in [("server.crt", &cert), ("server.key", &key), ("root.crt", &ca)] {
        server.put(name, fs::read(file).unwrap());
    }
    server.put("postgresql.auto.conf", "ssl = on\nssl_ca_file = 'root.crt'\n");
    server.put("pg_hba.conf", "hostssl all all 127.0.0.1/32 trust\n");
    server.restart();
    host("127.0.0.1", &format!("sslmode=verify-full&sslrootcert={ca}")).assert_joins();
    host("localhost", &format!("hostaddr=127.0.0.1&sslmode=verify-ca&sslrootcert={ca}")).assert_joins();
    host("127.0.0.1", "").assert_joins();
    host("127.0.0.1", "sslmode=disable").assert_refused("sslmode");
    host("127.0.0.1", "sslmode=verify-full").assert_refused("UnknownIssuer");
    host(ELSEWHERE, "").assert_refused("UnknownIssuer");
    host(ELSEWHERE, "sslmode=require").assert_joins();
    Host::trusting(&ca, &url("")).assert_joins();
    for mode in ["", "sslmode=require&", "sslmode=verify-full&"] {
        let url = url(&format!("{mode}sslrootcert={other}"));
        Host::trusting(&ca, &url).assert_refused("sslrootcert names the server's CA");
    }
    host("localhost", &format!("hostaddr=127.0.0.1&sslrootcert={ca}")).assert_refused("not valid for name");

    server.put("pg_hba.conf", "hostssl all all 127.0.0.1/32 trust clientcert=verify-ca\n");
    server.restart();
    host("127.0.0.1", &format!("sslrootcert={ca}")).assert_refused("client certificate");
    host("127.0.0.1", &format!("sslrootcert={ca}&sslcert={cert}&sslkey={key}")).assert_joins();
}

/// A trigger stands in for the disk, and raises the error that the server has for it.
#[tokio::test]
async fn a_full_store_says_so_and_can_still_be_pruned() {
    let (_dir, server) = cluster();
    let site = Site::new(&server.url());
    site.open().await;
    server.ask(
        "CREATE FUNCTION disk() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             IF (SELECT count(*) FROM wasmcron_attachments) >= 3 THEN RAISE disk_full; END IF;
             RETURN NEW;
         END $$;
         CREATE TRIGGER disk BEFORE INSERT ON wasmcron_attachments FOR EACH ROW EXECUTE FUNCTION disk()",
    );
    sql_full::clear_out(&site, sql_full::fill(&site).await).await;
}
