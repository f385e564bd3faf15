//! Commits that meet locks.

use std::io::Write;
use std::process::{Child, Stdio};
use std::sync::Arc;

use tokio::task::JoinHandle;
use wasmcron_store::conformance::samples::*;
use wasmcron_store::conformance::{Site, races};
use wasmcron_store::{Options, Result, Store, StoreError};

use super::cluster;
use super::server::{Cluster, psql};
use crate::harness::{SECOND, wait_until};

/// Someone's open transaction, which locks a record.
struct Hog(Child);

impl Hog {
    fn lock(server: &Cluster, key: &str) -> Hog {
        let mut psql = psql(&server.url()).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let lock = format!("BEGIN; SELECT FROM wasmcron_records WHERE key = '{key}' FOR UPDATE;");
        writeln!(psql.stdin.as_mut().unwrap(), "{lock}").unwrap();
        wait_for_sessions(server, 1, "state = 'idle in transaction' AND backend_xid IS NOT NULL");
        Hog(psql)
    }
}

impl Drop for Hog {
    /// Waiting closes its input, which ends it.
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

fn wait_for_sessions(server: &Cluster, count: u32, condition: &str) {
    let sql = format!("SELECT count(*) FROM pg_stat_activity WHERE {condition}");
    wait_until(&format!("{count} sessions with {condition}"), || server.ask(&sql) == count.to_string());
}

fn commit(store: &Arc<dyn Store>, writes: Vec<wasmcron_model::Write>) -> JoinHandle<Result<Vec<bool>>> {
    let store = store.clone();
    tokio::spawn(async move { store.commit(&writes).await })
}

#[tokio::test]
async fn batches_that_overlap_never_deadlock() {
    let (_dir, server) = cluster();
    races::batches_that_overlap_in_opposite_orders_share_out_the_records(&Site::new(&server.url())).await;
    assert!(!server.log().contains("ERROR"), "{}", server.log());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_commit_that_deadlocks_over_its_items_is_tried_again() {
    let (_dir, server) = cluster();
    let site = Site::new(&server.url());
    let store = site.open().await;
    store.commit(&["a", "b", "c"].map(|key| put(None, record(key, 1)))).await.unwrap();

    // The first holds `a` and waits for `b`. The second holds `c` and waits for `a`. Then the first wants `c`.
    let hog = Hog::lock(&server, "b");
    let first = commit(&store, vec![with(put(Some(1), record("a", 2)), [set(record("b", 2)), set(record("c", 1))])]);
    wait_for_sessions(&server, 1, "wait_event_type = 'Lock'");
    let second = commit(&store, vec![with(put(Some(1), record("c", 1)), [set(record("a", 1))])]);
    wait_for_sessions(&server, 2, "wait_event_type = 'Lock'");
    drop(hog);

    assert_eq!((first.await.unwrap(), second.await.unwrap()), (Ok(vec![true]), Ok(vec![true])));
    assert!(server.log().contains("deadlock detected"));
}

#[tokio::test]
async fn the_server_gives_up_on_a_commit_that_its_host_gave_up_on() {
    let (_dir, server) = cluster();
    let store =
        wasmcron_store::open(&Options { timeout: SECOND * 3, ..Site::new(&server.url()).options }).await.unwrap();
    store.commit(&[put(None, record("a", 1))]).await.unwrap();

    let hog = Hog::lock(&server, "a");
    assert!(matches!(store.commit(&[put(Some(1), record("a", 2))]).await, Err(StoreError::Unavailable(_))));
    wait_for_sessions(&server, 0, "wait_event_type = 'Lock'");
    drop(hog);
    assert_eq!(store.get(&[id("a")]).await, Ok(vec![Some(record("a", 1))]));
}
