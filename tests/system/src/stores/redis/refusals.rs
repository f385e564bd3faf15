//! What a host says about a server that it cannot use, or should not trust with its data.

use wasmcron_model::Poll;
use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::{put, record};
use wasmcron_store::{Options, StoreError};

use super::{Host, LEAST_PRIVILEGES, LOGIN, durable_with_user, open, redis};
use crate::harness::{Cut, Proxy, wait_until};

#[test]
fn a_password_must_be_the_right_one() {
    let (node, _dir) = redis(&durable_with_user());
    let url = |login: &str, database: &str| format!("redis://{login}{}{database}", node.address());
    Host::start(&url(":hunter2@", "")).assert_refused("the server has no password");
    node.ask::<()>("CONFIG SET requirepass hunter2");

    Host::start(&url("", "")).assert_refused("wants a password");
    Host::start(&url("", "/1")).assert_refused("wants a password");
    Host::start(&url(":hunter22@", "")).assert_refused("refuses the user name or password");
    Host::start(&url("cron:hunter2@", "")).assert_refused("refuses the user name or password");
    Host::start(&url(":hunter2@", "/16")).assert_refused("no database with that number");
    Host::start(&url(":hunter2@", "/15")).assert_joins();
}

#[test]
fn each_documented_privilege_is_needed() {
    let (node, _dir) = redis(&durable_with_user());
    let url = format!("redis://{LOGIN}@{}/1", node.address());
    for missing in LEAST_PRIVILEGES.split_whitespace() {
        let others: Vec<_> = LEAST_PRIVILEGES.split_whitespace().filter(|other| *other != missing).collect();
        node.ask::<()>(&format!("ACL SETUSER cron resetkeys -@all {}", others.join(" ")));
        node.ask::<()>("SCRIPT FLUSH");
        Host::start(&url).assert_refused("a permission is missing");
    }
    assert!(!node.ask::<String>("INFO keyspace").contains("keys="), "a refused host created something");
}

#[test]
fn a_replica_is_refused() {
    let ((primary, _dir), (replica, _other_dir)) = (redis("repl-diskless-sync-delay 0"), redis(""));
    Host::start(&primary.url()).assert_joins();
    replica.ask::<()>(&format!("REPLICAOF 127.0.0.1 {}", primary.port));
    wait_until("the replica to catch up", || replica.ask::<String>("INFO").contains("master_link_status:up"));
    Host::start(&replica.url()).assert_refused("read-only replica");
}

#[test]
fn a_format_that_is_newer_or_damaged_is_refused() {
    let (node, _dir) = redis("");
    for (format, words) in [("3", "upgrade wasmcron"), ("x", "damaged data")] {
        node.ask::<()>(&format!("SET wasmcron:{{default}}:format {format}"));
        Host::start(&node.url()).assert_refused(words);
        assert_eq!(node.ask::<Vec<String>>("KEYS *"), ["wasmcron:{default}:format"]);
    }
}

#[tokio::test]
async fn an_upgrade_stops_a_handle_that_is_already_open() {
    let (node, _dir) = redis("");
    let (store, prefix) = open(&node.url()).await;
    node.ask::<()>(&format!("SET {prefix}format 3"));
    let refused = store.commit(&[put(None, record("a", 1))]).await;
    assert!(matches!(&refused, Err(StoreError::Refused(line)) if line.contains("upgrade")), "{refused:?}");
    assert_eq!(node.ask::<u32>("DBSIZE"), 1);
}

#[tokio::test]
async fn damaged_values_are_reported() {
    let (node, _dir) = redis("");
    let (store, prefix) = open(&node.url()).await;
    node.ask::<()>(&format!("ZADD {prefix}due 1 job:a"));
    node.ask::<()>(&format!("HSET {prefix}heads job:a x"));
    let polled = store.poll(Poll { offset: 0, limit: 1 }).await.err();
    node.ask::<()>(&format!("SET {prefix}heads x"));
    for error in [polled, store.commit(&[put(None, record("a", 1))]).await.err()] {
        assert!(matches!(&error, Some(StoreError::Refused(line)) if line.contains("damaged")), "{error:?}");
    }
}

#[tokio::test]
async fn looking_creates_nothing_and_a_server_that_is_down_is_worth_waiting_for() {
    let (mut node, _dir) = redis("");
    let look = Options { create: false, ..Site::new(&node.url()).options };
    assert!(matches!(wasmcron_store::open(&look).await.err(), Some(StoreError::Absent(_))));
    assert_eq!(node.ask::<u32>("DBSIZE"), 0);

    let proxy = Proxy::to(node.address());
    proxy.cut(Cut::Refuse);
    node.kill();
    let down = Site::new(&format!("redis://{}", proxy.address())).options;
    assert!(matches!(wasmcron_store::open(&down).await.err(), Some(StoreError::Unavailable(_))));
}
