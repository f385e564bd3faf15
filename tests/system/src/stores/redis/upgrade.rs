//! A namespace of format 1.

use tempfile::TempDir;
use wasmcron_model::{Attachment, Item, Status};
use wasmcron_store::conformance::samples::*;
use wasmcron_store::conformance::{Site, Twin};

use super::server::Node;
use super::{LOGIN, durable_with_user, redis};
use crate::groups::fixtures::dumps::{Dump, Redis};
use crate::groups::fixtures::file;
use crate::stores::upgrading::{assert_outdated, assert_readable, assert_upgrades};

const PREFIX: &str = "wasmcron:{default}:";

fn server() -> (Site, (Node, TempDir)) {
    let (node, dir) = redis(&durable_with_user());
    let mut site = Site::new(&format!("redis://{LOGIN}@{}", node.address()));
    site.options.namespace = "default".into();
    (site, (node, dir))
}

#[tokio::test]
async fn it_can_be_read_and_the_upgrade_keeps_all() {
    let (site, (node, _dir)) = server();
    Redis::load(&node.url(), &file(Redis::FILE));
    let before = assert_readable(&site).await;
    assert_eq!(node.ask::<String>(&format!("GET {PREFIX}format")), "1");
    assert_upgrades(&site, &before).await;
    assert_eq!(node.ask::<String>(&format!("GET {PREFIX}format")), "2");
}

/// Format 1 wrote no row for a job's inline run until that ended.
#[tokio::test]
async fn a_log_without_a_row_counts_once_its_run_has_ended() {
    let (site, (node, _dir)) = server();
    node.ask::<()>(&format!("SET {PREFIX}format 1"));
    node.ask::<()>(&format!("HSET {PREFIX}attached:{} log/0 text", run_id(1)));
    let store = site.open().await;
    store.upgrade().await.unwrap();
    let rows = [1, 2].map(|n| Item::History(run(n, "j", n as i64, Status::Failed)));
    store.commit(&[with(put(None, record("a", 1)), rows)]).await.unwrap();
    store.prune(&[log_limit("j", 3)]).await.unwrap();
    assert_eq!(store.attachments(&run_id(1), "log/", None).await, Ok(Vec::<Attachment>::new()));
}

#[tokio::test]
async fn an_upgrade_that_is_cut_short_again_and_again_goes_on_even_in_a_full_server() {
    let (site, (node, _dir)) = server();
    let mut twin = Twin::new(site.open().await);
    let status = |n: u64| [Status::Succeeded, Status::Succeeded, Status::Cancelled, Status::Running][n as usize % 4];
    twin.land((0..1_200).flat_map(|n| [Item::History(run(n, "j", n as i64, status(n))), attach(n, "log/0", "ab")]))
        .await;
    // Rows without a key are the same in both formats, so format 1 is what is left without the counts.
    node.ask::<()>(&format!("DEL {PREFIX}log-sizes {PREFIX}log-totals"));
    node.ask::<()>(&format!("ZREMRANGEBYLEX {PREFIX}job:j [# ($"));
    node.ask::<()>(&format!("SET {PREFIX}format 1"));
    node.ask::<()>("CONFIG SET maxmemory 1");

    // A call that is dropped has sent at most one more step.
    let (mut interruptions, mut place) = (0, None::<Vec<u8>>);
    loop {
        let store = site.open().await;
        let has_stepped = async {
            while node.ask::<Option<Vec<u8>>>(&format!("GET {PREFIX}upgraded")) == place {
                tokio::task::yield_now().await;
            }
        };
        tokio::select! {
            done = store.upgrade() => break done.unwrap(),
            () = has_stepped => interruptions += 1,
        }
        if store.format().await == Ok(2) {
            break;
        }
        assert_outdated(&store).await;
        assert_eq!(node.ask::<String>(&format!("GET {PREFIX}format")).parse(), Ok(2), "older hosts may still write");
        place = node.ask(&format!("GET {PREFIX}upgraded"));
    }
    assert!(interruptions >= 3, "only {interruptions} calls were cut short");
    assert_eq!(node.ask::<u64>(&format!("HGET {PREFIX}log-totals j")), 900 * 2);
    twin.prune(&[log_limit("j", 101)]).await;
    twin.audit().await;
}
