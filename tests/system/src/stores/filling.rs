//! What Redis and NATS must do when they are full.

use std::sync::Arc;
use std::time::Instant;

use wasmcron_model::{Item, Kind, Poll, Status, Write};
use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::*;
use wasmcron_store::{Store, StoreError};

use crate::harness::{MILLISECOND, SECOND};

/// A record, a row and 120 kB of logs.
pub fn logged_run(n: u64) -> Write {
    let logs = (0..4).map(|piece| attach(n, &format!("log/{piece}"), vec![0; 30_000]));
    with(put(None, record(&n.to_string(), 1)), logs.chain([Item::History(run(n, "j", n as i64, Status::Skipped))]))
}

/// Commits runs from this number on, and returns the number of the first that found the store full.
pub async fn fill(store: &Arc<dyn Store>, first: u64) -> u64 {
    for n in first..first + 1_000 {
        match store.commit(&[logged_run(n)]).await {
            Err(StoreError::Full(_)) => return n,
            landed => assert_eq!(landed, Ok(vec![true])),
        }
    }
    panic!("the store never got full");
}

pub async fn commit_once_there_is_room(store: &Arc<dyn Store>, write: Write) {
    let (began, writes) = (Instant::now(), [write]);
    loop {
        match store.commit(&writes).await {
            Err(StoreError::Full(why)) => assert!(began.elapsed() < SECOND * 40, "no room came back: {why}"),
            landed => return assert_eq!(landed, Ok(vec![true])),
        }
        tokio::time::sleep(MILLISECOND * 20).await;
    }
}

/// The store holds the runs before `refused`. A newcomer can do all but an ordinary commit.
pub async fn assert_full_but_working(site: &Site, refused: u64) {
    let store = site.open().await;
    let lease = |version| put((version > 0).then_some(version - 1), record("lease", version)).using_reserve();
    let mixed = store.commit(&[lease(0), logged_run(refused)]).await;
    assert!(matches!(&mixed, Err(StoreError::Full(line)) if line.contains("keep less history")), "{mixed:?}");
    assert_eq!(store.count(Kind::Job, "").await, Ok(refused));
    for n in 0..=refused {
        let (row, logs) =
            (store.run(&run_id(n)).await.unwrap(), store.attachments(&run_id(n), "", None).await.unwrap());
        assert_eq!((row.is_some(), logs.len()), if n < refused { (true, 4) } else { (false, 0) });
    }
    for version in 0..50 {
        assert_eq!(store.commit(&[lease(version)]).await, Ok(vec![true]));
        store.poll(Poll { offset: 0, limit: 1 }).await.unwrap();
    }
}

/// Each way to make room gives back so much that half as many runs fit again.
pub async fn assert_room_comes_back(store: &Arc<dyn Store>, held: u64) {
    let mut next = held;
    for way in ["rows", "logs", "deleting"] {
        match way {
            "rows" => store.prune(&[retention("j", 0, 0)]).await.unwrap(),
            "logs" => store.prune(&[log_limit("j", 0)]).await.unwrap(),
            _ => {
                let deletion = with(delete(Some(1), "0"), (0..next).map(|n| forget(n, "j"))).using_reserve();
                assert_eq!(store.commit(&[deletion]).await, Ok(vec![true]));
            }
        }
        for n in next..next + held / 2 {
            commit_once_there_is_room(store, logged_run(n)).await;
        }
        next = fill(store, next + held / 2).await;
    }
}
