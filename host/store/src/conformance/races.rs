//! Writers that race, each over its own connections.

use std::cell::Cell;

use futures_util::future::{join, join_all};
use wasmcron_model::{HistoryQuery, Item, Kind, Poll, Record, RecordId, Status};

use super::Site;
use super::samples::*;

pub async fn each_version_has_one_winner(site: &Site) {
    let stores = join_all((0..6).map(|_| site.open())).await;
    let (mut current, mut winners) = (None, vec![]);
    for round in 0..30 {
        // In every third round, half of the racers delete.
        let next = |mark: u64| (round % 3 != 2 || mark.is_multiple_of(2)).then_some(mark as i64);
        let race = (round * 6..).zip(&stores).map(|(mark, store)| async move {
            let write = next(mark).map_or(delete(current, "a"), |version| put(current, record("a", version)));
            let items = [Item::History(run(mark, "j", 1, Status::Running)), set(record(&format!("by {mark}"), 1))];
            (store.commit(&[with(write, items)]).await.unwrap() == [true]).then_some(mark)
        });
        let won: Vec<u64> = join_all(race).await.into_iter().flatten().collect();
        assert_eq!(won.len(), 1, "round {round} had the winners {won:?}");
        current = next(won[0]);
        winners.insert(0, won[0]);
        assert_eq!(stores[0].get(&[id("a")]).await.unwrap(), [current.map(|version| record("a", version))]);
    }
    let all = HistoryQuery { limit: 999, ..Default::default() };
    assert_eq!(numbers(&stores[0].history(&all).await.unwrap()), winners);
    assert_eq!(stores[0].count(Kind::Job, "by ").await.unwrap(), 30);
}

pub async fn a_record_is_consumed_once(site: &Site) {
    let stores = join_all((0..4).map(|_| site.open())).await;
    for round in 0..20 {
        let fill = with(delete(None, "never there"), [set(record("x", round)), set(record("y", round))]);
        stores[0].commit(&[fill]).await.unwrap();
        // Each racer's write is conditional on a record of its own, so only what they consume keeps them apart.
        let race = (round * 4..).zip(&stores).map(|(mark, store)| async move {
            let items = if mark % 2 == 0 { ["x", "y"] } else { ["y", "x"] }.map(consume);
            store.commit(&[with(put(None, record(&format!("by {mark}"), 1)), items)]).await.unwrap()[0]
        });
        let won = join_all(race).await;
        assert_eq!(won.iter().filter(|won| **won).count(), 1, "round {round} ended with {won:?}");
    }
    assert_eq!(stores[0].count(Kind::Job, "").await.unwrap(), 20);
}

pub async fn batches_that_overlap_in_opposite_orders_share_out_the_records(site: &Site) {
    let stores = join_all((0..4).map(|_| site.open())).await;
    let ids: Vec<RecordId> = (0..64).map(|n| id(&n.to_string())).collect();
    let mut versions = vec![None; ids.len()];
    for round in 0..10 {
        let expected = &versions;
        let race = (round * 4..).zip(&stores).map(|(mark, store)| async move {
            let write = |(n, expect): (usize, &Option<i64>)| {
                let items = [set(record(&format!("echo {n}"), mark)), set(record(&format!("shared {}", n % 5), mark))];
                with(put(*expect, record(&n.to_string(), mark)), items)
            };
            let batch = expected.iter().enumerate().map(write);
            let backwards = mark % 2 == 1;
            let batch: Vec<_> = if backwards { batch.rev().collect() } else { batch.collect() };
            let mut won = store.commit(&batch).await.unwrap();
            if backwards {
                won.reverse();
            }
            (mark, won)
        });
        let results = join_all(race).await;
        let records = stores[0].get(&ids).await.unwrap();
        let echoes: Vec<RecordId> = ids.iter().map(|of| id(&format!("echo {}", of.key))).collect();
        let echoes = stores[0].get(&echoes).await.unwrap();
        for n in 0..ids.len() {
            let winners: Vec<i64> = results.iter().filter(|(_, won)| won[n]).map(|(mark, _)| *mark).collect();
            assert_eq!(winners.len(), 1, "record {n} had the winners {winners:?}");
            assert_eq!(records[n], Some(record(&n.to_string(), winners[0])));
            assert_eq!(echoes[n], Some(record(&format!("echo {n}"), winners[0])));
            versions[n] = Some(winners[0]);
        }
    }
}

pub async fn a_poll_sees_whole_writes(site: &Site) {
    let (writer, reader) = (site.open().await, site.open().await);
    let write = |n: i64| {
        let held = Record { due: Some(at(1)), holder: Some(n.to_string()), ..record("a", n) };
        let lease = Record { id: RecordId::new(Kind::Lease, "host"), ..record("", n) };
        [with(put((n > 0).then_some(n - 1), held), [set(lease)])]
    };
    writer.commit(&write(0)).await.unwrap();
    let acknowledged = Cell::new(0);
    let writing = async {
        for n in 1..=100 {
            assert_eq!(writer.commit(&write(n)).await.unwrap(), [true]);
            acknowledged.set(n);
        }
    };
    let reading = async {
        while let floor @ ..100 = acknowledged.get() {
            let snapshot = reader.poll(Poll { offset: 0, limit: 9 }).await.unwrap();
            let version = snapshot.due[0].version;
            assert!(version.0 >= floor, "the poll missed an acknowledged write");
            assert_eq!(snapshot.leases[0].version, version);
            assert_eq!(snapshot.holders, [version.0.to_string()]);
        }
    };
    join(writing, reading).await;
}
