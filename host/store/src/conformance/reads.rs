//! Reading records: by id, by prefix, by holder and by poll.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use wasmcron_model::{Kind, Record, RecordId, Scan, Time};

use super::Site;
use super::samples::*;

fn due(key: &str, due: Time) -> Record {
    Record { due: Some(due), ..record(key, 1) }
}

fn of_kind(kind: Kind, record: Record) -> Record {
    Record { id: RecordId { kind, ..record.id }, ..record }
}

pub async fn get_answers_in_the_order_asked(site: &Site) {
    let mut twin = site.twin().await;
    let state = of_kind(Kind::State, record("a", 3));
    twin.land([set(record("a", 1)), set(record("b", 2)), set(state.clone())]).await;
    let records = twin.get(&[id("b"), id("missing"), state.id.clone(), id("a"), id("b")]).await;
    assert_eq!(records, [Some(record("b", 2)), None, Some(state), Some(record("a", 1)), Some(record("b", 2))]);
    assert_eq!(twin.get(&[]).await, []);
}

pub async fn keys_are_bytes(site: &Site) {
    let mut twin = site.twin().await;
    let longest = "é".repeat(256);
    let mut all = [AWKWARD, &[&longest]].concat();
    let create = |key: &&str| put(None, Record { holder: Some(format!("{key}.")), ..due(key, at(1)) });
    assert_eq!(twin.commit(&all.iter().map(create).collect::<Vec<_>>()).await, vec![true; all.len()]);

    all.sort_by_key(|key| key.as_bytes());
    assert_eq!(keys(&twin.scan(&prefix(Kind::Job, "", None, 99)).await), all);
    for key in &all {
        assert!(twin.record(key).await.is_some());
        assert_eq!(twin.scan(&prefix(Kind::Job, key, None, 99)).await.len() as u64, twin.count(Kind::Job, key).await);
        twin.scan(&prefix(Kind::Job, "", Some(key), 2)).await;
    }
    twin.audit().await;
    assert_eq!(
        twin.commit(&all.iter().map(|key| delete(Some(1), key)).collect::<Vec<_>>()).await,
        vec![true; all.len()]
    );
    twin.audit().await;
}

pub async fn a_prefix_scan_pages(site: &Site) {
    let mut twin = site.twin().await;
    twin.land(["a", "b", "b/", "b/1", "b/10", "b/2", "b/3", "b0", "c"].map(|key| set(record(key, 1)))).await;
    twin.land([set(of_kind(Kind::Key, record("b/15", 1)))]).await;
    for (after, limit, page) in [
        (None, 2, &["b/", "b/1"][..]),
        (Some("b/1"), 2, &["b/10", "b/2"]),
        (Some("b/2"), 2, &["b/3"]),
        (Some("b/3"), 2, &[]),
        (Some("b/"), 1, &["b/1"]),
        (Some("b/11"), 1, &["b/2"]),
        (Some("a"), 1, &["b/"]),
        (Some("b0"), 9, &[]),
        (None, 0, &[]),
    ] {
        assert_eq!(keys(&twin.scan(&prefix(Kind::Job, "b/", after, limit)).await), page);
    }
    assert_eq!(twin.count(Kind::Job, "b/").await, 5);
    assert_eq!(twin.count(Kind::Run, "").await, 0);
}

pub async fn a_poll_returns_what_is_due_in_order(site: &Site) {
    let mut twin = site.twin().await;
    let past = 1_700_000_000_000_000;
    let records = [
        due("third", at(past + 2)),
        of_kind(Kind::Key, due("second", at(past + 1))),
        due("first", Time::EPOCH),
        of_kind(Kind::Run, due("fourth", at(past + 3))),
        due("later", Time::MAX),
        record("never", 1),
    ];
    twin.land(records.map(set)).await;
    assert_eq!(keys(&twin.poll(0, 9).await.due), ["first", "second", "third", "fourth"]);
    assert_eq!(keys(&twin.poll(1, 2).await.due), ["second", "third"]);
    assert_eq!(twin.poll(4, 9).await.due, []);
    assert_eq!(twin.poll(0, 0).await.due, []);

    twin.commit(&[put(Some(1), record("first", 2)), delete(Some(1), "third"), put(Some(1), due("later", at(5)))]).await;
    assert_eq!(keys(&twin.poll(0, 9).await.due), ["later", "second", "fourth"]);
}

pub async fn a_poll_leaves_out_the_bodies_of_the_inbox(site: &Site) {
    let mut twin = site.twin().await;
    twin.land([of_kind(Kind::Inbox, due("message", Time::EPOCH)), due("job", at(1))].map(set)).await;
    let bodies = Vec::from_iter(twin.poll(0, 9).await.due.iter().map(|record| !record.body.is_empty()));
    assert_eq!(bodies, [false, true]);
}

pub async fn ties_keep_their_order_from_page_to_page(site: &Site) {
    let mut twin = site.twin().await;
    twin.land((0..30).map(|n| set(due(&(n * 7 % 30).to_string(), at(1))))).await;
    let mut paged = vec![];
    for offset in (0..30).step_by(4) {
        paged.extend(twin.poll(offset, 4).await.due);
    }
    assert_eq!(paged, twin.poll(0, 30).await.due);
}

pub async fn a_record_is_due_by_the_clock_of_the_poll(site: &Site) {
    let mut twin = site.twin().await;
    let start = twin.poll(0, 0).await.now;
    let here = Time::EPOCH + SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    assert!(start.since(here).max(here.since(start)) < Duration::from_secs(600), "{start} is far from {here}");

    // Each poll is compared with the reference at the instant that the poll itself reports.
    twin.land((0..100).map(|n| set(due(&n.to_string(), start + Duration::from_micros(n * 2_003))))).await;
    let all_due = async { while twin.poll(0, 100).await.due.len() < 100 {} };
    tokio::time::timeout(site.options.timeout, all_due).await.expect("the store's clock stands still");
}

pub async fn a_poll_returns_every_lease(site: &Site) {
    let mut twin = site.twin().await;
    let lease = |record| set(of_kind(Kind::Lease, record));
    twin.land([lease(record("a", 1)), lease(due("b", at(1))), lease(due("c", Time::MAX)), set(record("job", 1))]).await;
    assert_eq!(keys(&twin.poll(7, 0).await.leases), ["a", "b", "c"]);
    assert_eq!(keys(&twin.poll(0, 9).await.due), ["b"]);
}

pub async fn holders_follow_their_records(site: &Site) {
    let mut twin = site.twin().await;
    let held = |key, holder: &str| Record { holder: Some(holder.to_owned()), ..record(key, 1) };
    let by = |holder: &str, limit| Scan::Holder { holder: holder.to_owned(), limit };
    twin.land([held("a", "h"), held("b", "h"), of_kind(Kind::Run, held("a", "h")), held("c", "h2")].map(set)).await;
    assert_eq!(twin.poll(0, 0).await.holders, ["h", "h2"]);
    for (holder, limit, found) in [("h", 9, 3), ("h", 2, 2), ("h", 0, 0), ("H", 9, 0)] {
        assert_eq!(twin.scan(&by(holder, limit)).await.len(), found);
    }

    twin.commit(&[put(Some(1), held("a", "g")), delete(Some(1), "c"), put(Some(1), record("b", 2))]).await;
    assert_eq!(twin.poll(0, 0).await.holders, ["g", "h"]);
    twin.land([set(of_kind(Kind::Run, record("a", 2))), unset("a")]).await;
    assert!(twin.poll(0, 0).await.holders.is_empty());
    assert_eq!(twin.scan(&by("h", 9)).await, []);
}
