//! What NATS and RabbitMQ must both do, as stores that replay a stream.

use std::sync::Arc;

use wasmcron_model::{Item, Kind, Record, Status};
use wasmcron_store::conformance::samples::{at, attach, id, put, record, run, set, with};
use wasmcron_store::conformance::{Site, Twin};
use wasmcron_store::{Options, Store, StoreError};

use crate::groups::fixtures;
use crate::harness::{Cut, Proxy, SECOND};

/// The start of a message of format 3.
pub const NEWER_FORMAT: &[u8] = b"wasmcron\x03\x00";

/// The messages of the dump of format 1.
pub fn format_1_messages() -> Vec<Vec<u8>> {
    let dump = std::fs::read_to_string(fixtures::file("nats.txt")).unwrap();
    dump.lines().skip(1).map(|line| hex::decode(line).unwrap()).collect()
}

/// Like `wasmcron_store::open`, with a replica of its own.
pub async fn open(options: &Options) -> Result<Arc<dyn Store>, StoreError> {
    wasmcron_store::open(&Options { url: options.url.expose().parse().unwrap(), ..options.clone() }).await
}

pub fn filled(key: &str, version: i64, bytes: usize) -> Record {
    Record { body: vec![version as u8; bytes], ..record(key, version) }
}

/// Writes until the start of the stream is gone. A newcomer, and a replica that was away, must then miss nothing.
pub async fn a_snapshot_replaces_the_start(
    site: &Site,
    proxy: &Proxy,
    via_proxy: &str,
    is_trimmed: impl AsyncFn() -> bool,
) {
    let mut twin = site.twin().await;
    let held = Record { due: Some(at(1)), holder: Some("h".into()), ..record("my job.v2", 1) };
    twin.land([set(held), Item::History(run(1, "my job.v2", 1, Status::Failed)), attach(1, "log", "text")]).await;
    let away = open(&Options { url: via_proxy.parse().unwrap(), ..site.options.clone() }).await.unwrap();
    proxy.cut(Cut::Refuse);
    assert!(matches!(away.get(&[id("churn")]).await, Err(StoreError::Unavailable(_))), "it read without its server");

    let mut version = 0;
    while version < 20 || !is_trimmed().await {
        version += 1;
        assert!(version < 400, "the stream is never trimmed");
        twin.land([set(filled("churn", version, 600_000)), set(record(&format!("step {version}"), 1))]).await;
    }
    proxy.restore();
    for store in [away, site.open().await] {
        twin = twin.on(store);
        twin.audit().await;
    }
}

/// Their pieces interleave with each other, with small writes, and with the snapshots that they cause.
pub async fn the_largest_bodies_race(site: &Site) {
    let (a, b, renewer) = (site.open().await, site.open().await, site.open().await);
    let large = async |store: &Arc<dyn Store>, version| {
        let write = with(put(None, filled("large", version, 16 << 20)), [set(record("winner", version))]);
        store.commit(&[write]).await.unwrap() == [true]
    };
    let mut renewals = 0;
    let renew = async {
        loop {
            let write = put((renewals > 0).then_some(renewals - 1), record("lease", renewals));
            assert_eq!(renewer.commit(&[write]).await, Ok(vec![true]));
            renewals += 1;
        }
    };
    let (first, second) = tokio::select! {
        won = async { tokio::join!(large(&a, 1), large(&b, 2)) } => won,
        () = renew => unreachable!(),
    };
    assert_ne!(first, second);
    assert!(renewals > 5, "only {renewals} small writes passed the large ones");
    let winner = if first { 1 } else { 2 };
    let found = site.open().await.get(&[id("large"), id("winner")]).await.unwrap();
    assert!(found == [Some(filled("large", winner, 16 << 20)), Some(record("winner", winner))]);
}

pub async fn a_connection_that_hung_is_replaced(site: &Site, proxy: &Proxy, via_proxy: &str) {
    let mut twin = site.twin().await;
    let options = Options { url: via_proxy.parse().unwrap(), timeout: SECOND * 3, ..site.options.clone() };
    let store = open(&options).await.unwrap();
    proxy.cut(Cut::Hang);
    proxy.restore();
    twin.land([set(record("a", 1))]).await;
    assert!(matches!(store.count(Kind::Job, "").await, Err(StoreError::Unavailable(_))), "it read stale data");
    assert_eq!(read_again(&store, "a").await, Some(record("a", 1)));
}

/// The new stream grows longer than the old one was, so that positions alone do not tell them apart.
pub async fn a_deleted_stream_is_forgotten(site: &Site, delete: impl AsyncFnOnce()) {
    let options = Options { timeout: SECOND * 3, ..site.options.clone() };
    let host = open(&options).await.unwrap();
    assert_eq!(host.commit(&[put(None, record("old", 1))]).await, Ok(vec![true]));
    delete().await;
    assert!(matches!(open(&Options { create: false, ..options }).await.err(), Some(StoreError::Absent(_))));

    let mut twin = Twin::new(site.open().await);
    for version in 0..10 {
        twin.land([set(record("new", version))]).await;
    }
    assert_eq!(read_again(&host, "old").await, None);
    twin.on(host).audit().await;
}

/// One call may meet the end of the old connection. If it times out, the next may still share that end.
pub async fn read_again(store: &Arc<dyn Store>, key: &str) -> Option<Record> {
    for _ in 0..2 {
        let _ = store.count(Kind::Job, "").await;
    }
    store.get(&[id(key)]).await.unwrap().remove(0)
}
