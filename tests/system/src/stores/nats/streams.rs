//! Snapshots, trims, and a stream that loses what it held.

use std::process::Command;

use serde_json::Value;
use wasmcron_model::Kind;
use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::{put, record, set};
use wasmcron_store::{Options, StoreError};

use super::server::Node;
use super::{JETSTREAM, nats};
use crate::harness::Proxy;
use crate::stores::replicated_log::{self, filled, open, read_again};

fn trimming(node: &Node) -> Site {
    Site::new(&format!("{}?trim_after=0s", node.url()))
}

async fn stream(node: &Node, verb: &str, site: &Site) -> Value {
    node.ask(&format!("$JS.API.STREAM.{verb}.wasmcron-{}", site.options.namespace), "").await
}

async fn figure(node: &Node, site: &Site, name: &str) -> u64 {
    stream(node, "INFO", site).await["state"][name].as_u64().unwrap()
}

#[tokio::test]
async fn a_snapshot_replaces_the_start_even_in_small_messages() {
    let (_dir, node) = nats(&format!("{JETSTREAM}\nmax_payload: 64KB"));
    let (site, proxy) = (trimming(&node), Proxy::to(node.address()));
    let is_trimmed = async || figure(&node, &site, "first_seq").await > 100;
    replicated_log::a_snapshot_replaces_the_start(&site, &proxy, &format!("nats://{}", proxy.address()), is_trimmed)
        .await;
}

#[tokio::test]
async fn by_default_a_fresh_snapshot_replaces_nothing() {
    let (_dir, node) = nats(JETSTREAM);
    let site = Site::new(&node.url());
    let mut twin = site.twin().await;
    for version in 0..20 {
        twin.land([set(filled("churn", version, 600_000))]).await;
    }
    assert_eq!(figure(&node, &site, "first_seq").await, 1);
    assert!(figure(&node, &site, "bytes").await > 22 * 600_000, "there was no snapshot");
}

#[tokio::test]
async fn reads_alone_do_not_grow_the_stream_without_bound() {
    let (_dir, node) = nats(JETSTREAM);
    let site = trimming(&node);
    let store = site.open().await;
    for _ in 0..1500 {
        store.count(Kind::Job, "").await.unwrap();
    }
    assert!(figure(&node, &site, "messages").await < 600);
}

#[tokio::test]
async fn the_largest_bodies_race() {
    let (_dir, node) = nats(JETSTREAM);
    replicated_log::the_largest_bodies_race(&trimming(&node)).await;
}

#[tokio::test]
async fn a_connection_that_hung_is_replaced() {
    let (_dir, node) = nats(JETSTREAM);
    let proxy = Proxy::to(node.address());
    replicated_log::a_connection_that_hung_is_replaced(
        &trimming(&node),
        &proxy,
        &format!("nats://{}", proxy.address()),
    )
    .await;
}

#[tokio::test]
async fn a_deleted_stream_is_forgotten() {
    let (_dir, node) = nats(JETSTREAM);
    let site = trimming(&node);
    replicated_log::a_deleted_stream_is_forgotten(&site, async || drop(stream(&node, "DELETE", &site).await)).await;
}

#[tokio::test]
async fn a_replica_follows_a_rollback() {
    let (dir, mut node) = nats(JETSTREAM);
    let shell = |line| assert!(Command::new("sh").args(["-c", line]).current_dir(&dir).status().unwrap().success());
    let store = trimming(&node).open().await;
    assert_eq!(store.commit(&[put(None, record("a", 1))]).await, Ok(vec![true]));
    node.kill();
    shell("cp -a nats/data backup");
    node.restart();
    assert_eq!(read_again(&store, "a").await, Some(record("a", 1)));
    assert_eq!(store.commit(&[put(Some(1), record("a", 2))]).await, Ok(vec![true]));

    node.kill();
    shell("rm -r nats/data && mv backup nats/data");
    node.restart();
    assert_eq!(read_again(&store, "a").await, Some(record("a", 1)));
}

#[tokio::test]
async fn a_running_host_mends_a_purged_stream_and_without_one_it_is_refused() {
    let (_dir, node) = nats(JETSTREAM);
    let site = trimming(&node);
    let mut twin = site.twin().await;
    twin.land([set(record("a", 1))]).await;
    stream(&node, "PURGE", &site).await;
    let guest = open(&Options { create: false, ..site.options.clone() }).await.unwrap();
    let twin = twin.on(guest);
    twin.audit().await;

    stream(&node, "PURGE", &site).await;
    let refusal = open(&site.options).await.err();
    assert!(matches!(&refusal, Some(StoreError::Refused(why)) if why.contains("no snapshot covers")), "{refusal:?}");
}
