//! Servers that can lose what they have acknowledged.

use wasmcron_store::conformance::samples::{put, record};

use super::{Host, LOGIN, durable_with_user, open, redis};
use crate::harness::wait_until;

#[test]
fn a_server_that_can_lose_data_is_refused_unless_the_url_accepts_that() {
    let (node, _dir) = redis(&durable_with_user());
    // This user may not run CONFIG.
    let url = format!("redis://{LOGIN}@{}", node.address());
    for (change, words) in [
        ("CONFIG SET appendonly no", "no append-only file and no replica"),
        ("CONFIG SET appendonly yes maxmemory-policy allkeys-lru", "maxmemory-policy is allkeys-lru"),
        ("ACL SETUSER cron -info", "grant INFO"),
    ] {
        node.ask::<()>(change);
        node.ask::<()>("FLUSHALL");
        Host::start(&url).assert_refused(words);
        Host::start(&format!("{url}?allow_data_loss=false")).assert_refused("add ?allow_data_loss=true");
        assert_eq!(node.ask::<u32>("DBSIZE"), 0);
        let log = Host::start(&format!("{url}?allow_data_loss=true")).assert_joins();
        assert!(log.contains(words), "{log}");
    }
}

#[test]
fn a_policy_that_evicts_only_expiring_keys_will_do_and_a_lax_fsync_gets_a_warning() {
    let (node, _dir) = redis("maxmemory-policy volatile-lru");
    let log = Host::start(&node.url()).assert_joins();
    assert!(!log.contains("WARN"), "{log}");
    assert!(node.ask::<String>("INFO keyspace").contains("expires=0,"));

    node.ask::<()>("CONFIG SET appendfsync no");
    assert!(Host::start(&node.url()).assert_joins().contains("appendfsync is no"));
}

#[tokio::test]
async fn a_replica_will_do_and_may_be_away_once_a_host_runs() {
    let (primary, _dir) = redis("appendonly no\nrepl-diskless-sync-delay 0");
    let (mut replica, _other_dir) = redis(&format!("replicaof 127.0.0.1 {}", primary.port));
    wait_until("the replica to connect", || primary.figure("connected_slaves") == 1);
    let (store, _) = open(&primary.url()).await;

    replica.kill();
    wait_until("the replica to be missed", || primary.figure("connected_slaves") == 0);
    primary.ask::<u32>("CLIENT KILL TYPE normal");
    assert!(store.commit(&[put(None, record("a", 1))]).await.is_err(), "the connection was not replaced");
    assert_eq!(store.commit(&[put(None, record("a", 1))]).await, Ok(vec![true]));
    Host::start(&primary.url()).assert_refused("no replica");
}
