//! When a write wins, and what lands with it.

use std::time::Duration;

use wasmcron_model::{Item, Kind, Record, RecordId, Status, Time, Write};

use super::Site;
use super::samples::*;

pub async fn a_create_wins_only_where_nothing_is(site: &Site) {
    let mut twin = site.twin().await;
    assert!(twin.commit(&[]).await.is_empty());
    assert_eq!(twin.commit(&[put(None, record("a", 0))]).await, [true]);
    assert_eq!(twin.commit(&[put(None, record("a", 2))]).await, [false]);
    assert_eq!(twin.commit(&[put(None, record("a", 0))]).await, [false], "a resent write loses");
    assert_eq!(twin.record("a").await, Some(record("a", 0)));
}

pub async fn a_replace_wins_only_at_the_expected_version(site: &Site) {
    let mut twin = site.twin().await;
    assert_eq!(twin.commit(&[put(Some(0), record("a", 1))]).await, [false]);
    assert_eq!(twin.record("a").await, None);
    twin.commit(&[put(None, Record { due: Some(at(1)), holder: Some("h".into()), ..record("a", 1) })]).await;
    assert_eq!(twin.commit(&[put(Some(2), record("a", 3))]).await, [false]);
    assert_eq!(twin.commit(&[put(Some(1), record("a", -4))]).await, [true]);
    assert_eq!(twin.commit(&[put(Some(1), record("a", 5))]).await, [false]);
    assert_eq!(twin.record("a").await, Some(record("a", -4)));
    twin.audit().await;
}

pub async fn a_delete_wins_only_at_the_expected_version(site: &Site) {
    let mut twin = site.twin().await;
    twin.commit(&[put(None, record("a", 1))]).await;
    for (expect, wins, remains) in [
        (None, false, true),
        (Some(2), false, true),
        (Some(1), true, false),
        (Some(1), false, false),
        (None, true, false),
    ] {
        assert_eq!(twin.commit(&[delete(expect, "a")]).await, [wins]);
        assert_eq!(twin.record("a").await.is_some(), remains);
    }
    assert_eq!(twin.commit(&[put(None, record("a", 3))]).await, [true]);
}

pub async fn a_guard_lands_items_and_keeps_the_version(site: &Site) {
    let mut twin = site.twin().await;
    twin.commit(&[put(None, record("a", 1))]).await;
    for version in [10, 11] {
        assert_eq!(twin.commit(&[with(put(Some(1), record("a", 1)), [set(record("state", version))])]).await, [true]);
        assert_eq!(twin.record("state").await, Some(record("state", version)));
    }
    assert_eq!(twin.commit(&[put(Some(1), record("a", 2))]).await, [true]);
    // The record now has the version that the loser would have written.
    assert_eq!(twin.commit(&[with(put(Some(1), record("a", 2)), [set(record("state", 12))])]).await, [false]);
    assert_eq!(twin.record("state").await, Some(record("state", 11)));
}

pub async fn every_kind_keeps_its_body_whole(site: &Site) {
    let mut twin = site.twin().await;
    for (version, body) in [(1, "first\nsecond\0\nthird"), (2, "one line"), (3, "\n"), (4, "")] {
        let write = |kind: &Kind| {
            let id = RecordId::new(*kind, "a");
            let record = Record { id, due: Some(at(version)), body: body.into(), ..record("a", version) };
            put((version > 1).then_some(version - 1), record)
        };
        assert_eq!(twin.commit(&Kind::ALL.iter().map(write).collect::<Vec<_>>()).await, vec![true; Kind::ALL.len()]);
        twin.audit().await;
    }
}

