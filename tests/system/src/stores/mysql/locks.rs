//! Commits that meet locks.

use std::io::Write;
use std::process::{Child, Stdio};
use std::sync::Arc;

use tokio::task::JoinHandle;
use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::*;
use wasmcron_store::{Options, Result, Store, StoreError};

use super::mariadb;
use super::server::Client;
use crate::harness::{SECOND, wait_until};

/// Someone's open transaction, which locks a record.
struct Hog(Child);

impl Hog {
    fn lock(client: Client, site: &Site, key: &str) -> Hog {
        let mut hog = client.command("cron").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let row = format!("namespace = '{}' AND kind = 'job' AND name = '{key}'", site.options.namespace);
        let lock = format!("BEGIN; SELECT 1 FROM wasmcron_records WHERE {row} FOR UPDATE; DO GET_LOCK('hog', 0);");
        writeln!(hog.stdin.as_mut().unwrap(), "{lock}").unwrap();
        wait_until("the row to be locked", || client.ask("cron", "SELECT IS_FREE_LOCK('hog')") == "0");
        Hog(hog)
    }
}

impl Drop for Hog {
    /// Waiting closes its input, which ends it.
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

fn status(client: Client, name: &str) -> String {
    client.ask(
        "cron",
        &format!("SELECT variable_value FROM information_schema.global_status WHERE variable_name = '{name}'"),
    )
}

fn wait_for_waiters(client: Client, count: &str) {
    wait_until(&format!("{count} waits for a lock"), || status(client, "innodb_row_lock_current_waits") == count);
}

fn commit(store: &Arc<dyn Store>, writes: Vec<wasmcron_model::Write>) -> JoinHandle<Result<Vec<bool>>> {
    let store = store.clone();
    tokio::spawn(async move { store.commit(&writes).await })
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_commit_that_deadlocks_over_its_items_is_tried_again() {
    let (_dir, server) = mariadb();
    let (client, site) = (server.client, Site::new(&server.client.url()));
    let store = site.open().await;
    store.commit(&["a", "b", "c"].map(|key| put(None, record(key, 1)))).await.unwrap();

    // The first holds `a` and waits for `b`. The second holds `c` and waits for `a`. Then the first wants `c`.
    let hog = Hog::lock(client, &site, "b");
    let first = commit(&store, vec![with(put(Some(1), record("a", 1)), [set(record("b", 2)), set(record("c", 1))])]);
    wait_for_waiters(client, "1");
    let second = commit(&store, vec![with(put(Some(1), record("c", 1)), [set(record("a", 1))])]);
    wait_for_waiters(client, "2");
    drop(hog);

    assert_eq!((first.await.unwrap(), second.await.unwrap()), (Ok(vec![true]), Ok(vec![true])));
    assert_ne!(status(client, "innodb_deadlocks"), "0");
}

/// The test's runtime has one thread, so while the test blocks, the store's connections are as if frozen.
#[tokio::test]
async fn a_commit_that_fails_halfway_frees_its_locks_without_its_host() {
    let (_dir, server) = mariadb();
    let (client, site) = (server.client, Site::new(&server.client.url()));
    let store = wasmcron_store::open(&Options { timeout: SECOND * 4, ..site.options.clone() }).await.unwrap();
    store.commit(&["a", "b"].map(|key| put(None, record(key, 1)))).await.unwrap();

    let _hog = Hog::lock(client, &site, "b");
    let stuck = commit(&store, vec![with(put(Some(1), record("a", 2)), [set(record("b", 2))])]);
    while status(client, "innodb_row_lock_current_waits") == "0" && !stuck.is_finished() {
        tokio::task::yield_now().await;
    }
    let row = format!("namespace = '{}' AND kind = 'job' AND name = 'a'", site.options.namespace);
    assert_eq!(
        client.ask("cron", &format!("SELECT version FROM wasmcron_records WHERE {row} FOR UPDATE WAIT 20")),
        "1"
    );
    assert!(matches!(stuck.await.unwrap(), Err(StoreError::Unavailable(_))));
}

#[tokio::test]
async fn a_batch_is_one_request_and_reads_only_its_own_rows() {
    let (_dir, server) = mariadb();
    let mut twin = Site::new(&server.client.url()).twin().await;
    twin.land((0..5000).map(|n| set(record(&n.to_string(), 1)))).await;
    let counters = || {
        ["com_stmt_execute", "handler_read_next", "handler_read_rnd_next"]
            .map(|name| status(server.client, name).parse::<u64>().unwrap())
    };
    let before = counters();
    let writes: Vec<_> = (0..100)
        .map(|n| {
            with(put(Some(1), record(&n.to_string(), 2)), [unset(&format!("4{n:03}")), consume(&format!("3{n:03}"))])
        })
        .collect();
    twin.commit(&writes).await;
    twin.poll(0, 9).await;
    let after = counters();
    assert_eq!(after[0] - before[0], 1);
    assert!(after[1] - before[1] < 100 && after[2] - before[2] < 4000, "{before:?} became {after:?}");
}
