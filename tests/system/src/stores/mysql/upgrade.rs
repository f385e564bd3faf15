//! From format 1 to format 2.

use std::fs::File;

use tempfile::TempDir;
use wasmcron_store::StoreError;
use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::retention;

use super::mariadb;
use super::server::Mariadb;
use crate::stores::sql_upgrade::{OldStore, fixture};

const PROCEDURES: &str = "SELECT name FROM mysql.proc WHERE db = 'cron' ORDER BY name";

fn load(server: &Mariadb) {
    let loaded = server.client.command("cron").stdin(File::open(fixture("mysql.sql")).unwrap()).output().unwrap();
    assert!(loaded.status.success(), "{}", String::from_utf8_lossy(&loaded.stderr));
}

fn old_server() -> (TempDir, Mariadb) {
    let (dir, server) = mariadb();
    load(&server);
    (dir, server)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_upgrade_goes_on_after_a_failure_at_each_statement() {
    let (_dir, server) = old_server();
    let (ask, account) = (|sql: &str| server.client.ask("cron", sql), "worker@'127.0.0.1'");
    ask(&format!("CREATE USER {account} IDENTIFIED BY 'hunter2/@'"));
    ask(&format!("GRANT SELECT, INSERT, UPDATE, DELETE, EXECUTE ON cron.* TO {account}"));
    let old = OldStore::open(&server.client.url().replace("//cron:", "//worker:")).await;

    // Each try gets one statement further, and is told what the user lacks.
    let tables = ["format", "namespaces", "records", "runs", "attachments", "run_keys", "log_sizes"];
    let grants = tables.map(|table| format!("CREATE ON wasmcron_{table}"));
    for grant in grants.iter().map(String::as_str).chain(["CREATE ROUTINE ON cron.*"]) {
        let error = old.try_upgrade().await;
        let is_advice = |line: &str| line.contains("cannot upgrade") && line.contains("CREATE ROUTINE");
        assert!(matches!(&error, Some(StoreError::Refused(line)) if is_advice(line)), "before {grant}: {error:?}");
        ask(&format!("GRANT {grant} TO {account}"));
    }
    ask("INSERT INTO wasmcron_run_keys VALUES ('', '', '', NOW(), '', '')");
    for event in ["UPDATE ON wasmcron_format", "DELETE ON wasmcron_run_keys", "INSERT ON wasmcron_log_sizes"] {
        ask(&format!("CREATE TRIGGER fault AFTER {event} FOR EACH ROW SIGNAL SQLSTATE '45000'"));
        assert!(old.try_upgrade().await.is_some(), "{event}");
        ask("DROP TRIGGER fault");
    }
    old.upgrade().await;

    // The last step is left out for want of a privilege, and a later call makes up for it.
    assert_eq!(ask(PROCEDURES), "wasmcron_commit\nwasmcron_commit_2");
    ask("GRANT ALTER ROUTINE ON PROCEDURE wasmcron_commit TO cron@'127.0.0.1'");
    Site::new(&server.client.url()).open().await.upgrade().await.unwrap();
    assert_eq!(ask(PROCEDURES), "wasmcron_commit_2");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_first_hosts_privileges_are_enough_also_for_an_old_dump_that_is_restored_later() {
    let (_dir, server) = old_server();
    let (url, ask) = (server.client.url(), |sql: &str| server.client.ask("cron", sql));
    let query = "SELECT * FROM wasmcron_runs WHERE namespace = 'default' AND job = 'tick' ORDER BY slot";
    let rows = ask(query);
    OldStore::open(&url).await.upgrade().await;
    assert!(!rows.is_empty() && ask(query) == rows);
    let keys = "SELECT status FROM wasmcron_runs JOIN wasmcron_run_keys USING (namespace, id)
                WHERE namespace = 'default' AND run_key = 'k'";
    assert_eq!(ask(keys), "succeeded");

    // No key and no size outlives its run or its piece of a log.
    let mut site = Site::new(&url);
    site.options.namespace = "default.0".to_owned();
    site.open().await.prune(&[retention("a", 0, 0)]).await.unwrap();
    let orphans =
        "SELECT id FROM wasmcron_run_keys WHERE (namespace, id) NOT IN (SELECT namespace, id FROM wasmcron_runs)
                   UNION SELECT run FROM wasmcron_log_sizes
                   WHERE (namespace, run, name) NOT IN (SELECT namespace, run, name FROM wasmcron_attachments)";
    assert_eq!(ask(orphans), "");

    load(&server);
    OldStore::open(&url).await.upgrade().await;
    assert_eq!(ask(orphans), "");
}