pub async fn a_write_loses_unless_all_that_it_consumes_exists(site: &Site) {
    let mut twin = site.twin().await;
    let held = Record { due: Some(at(1)), holder: Some("h".into()), ..record("x", 1) };
    let of_another_kind = Record { id: RecordId::new(Kind::Inbox, "missing"), ..record("", 1) };
    twin.land([held, of_another_kind, record("y", 1), record("z", 1), record("a", 1)].map(set)).await;

    let row = Item::History(run(1, "j", 1, Status::Running));
    let items = [consume("x"), set(record("new", 1)), row, attach(1, "input", ""), consume("y")];
    for write in [put(None, record("b", 2)), put(Some(1), record("a", 2)), delete(Some(1), "a"), delete(None, "b")] {
        let loser = with(write, items.iter().cloned().chain([consume("missing")]));
        assert_eq!(twin.commit(&[loser, delete(None, "a winner beside it")]).await, [false, true]);
        assert_eq!(keys(&twin.scan(&prefix(Kind::Job, "", None, 9)).await), ["a", "x", "y", "z"]);
        twin.audit().await;
    }
    assert_eq!(twin.commit(&[with(put(Some(9), record("a", 2)), items.clone())]).await, [false]);

    let batch = [
        with(put(None, record("c", 1)), [consume("missing")]),
        with(put(Some(1), record("a", 2)), items.clone()),
        with(put(None, record("b", 1)), [consume("z")]),
    ];
    assert_eq!(twin.commit(&batch).await, [false, true, true]);
    assert_eq!(keys(&twin.scan(&prefix(Kind::Job, "", None, 9)).await), ["a", "b", "new"]);
    assert_eq!(twin.commit(&[with(put(Some(2), record("a", 3)), items)]).await, [false], "they were consumed twice");
    twin.audit().await;
}

pub async fn consuming_goes_by_what_was_there_before_and_lands_in_order(site: &Site) {
    let mut twin = site.twin().await;
    twin.land(["back", "gone", "twice", "unset"].map(|key| set(record(key, 1)))).await;
    let too_late = with(put(None, record("a", 1)), [set(record("new", 1)), consume("new")]);
    assert_eq!(twin.commit(&[too_late]).await, [false]);
    let items = [
        [consume("back"), set(record("back", 2))],
        [set(record("gone", 2)), consume("gone")],
        [consume("twice"), consume("twice")],
        [unset("unset"), consume("unset")],
    ];
    twin.land(items.concat()).await;
    assert_eq!(twin.scan(&prefix(Kind::Job, "", None, 9)).await, [record("back", 2)]);
}

pub async fn writes_that_use_the_reserve_are_like_any_other(site: &Site) {
    let mut twin = site.twin().await;
    let creates = [put(None, record("a", 1)), put(Some(1), record("b", 1))].map(Write::using_reserve);
    assert_eq!(twin.commit(&creates).await, [true, false]);
    assert_eq!(twin.commit(&[delete(Some(1), "a").using_reserve(), put(None, record("b", 1))]).await, [true, true]);
    twin.audit().await;
}

pub async fn items_land_only_with_a_write_that_wins(site: &Site) {
    let mut twin = site.twin().await;
    let old_run = Item::History(run(1, "j", 1, Status::Failed));
    twin.land([set(record("a", 1)), set(record("old", 1)), old_run, attach(1, "log", "old")]).await;
    let new_run = Item::History(run(2, "j", 2, Status::Running));
    let items = [set(record("new", 1)), unset("old"), forget(1, "j"), new_run, attach(2, "log", "new")];

    for loser in [put(None, record("a", 2)), put(Some(9), record("a", 2)), delete(None, "a"), delete(Some(9), "b")] {
        let batch = [with(loser, items.clone()), delete(None, "a winner beside it")];
        assert_eq!(twin.commit(&batch).await, [false, true]);
        assert_eq!(numbers(&twin.all_runs().await), [1]);
        twin.audit().await;
    }
    assert_eq!(twin.commit(&[with(delete(Some(1), "a"), items)]).await, [true]);
    assert_eq!(keys(&twin.scan(&prefix(Kind::Job, "", None, 9)).await), ["new"]);
    assert_eq!(numbers(&twin.all_runs().await), [2]);
    twin.audit().await;
}

