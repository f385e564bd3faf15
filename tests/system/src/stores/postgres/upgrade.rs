//! From format 1 to format 2.

use std::fs::File;

use tempfile::TempDir;
use wasmcron_store::StoreError;

use super::cluster;
use super::server::{Cluster, psql};
use crate::stores::sql_upgrade::{OldStore, fixture};

/// The number of arguments of each function that commits. That of format 1 has 37.
const COMMITS: &str = "SELECT pronargs FROM pg_proc WHERE proname = 'wasmcron_commit'";

fn old_cluster() -> (TempDir, Cluster) {
    let (dir, server) = cluster();
    let dump = File::open(fixture("postgres.sql")).unwrap();
    let loaded = psql(&server.url()).arg("--set=ON_ERROR_STOP=1").stdin(dump).output().unwrap();
    assert!(loaded.status.success(), "{}", String::from_utf8_lossy(&loaded.stderr));
    (dir, server)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_upgrade_survives_a_lost_connection_at_each_statement() {
    let (_dir, server) = old_cluster();
    let old = OldStore::open(&server.url()).await;
    // A sequence is not rolled back, so it can count down to the statement at which the session ends.
    server.ask(
        "CREATE SEQUENCE fuse MINVALUE -99; GRANT USAGE ON fuse TO cron;
         CREATE FUNCTION crash() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
             IF nextval('cron.fuse') = 0 THEN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(9); END IF;
         END $$;
         CREATE EVENT TRIGGER crash ON ddl_command_end EXECUTE FUNCTION crash()",
    );
    let mut statements = 0;
    loop {
        server.ask(&format!("SELECT setval('fuse', -{statements}, false)"));
        let Some(error) = old.try_upgrade().await else { break };
        assert!(matches!(error, StoreError::Unavailable(_)), "{error:?}");
        assert_eq!(server.ask(COMMITS), "37");
        statements += 1;
    }
    assert!(statements > 10, "only {statements} statements were interrupted");
    assert_eq!(server.ask(COMMITS), "42");
    old.upgrade().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn hosts_upgrade_at_once_and_users_keep_their_views_and_grants() {
    let (_dir, server) = old_cluster();
    server.ask(
        "CREATE VIEW skips AS SELECT job, slot FROM wasmcron_runs WHERE namespace = 'default' AND status = 'skipped';
         CREATE USER worker; ALTER USER worker SET search_path = cron; GRANT USAGE ON SCHEMA cron TO worker;
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA cron TO worker",
    );
    let skips = server.ask("TABLE skips ORDER BY slot");
    let worker = OldStore::open(&server.url().replace("//cron@", "//worker@")).await;
    let error = worker.try_upgrade().await;
    assert!(matches!(&error, Some(StoreError::Refused(line)) if line.contains("the user that owns")), "{error:?}");

    // The owner's path now starts with a schema that has none of the tables.
    server.ask("CREATE SCHEMA other AUTHORIZATION cron; ALTER USER cron SET search_path = other, cron");
    OldStore::open(&server.url()).await.upgrade().await;
    assert_eq!(server.ask("SELECT count(*) FROM pg_class WHERE relnamespace = 'other'::regnamespace"), "0");
    assert!(!skips.is_empty() && server.ask("TABLE skips ORDER BY slot") == skips);
    let keys = "SET ROLE worker; SELECT job FROM wasmcron_runs WHERE namespace = 'default' AND run_key = 'k'";
    assert_eq!(server.ask(keys), "count");
    assert_eq!(worker.try_upgrade().await, None);
}
