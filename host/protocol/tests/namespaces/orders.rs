//! Orders for many runs, whose givers die after any write and race with the hosts that take the orders up.

use std::pin::pin;
use std::time::Duration;

use wasmcron_model::{Kind, Run, Status};
use wasmcron_protocol::client::{Caller, NewRun, When};
use wasmcron_protocol::stored::{Action, Chosen, Cursor, KeyRecord, OrderKind, decode};

use crate::migration::{client, migrated};
use crate::store::{Failure, NOW, Store, drive, finish, step};

const JOB: &str = "mail";
const GROUP: &str = "acme";

/// A namespace with so many delayed runs of one group, each with a key.
fn backlog(runs: usize) -> Store {
    let store = migrated();
    let client = client(&store);
    let (job, _) = finish(client.live_job(JOB)).unwrap();
    let (when, group) = (When::In(Duration::from_secs(3_600)), Some(GROUP.to_owned()));
    let new = |n| NewRun { when, key: Some(format!("k{n}")), group: group.clone(), ..NewRun::new(Caller::Application) };
    assert!(finish(client.enqueue_all(&job, (0..runs).map(new).collect(), u64::MAX, NOW)).iter().all(Result::is_ok));
    take_up(&store);
    store
}

fn rows(store: &Store) -> Vec<Run> {
    store.rows().into_iter().filter(|row| row.group.as_deref() == Some(GROUP)).collect()
}

fn count(store: &Store, status: Status) -> usize {
    rows(store).iter().filter(|row| row.status == status).count()
}

fn waiting(store: &Store) -> u64 {
    store.body::<Cursor>(Kind::Cursor, JOB).pending.waiting()
}

fn entries_in_the_audit_log(store: &Store, kind: OrderKind) -> usize {
    let actions = store.records(Kind::Action, &format!("{JOB}/")).into_iter().map(|it| decode::<Action>(&it).unwrap());
    actions.filter(|action| action.action == kind.as_str() && action.detail.as_deref() == Some("all")).count()
}

async fn order(store: &Store, kind: OrderKind, runs: &[Chosen]) -> Result<bool, Failure> {
    let client = client(store);
    client.finish_order(&client.give_order(JOB, kind, runs, "all".into()).await?).await
}

/// Does what hosts do with the orders and the messages that are due.
fn take_up(store: &Store) {
    for record in store.records(Kind::Order, "").into_iter().filter(|record| record.due.is_some()) {
        assert_eq!(finish(client(store).finish_order(&record.id.key)), Ok(true));
    }
    while !store.records(Kind::Inbox, &format!("{JOB}/m/")).is_empty() {
        finish(client(store).deliver(JOB)).unwrap();
    }
    assert_eq!(store.records(Kind::Order, ""), []);
}

#[test]
fn an_order_takes_effect_whole_or_not_at_all_wherever_its_giver_dies() {
    const RUNS: usize = 260;
    let (mut outcomes, mut has_survived) = (Vec::new(), false);
    while !has_survived {
        let store = backlog(RUNS);
        let chosen = Vec::from_iter(rows(&store).iter().map(Chosen::of));
        store.dies_after.set(Some(outcomes.len() as u32));
        has_survived = finish(order(&store, OrderKind::Cancel, &chosen)) == Ok(true);
        store.dies_after.set(None);
        take_up(&store);

        let keys = store.records(Kind::Key, "").into_iter().map(|it| decode::<KeyRecord>(&it).unwrap());
        let marked = keys.filter(|key| key.cancelled && chosen.iter().any(|run| run.0 == key.run)).count();
        outcomes.push((entries_in_the_audit_log(&store, OrderKind::Cancel), count(&store, Status::Cancelled), marked));
    }
    assert_eq!(outcomes[0], (0, 0, 0));
    assert!(outcomes.len() > 6 && outcomes[1..].iter().all(|it| *it == (1, RUNS, RUNS)), "{outcomes:?}");
}

#[test]
fn a_long_order_that_breaks_off_before_its_last_page_does_nothing() {
    let store = backlog(1);
    let chosen = vec![Chosen::of(&rows(&store)[0]); 5_000];
    store.dies_after.set(Some(1));
    assert_eq!(finish(order(&store, OrderKind::Cancel, &chosen)), Err(Failure::Died));
    assert!(store.records(Kind::Order, "").len() > 2);
    take_up(&store);
    assert_eq!((count(&store, Status::Waiting), entries_in_the_audit_log(&store, OrderKind::Cancel)), (1, 0));
}

#[test]
fn two_who_work_on_one_order_retry_each_run_once_and_none_that_has_changed() {
    const RUNS: usize = 600;
    let store = backlog(RUNS);
    let all = |store: &Store| Vec::from_iter(rows(store).iter().map(Chosen::of));
    assert_eq!(finish(order(&store, OrderKind::Cancel, &all(&store))), Ok(true));
    let (client, others, mut chosen) = (client(&store), waiting(&store), all(&store));
    // This run has ended once more since it was chosen.
    chosen[300].1 = Some(NOW - Duration::from_secs(1));

    let key = finish(client.give_order(JOB, OrderKind::Retry, &chosen, "all".into())).unwrap();
    let (mut host, mut hosts_answer) = (pin!(client.finish_order(&key)), None);
    let race = || hosts_answer = hosts_answer.take().or_else(|| step(&mut host));
    assert_eq!(drive(client.finish_order(&key), race), Ok(true));
    take_up(&store);

    assert_eq!((count(&store, Status::Waiting), waiting(&store) - others), (RUNS - 1, RUNS as u64 - 1));
    assert_eq!(store.row(&chosen[300].0).unwrap().status, Status::Cancelled);
    assert_eq!(entries_in_the_audit_log(&store, OrderKind::Retry), 1);
}