pub async fn items_land_in_order(site: &Site) {
    let mut twin = site.twin().await;
    let row = |number, status| Item::History(run(number, "j", 1, status));
    let items = [
        vec![set(record("twice", 2)), set(record("twice", 1))],
        vec![set(record("gone", 1)), unset("gone")],
        vec![unset("back"), set(record("back", 1))],
        vec![row(1, Status::Running), row(1, Status::Failed), attach(1, "log", "b"), attach(1, "log", "a")],
        vec![row(2, Status::Running), attach(2, "log", "a"), forget(2, "j")],
        vec![
            row(3, Status::Running),
            attach(3, "old", ""),
            forget(3, "j"),
            attach(3, "new", ""),
            row(3, Status::Waiting),
        ],
    ];
    twin.land(items.concat()).await;
    assert_eq!(twin.scan(&prefix(Kind::Job, "", None, 9)).await, [record("back", 1), record("twice", 1)]);
    assert_eq!(twin.all_runs().await, [run(3, "j", 1, Status::Waiting), run(1, "j", 1, Status::Failed)]);
    twin.audit().await;
}

pub async fn of_two_writes_with_one_item_the_later_winner_counts(site: &Site) {
    let mut twin = site.twin().await;
    let write = |key, expect, mark: i64| {
        let row = Item::History(run(1, "j", mark, Status::Running));
        with(put(expect, record(key, 1)), [set(record("shared", mark)), row, attach(1, "log", mark.to_string())])
    };
    assert_eq!(
        twin.commit(&[write("z", None, 1), write("a", None, 2), write("m", Some(9), 3)]).await,
        [true, true, false]
    );
    assert_eq!(twin.record("shared").await, Some(record("shared", 2)));
    twin.audit().await;

    let removal = |key, expect| with(delete(expect, key), [unset("shared"), forget(1, "j")]);
    twin.commit(&[removal("b", None), write("c", None, 4), removal("d", Some(9))]).await;
    assert_eq!(twin.record("shared").await, Some(record("shared", 4)));
    twin.audit().await;
}

/// A back end may have a shorter way for a batch like an enqueue, and each of these is such a batch but for one thing.
pub async fn the_items_of_a_new_record_need_not_be_new(site: &Site) {
    let mut twin = site.twin().await;
    let row = |number, slot, status| Item::History(run(number, "j", slot, status));
    let waiting = |number, slot| row(number, slot, Status::Waiting);
    twin.land(["old", "ticket", "back", "taken"].map(|key| set(record(key, 1)))).await;
    twin.land([waiting(1, 1), row(2, 1, Status::Running), waiting(3, 1), attach(3, "input", "old")]).await;
    let oddities = [
        vec![],
        vec![consume("ticket")],
        vec![set(record("old", 2))],
        vec![waiting(1, 2)],
        vec![waiting(2, 2)],
        vec![attach(3, "input", "new")],
        vec![row(4, 1, Status::Running)],
        vec![forget(3, "j")],
        vec![consume("back"), set(record("back", 2))],
        vec![set(record("gone", 1)), unset("gone")],
        vec![set(record("twice", 1)), set(record("twice", 2))],
        vec![waiting(5, 1), waiting(5, 2)],
        vec![attach(5, "input", "first"), attach(5, "input", "second")],
    ];
    for (number, oddity) in (10..).step_by(2).zip(oddities) {
        let enqueue = |key: &str, number| {
            let items = [set(record(&format!("entry {number}"), 1)), waiting(number, 1), attach(number, "input", "")];
            with(put(None, record(key, 1)), items)
        };
        let mut winner = enqueue(&format!("receipt {number}"), number);
        winner.items.extend(oddity);
        assert_eq!(twin.commit(&[enqueue("taken", number + 1), winner]).await, [false, true]);
        twin.audit().await;
    }
}

