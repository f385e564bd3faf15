//! A stream or an account with a limit on bytes, and the limit of a namespace in memory.

use std::net::SocketAddr;
use std::path::Path;

use serde_json::json;
use wasmcron_model::Kind;
use wasmcron_store::StoreError;
use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::{delete, id, put, record, set, with};

use super::server::Node;
use super::{JETSTREAM, LOGIN, PUBLISH, nats, with_user};
use crate::harness::{Networked, Server};
use crate::stores::filling::{assert_full_but_working, assert_room_comes_back, commit_once_there_is_room, fill};
use crate::stores::replicated_log::filled;

const LIMIT: u64 = 8 << 20;

fn limited_account() -> String {
    let account = format!("jetstream {{ max_file: {LIMIT} }}, users: [{{ user: cron, password: hunter2 }}]");
    format!("{JETSTREAM}\naccounts {{ A {{ {account} }} }}")
}

struct Small(Node);

impl Server for Small {
    fn start(dir: &Path) -> Small {
        Small(Node::start(&dir.join("nats"), &limited_account()))
    }

    fn address(&self) -> SocketAddr {
        self.0.address()
    }

    fn url(&self, address: SocketAddr) -> String {
        format!("nats://cron:hunter2@{address}?trim_after=1s")
    }

    fn restart(&mut self) {
        self.0.restart();
    }
}

crate::cases::tests! { Networked<Small>, fleet, Shared:
    full::a_full_store_recovers_when_a_job_is_deleted,
    full::a_full_store_recovers_when_history_is_lowered,
}

async fn limited_stream(node: &Node, options: &str) -> Site {
    let site = Site::new(&format!("{}{options}", node.url()));
    let (name, subject) =
        (format!("wasmcron-{}", site.options.namespace), format!("wasmcron.{}", site.options.namespace));
    let config = json!({"name": name, "subjects": [subject], "max_bytes": LIMIT, "discard": "new"});
    node.ask(&format!("$JS.API.STREAM.CREATE.{name}"), config.to_string()).await;
    site
}

async fn assert_recovers(site: &Site) {
    let store = site.open().await;
    let held = fill(&store, 0).await;
    assert_eq!(held, LIMIT / 4 / 121_000);
    assert_full_but_working(site, held).await;
    assert_room_comes_back(&store, held).await;
    assert_eq!(site.open().await.count(Kind::Job, "").await, store.count(Kind::Job, "").await);
}

#[tokio::test]
async fn a_full_stream_recovers() {
    let (_dir, node) = nats(JETSTREAM);
    assert_recovers(&limited_stream(&node, "?trim_after=1s").await).await;
}

#[tokio::test]
async fn a_full_account_recovers() {
    let (_dir, node) = nats(&limited_account());
    assert_recovers(&Site::new(&format!("nats://cron:hunter2@{}?trim_after=1s", node.address()))).await;
}

/// The state stays small, and all that fills the stream is what waits for its trim.
#[tokio::test]
async fn hosts_that_write_faster_than_the_stream_is_trimmed_wait_for_room() {
    let (_dir, node) = nats(JETSTREAM);
    let site = limited_stream(&node, "?trim_after=1s").await;
    let churn = async |host: &str| {
        let store = site.open().await;
        for version in 1..=30 {
            let write = put((version > 1).then_some(version - 1), filled(host, version, 300_000));
            commit_once_there_is_room(&store, write).await;
        }
        store
    };
    let _hosts = tokio::join!(churn("a"), churn("b"), churn("c"));
    let found = site.open().await.get(&["a", "b", "c"].map(id)).await.unwrap();
    assert!(found == ["a", "b", "c"].map(|host| Some(filled(host, 30, 300_000))));
}

#[tokio::test]
async fn a_reserve_that_runs_out_does_not_wait_for_the_trims_delay() {
    let (_dir, node) = nats(JETSTREAM);
    let site = limited_stream(&node, "").await;
    let store = site.open().await;
    for version in 1..=200 {
        let write = put((version > 1).then_some(version - 1), record("lease", version));
        let write = with(write, [set(filled("churn", version, 100_000))]).using_reserve();
        assert_eq!(store.commit(&[write]).await, Ok(vec![true]));
    }
    assert_eq!(site.open().await.get(&[id("lease")]).await, Ok(vec![Some(record("lease", 200))]));
}

#[tokio::test]
async fn a_user_who_may_not_see_the_accounts_limits_gets_a_warning() {
    for (publish, count) in [(PUBLISH.to_owned(), 0), (PUBLISH.replace("$JS.API.INFO", "other"), 1)] {
        let (_dir, node) = nats(&with_user(&publish));
        let store = Site::new(&format!("nats://{LOGIN}@{}", node.address())).open().await;
        assert_eq!(store.commit(&[put(None, record("a", 1))]).await, Ok(vec![true]));
        assert_eq!(store.warnings().await.unwrap().iter().filter(|line| line.contains("$JS.API.INFO")).count(), count);
    }
}

#[tokio::test]
async fn a_namespace_has_no_room_for_further_runs_from_384_mib_on() {
    let (_dir, node) = nats(JETSTREAM);
    let store = Site::new(&node.url()).open().await;
    for piece in 0..48 {
        assert_eq!(store.require_room().await, Ok(()), "with {piece} pieces of 8 MiB");
        assert_eq!(store.commit(&[put(None, filled(&piece.to_string(), 1, 8 << 20))]).await, Ok(vec![true]));
    }

    let refusal = store.require_room().await;
    assert!(matches!(&refusal, Err(StoreError::Full(why)) if why.contains("holds 384 MiB")), "{refusal:?}");

    assert_eq!(store.commit(&[delete(Some(1), "0")]).await, Ok(vec![true]));
    assert_eq!(store.require_room().await, Ok(()));
}
