//! What a host says about a server that it cannot use, or should not trust with its data.

use wasmcron_model::{HistoryQuery, Item, Poll, Record, Status};
use wasmcron_store::conformance::samples::*;
use wasmcron_store::conformance::{Site, Twin, random};
use wasmcron_store::{Options, Result, StoreError};

use super::mariadb;
use crate::harness::{Certificates, ELSEWHERE};
use crate::stores::redis::Host;
use crate::stores::sql_full;

const POLL: Poll = Poll { offset: 0, limit: 1 };

#[track_caller]
fn assert_refused<T>(answer: Result<T>, words: &str) {
    let error = answer.err();
    assert!(matches!(&error, Some(StoreError::Refused(line)) if line.contains(words)), "{error:?}");
}

#[tokio::test]
async fn the_login_the_database_and_the_privileges_must_be_right() {
    let (_dir, server) = mariadb();
    let (url, ask) = (server.client.url(), |sql: &str| server.client.ask("cron", sql));
    Host::start(&url.replace("%2F", "")).assert_refused("check the user, the password");
    Host::start(&format!("{url}x")).assert_refused("check the database's name");

    let (worker, account) = (url.replace("mysql://cron:", "mariadb://worker:"), "worker@'127.0.0.1'");
    ask(&format!("CREATE USER {account} IDENTIFIED BY 'hunter2/@'; GRANT SELECT ON cron.* TO {account}"));
    let site = Site::new(&url);
    let look = Options { url: worker.parse().unwrap(), create: false, ..site.options.clone() };
    assert!(matches!(wasmcron_store::open(&look).await.err(), Some(StoreError::Absent(_))));
    Host::start(&worker).assert_refused("CREATE ROUTINE");
    site.open().await;
    Twin::new(wasmcron_store::open(&look).await.unwrap()).audit().await;

    let grant = format!("GRANT SELECT, INSERT, UPDATE, DELETE, EXECUTE ON cron.* TO {account}");
    for missing in ["SELECT", "INSERT", "UPDATE", "DELETE", "EXECUTE"] {
        ask(&format!("{grant}; REVOKE {missing} ON cron.* FROM {account}"));
        Host::start(&worker).assert_refused("grant the user");
    }
    ask(&grant);
    Host::start(&worker).assert_joins();

    ask(&format!("ALTER USER {account} WITH MAX_USER_CONNECTIONS -1"));
    assert!(matches!(wasmcron_store::open(&look).await.err(), Some(StoreError::Unavailable(_))));
}

#[tokio::test]
async fn a_replica_is_refused_even_for_an_administrator_whose_handle_is_open() {
    let (_dir, server) = mariadb();
    let store = Site::new(&format!("mysql://root@{}/cron", server.client.address())).open().await;
    server.client.ask("cron", "SET GLOBAL read_only = 1");
    Host::start(&server.client.url()).assert_refused("the server is read-only; use the primary");
    assert_refused(store.poll(POLL).await, "primary");
    assert_refused(store.commit(&[put(None, record("a", 1))]).await, "primary");
    server.client.ask("cron", "SET GLOBAL read_only = 0");
    assert_eq!(store.commit(&[put(None, record("a", 1))]).await, Ok(vec![true]));
}

#[tokio::test]
async fn damage_is_reported_and_a_newer_format_is_left_alone() {
    let (_dir, server) = mariadb();
    let (url, ask) = (server.client.url(), |sql| server.client.ask("cron", sql));
    let store = Site::new(&url).open().await;
    Twin::new(store.clone()).land([Item::History(run(1, "j", 1, Status::Failed))]).await;
    assert_eq!(ask("SELECT job, slot, status FROM wasmcron_runs"), "j|1970-01-01 00:00:00.000001|failed");
    ask("UPDATE wasmcron_runs SET attempts = '7'");
    assert_refused(store.history(&HistoryQuery { limit: 1, ..Default::default() }).await, "damaged");

    ask("ALTER TABLE wasmcron_attachments ENGINE = MyISAM");
    Host::start(&url).assert_refused("wasmcron_attachments is no InnoDB table");
    ask("ALTER TABLE wasmcron_attachments ENGINE = InnoDB; ALTER TABLE wasmcron_records DROP PRIMARY KEY");
    Host::start(&url).assert_refused("lost a key");

    ask("ALTER TABLE wasmcron_records ADD PRIMARY KEY (namespace, kind, name)");
    ask("UPDATE wasmcron_format SET version = 3; DROP TABLE wasmcron_attachments");
    Host::start(&url).assert_refused("upgrade wasmcron");
    assert_refused(store.poll(POLL).await, "upgrade");
    assert_refused(store.attachments(&run_id(1), "", None).await, "upgrade");
    assert_eq!(ask("SHOW TABLES LIKE 'wasmcron_attachments'"), "");
}