pub async fn a_batch_of_256_reports_each_write(site: &Site) {
    let mut twin = site.twin().await;
    let key = |n: u64| format!("job {}", n * 77 % 256);
    twin.land((0..256).step_by(3).map(|n| set(record(&key(n), 1)))).await;
    let claim = |n| with(put(None, record(&key(n), 2)), [Item::History(run(n, &key(n), 1, Status::Running))]);
    let won = twin.commit(&(0..256).map(claim).collect::<Vec<_>>()).await;
    assert_eq!(won, (0..256).map(|n| n % 3 != 0).collect::<Vec<_>>());
    twin.audit().await;
}

pub async fn a_write_carries_2000_items(site: &Site) {
    let mut twin = site.twin().await;
    twin.land((0..2000).map(|n| set(record(&n.to_string(), n)))).await;
    let ids: Vec<_> = (0..2000).map(|n| id(&n.to_string())).collect();
    assert_eq!(twin.get(&ids).await.iter().flatten().count(), 2000);
    twin.land((0..2000).map(|n| Item::History(run(n, "j", 1, Status::Skipped)))).await;
    assert_eq!(twin.all_runs().await.len(), 2000);
    assert_eq!(twin.runs(&(0..2000).map(run_id).collect::<Vec<_>>()).await.iter().flatten().count(), 2000);
    twin.land((0..2000).map(|n| attach(1, &format!("log/{n}"), n.to_string()))).await;
    assert_eq!(twin.attachments(&run_id(1), "log/", None).await.len(), 2000);
    twin.land((0..1000).map(|n| unset(&n.to_string())).chain((1000..2000).map(|n| consume(&n.to_string())))).await;
    assert_eq!(twin.count(Kind::Job, "").await, 0);
}

pub async fn bodies_are_any_bytes(site: &Site) {
    let mut twin = site.twin().await;
    let mut large = vec![0; 4 << 20];
    fastrand::Rng::with_seed(1).fill(&mut large);
    twin.land([Item::History(run(1, "j", 1, Status::Running))]).await;
    for body in [vec![], vec![0], b"007".to_vec(), (0..=255).collect(), large, vec![]] {
        let record = Record { body: body.clone(), due: Some(at(1)), ..record("a", 1) };
        // Together they would be more than libSQL takes in one write.
        twin.land([set(record.clone())]).await;
        twin.land([attach(1, "input", body.clone())]).await;
        assert!(twin.record("a").await == Some(record));
        assert!(twin.poll(0, 1).await.due[0].body == body);
        assert!(twin.attachments(&run_id(1), "", None).await[0].body == body);
    }
}

pub async fn versions_and_times_are_kept_exactly(site: &Site) {
    let mut twin = site.twin().await;
    let mut current = None;
    for (version, due) in [(i64::MIN, 0), (i64::MAX, Time::MAX.micros() - 1), (1 << 53, 1_700_000_000_000_001), (-1, 1)]
    {
        let next = Record { due: Some(at(due)), ..record("a", version) };
        assert_eq!(twin.commit(&[put(current, next.clone())]).await, [true]);
        assert_eq!(twin.commit(&[delete(Some(version ^ 1), "a")]).await, [false], "a neighbour of {version} matched");
        assert_eq!(twin.record("a").await, Some(next));
        twin.audit().await;
        current = Some(version);
    }
}

pub async fn a_dropped_commit_is_all_or_nothing(site: &Site) {
    let (store, other) = (site.open().await, site.open().await);
    for round in 0..12 {
        let folder = format!("{round}/");
        let items = (1..200).map(|n| set(record(&format!("{folder}{n}"), 1)));
        let batch = [with(put(None, record(&folder, 1)), items)];
        // The dropped commit meets its end before, during or after its work, as the wait grows.
        let _ = tokio::time::timeout(Duration::from_millis(round), store.commit(&batch)).await;
        assert!(matches!(other.count(Kind::Job, &folder).await.unwrap(), 0 | 200));
        assert_eq!(other.commit(&[put(None, record(&format!("other {round}"), 1))]).await.unwrap(), [true]);
        store.commit(&batch).await.unwrap();
        assert_eq!(other.count(Kind::Job, &folder).await.unwrap(), 200);
    }
}
