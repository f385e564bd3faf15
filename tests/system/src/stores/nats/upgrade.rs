//! A stream of format 1.

use serde_json::json;
use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::{id, put, record};

use super::server::Node;
use super::{JETSTREAM, nats};
use crate::stores::replicated_log::format_1_messages;
use crate::stores::upgrading::{assert_readable, assert_upgrades, contents};

async fn load(node: &Node) -> Site {
    let mut site = Site::new(&format!("{}?trim_after=0s", node.url()));
    site.options.namespace = "default".into();
    let config = json!({"name": "wasmcron-default", "subjects": ["wasmcron.default"]});
    node.ask("$JS.API.STREAM.CREATE.wasmcron-default", config.to_string()).await;
    let server = jetstream(node).await;
    for message in format_1_messages() {
        server.publish("wasmcron.default", message.into()).await.unwrap().await.unwrap();
    }
    site
}

async fn jetstream(node: &Node) -> async_nats::jetstream::Context {
    async_nats::jetstream::new(async_nats::connect(node.url()).await.unwrap())
}

/// The format of each message.
async fn formats(node: &Node) -> Vec<u8> {
    let (stream, mut formats) = (jetstream(node).await.get_stream("wasmcron-default").await.unwrap(), vec![]);
    for sequence in stream.cached_info().state.first_sequence..=stream.cached_info().state.last_sequence {
        formats.push(stream.get_raw_message(sequence).await.unwrap().payload["wasmcron".len()]);
    }
    formats
}

#[tokio::test]
async fn reading_leaves_it_to_older_hosts_and_the_upgrade_keeps_all() {
    let (_dir, node) = nats(JETSTREAM);
    let site = load(&node).await;
    let before = assert_readable(&site).await;
    // After this many reads, a host of a current stream would have taken a snapshot.
    let waiting = site.open().await;
    for _ in 0..600 {
        assert_eq!(waiting.format().await, Ok(1));
    }
    assert!(formats(&node).await.iter().all(|format| *format == 1));

    assert_upgrades(&site, &before).await;
    assert_eq!(waiting.format().await, Ok(2));
    let state = &node.ask("$JS.API.STREAM.INFO.wasmcron-default", "").await["state"];
    assert!(state["first_seq"].as_u64() > Some(600), "the newcomers had no snapshot to start from");
}

#[tokio::test]
async fn a_host_may_die_before_the_upgrades_snapshot_and_an_older_one_writes_nothing_more() {
    let (_dir, node) = nats(JETSTREAM);
    let site = load(&node).await;
    let before = assert_readable(&site).await;
    // This is a snapshot barrier of format 2 with the id 7, in epoch 0.
    let barrier = [&b"wasmcron\x02\x00\x03\x01\0\0\0\0"[..], &7u64.to_le_bytes(), &[0; 16]].concat();
    node.ask("wasmcron.default", barrier).await;
    // A host that thaws appends what it was about to, which here creates the job `a`.
    let id_of_a = b"\x03\0\0\0job\x01\0\0\0a";
    let create = [&b"\0"[..], id_of_a, b"\x01\0\0\0\0", id_of_a, &[0; 14]].concat();
    let late = [&b"wasmcron\x01\x00\x01\x01\0\0\0\0"[..], &8u64.to_le_bytes(), &[0; 16], &create].concat();
    node.ask("wasmcron.default", late).await;

    let store = site.open().await;
    assert_eq!((store.format().await, store.upgrade().await), (Ok(2), Ok(())));
    assert_eq!(contents(&store).await, before);
    assert_eq!(store.commit(&[put(None, record("a", 1))]).await, Ok(vec![true]));
    assert_eq!(site.open().await.get(&[id("a")]).await, Ok(vec![Some(record("a", 1))]));
}