#[tokio::test]
async fn the_servers_defaults_do_not_matter_and_its_packet_limit_splits_batches() {
    let (_dir, server) = mariadb();
    server.client.ask(
        "cron",
        "SET GLOBAL sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,ONLY_FULL_GROUP_BY,EMPTY_STRING_IS_NULL',
             GLOBAL tx_isolation = 'SERIALIZABLE', GLOBAL completion_type = 'RELEASE', GLOBAL sql_safe_updates = 1,
             GLOBAL sql_select_limit = 1, GLOBAL group_concat_max_len = 4, GLOBAL max_allowed_packet = 1048576",
    );
    let site = Site::new(&server.client.url());
    random::random_requests_get_the_answers_of_the_reference(&site).await;

    let sized = |key: &str, size| put(None, Record { body: vec![7; size], ..record(key, 1) });
    let mut twin = site.twin().await;
    twin.commit(&[sized("c", 1)]).await;
    assert_eq!(twin.commit(&["a", "b", "c", "d"].map(|key| sized(key, 600_000))).await, [true, true, false, true]);
    twin.audit().await;
    let store = site.open().await;
    for (write, words) in
        [(sized("e", 1 << 20), "raise its max_allowed_packet"), (sized(&"k".repeat(513), 1), "too long")]
    {
        let error = store.commit(&[write]).await.err();
        assert!(matches!(&error, Some(StoreError::Rejected(line)) if line.contains(words)), "{error:?}");
    }
}

#[test]
fn settings_that_can_lose_writes_get_a_warning() {
    let (_dir, mut server) = mariadb();
    let url = server.client.url();
    let warnings = || {
        let log = Host::start(&url).assert_joins();
        ["innodb_flush_log_at_trx_commit is not 1", "sync_binlog is not 1"].map(|words| log.contains(words))
    };
    assert_eq!(warnings(), [true, false]);
    server.options = ["--innodb-flush-log-at-trx-commit=1", "--log-bin=binary"].map(String::from).into();
    server.restart();
    assert_eq!(warnings(), [false, true]);
    server.client.ask("cron", "SET GLOBAL binlog_format = 'STATEMENT'");
    Host::start(&url).assert_refused("set binlog_format to ROW");
}

#[test]
fn the_servers_certificate_is_verified() {
    let ((_dir, mut server), certificates) = (mariadb(), Certificates::make());
    let url = server.client.url();
    let host = |options: &str| Host::start(&format!("{url}?{options}"));
    let [ca, other, cert, key] = ["ca.pem", "other.pem", "node.pem", "node.key"].map(|name| certificates.file(name));
    host("ssl-mode=required").assert_refused("does not support TLS");
    let remote = url.replace("127.0.0.1", ELSEWHERE);
    Host::start(&remote).assert_refused("verify_identity (the default for another machine), verify_ca, or without");
    Host::start(&format!("{remote}?ssl-mode=preferred")).assert_joins();

    server.options = vec![format!("--ssl-ca={ca}"), format!("--ssl-cert={cert}"), format!("--ssl-key={key}")];
    server.restart();
    server.client.ask("cron", "ALTER USER cron@'127.0.0.1' REQUIRE SSL");
    host(&format!("ssl-ca={ca}")).assert_joins();
    host("").assert_joins();
    host("ssl-mode=disabled").assert_refused("ssl-mode");
    host("ssl-mode=verify_identity").assert_refused("UnknownIssuer");
    Host::start(&remote).assert_refused("UnknownIssuer");
    Host::trusting(&ca, &remote).assert_joins();
    for mode in ["", "ssl-mode=required&"] {
        Host::trusting(&ca, &format!("{url}?{mode}ssl-ca={other}")).assert_refused("ssl-ca names the server's CA");
    }
    Host::start(&format!("{}?ssl-ca={ca}", url.replace("127.0.0.1", "localhost"))).assert_refused("not valid for name");

    server.client.ask("cron", "ALTER USER cron@'127.0.0.1' REQUIRE X509");
    host(&format!("ssl-ca={ca}")).assert_refused("Access denied");
    host(&format!("ssl-ca={ca}&ssl-cert={cert}&ssl-key={key}")).assert_joins();
}

/// InnoDB needs room for its undo log even to delete, and here that log is in the tablespace which is full.
#[tokio::test]
async fn a_full_store_says_so_and_can_be_pruned_once_it_has_some_room() {
    let (_dir, mut server) = mariadb();
    let site = Site::new(&server.client.url());
    let mut limit_to = |size: &str| {
        let tablespace = format!("--innodb-data-file-path=ibdata1:12M:autoextend:max:{size}");
        server.options = vec!["--innodb-file-per-table=0".to_owned(), tablespace];
        server.restart();
    };
    limit_to("16M");
    let runs = sql_full::fill(&site).await;
    limit_to("20M");
    sql_full::clear_out(&site, runs).await;
}
