//! Export and restore.

use std::collections::BTreeSet;

use serde_json::json;
use wasmcron_model::{Attachment, Item, Kind, Outcome, Record, Run, RunId, Status, Time, Version};
use wasmcron_protocol::Refusal;
use wasmcron_protocol::backup::{Entry, Obstacle, Restore, export};
use wasmcron_protocol::client::{Caller, Client, NewRun, ScheduleChange, When};
use wasmcron_protocol::migration::{Migration, Report};
use wasmcron_protocol::stored::{
    Cursor, Envelope, Group, Message, NamespaceRecord, OpenRun, Queue, Releases, UpstreamOutcome, Waiting,
};
use wasmcron_schedule::Slots;

use crate::format_1::{self, HOUR, ago, identity, keyed, lease, shard};
use crate::migration::{client, entries, migrated};
use crate::store::{Failure, NOW, Store, drive, finish, step};

async fn restore(store: &Store, namespace: &str, entries: &[Entry]) -> Result<(), Failure> {
    let client = Client::new(store.clone(), namespace, "test");
    let mut restore = Restore::begin(&client, &entries.len().to_string()).await?;
    for entry in entries {
        restore.push(entry.clone()).await?;
    }
    restore.finish().await
}

fn exported(store: &Store) -> Vec<Entry> {
    finish(export(store)).unwrap();
    store.exported.take()
}

fn restored(entries: &[Entry]) -> Store {
    let store = Store::default();
    finish(restore(&store, "default", entries)).unwrap();
    assert_is_whole(&store);
    store
}

/// Each open row has one entry, or is a monitor's, and each cursor counts what its queues hold.
#[track_caller]
fn assert_is_whole(store: &Store) {
    let mut held = Vec::new();
    for record in store.records(Kind::Cursor, "") {
        let cursor: Cursor = store.body(Kind::Cursor, &record.id.key);
        for (queue, summary) in [(Queue::Admitted, &cursor.admitted), (Queue::Pending, &cursor.pending)] {
            let entries = entries(store, &record.id.key, queue);
            assert_eq!(summary.entries, entries.len() as i64, "{record:?}");
            assert!(entries.first().is_none_or(|first| summary.head.is_some() && summary.head <= first.row().due));
            held.extend(entries.iter().map(|entry| entry.row().id.clone()));
        }
        assert_eq!((cursor.run, cursor.detached, record.holder), (None, 0, None));
    }
    let open = store.rows().into_iter().filter(|row| row.status.is_open() && row.job != "monitor");
    held.sort();
    assert_eq!(held, Vec::from_iter(BTreeSet::from_iter(open.map(|row| row.id))));
}

fn enqueue(store: &Store, key: &str, at: Time) -> (RunId, bool) {
    let (job, _) = finish(client(store).live_job("mail")).unwrap();
    let new =
        NewRun { when: When::At(at), input: Some(key.into()), key: Some(key.into()), ..NewRun::new(Caller::Handler) };
    let enqueued = finish(client(store).enqueue(&job, new, NOW)).unwrap();
    (enqueued.id, enqueued.duplicate)
}

/// Exports the store once for each of its requests, with `act` just before that request.
fn with_a_change_at_any_point<T>(prepare: fn() -> Store, act: impl Fn(&Store) -> T, check: impl Fn(&Store, T)) {
    for point in 0.. {
        let (store, mut requests, mut done) = (prepare(), 0, None);
        let between = || {
            done = done.take().or_else(|| (requests == point).then(|| act(&store)));
            requests += 1;
        };
        drive(export(&store), between).unwrap();
        let Some(done) = done else { return assert!(point > 20) };
        check(&restored(&store.exported.take()), done);
    }
}

#[test]
fn a_restore_has_all_but_the_hosts_and_is_paused() {
    let source = migrated();
    let store = restored(&exported(&source));
    assert_eq!(store.body::<NamespaceRecord>(Kind::Namespace, "pauses").pauses.since(), Some(NOW));
    let ids = |store: &Store| Vec::from_iter(store.rows().into_iter().map(|row| row.id));
    assert_eq!((ids(&store), store.contents().2), (ids(&source), source.contents().2));
    let of_kind = |store: &Store, kind| Vec::from_iter(store.contents().0.into_iter().filter(|it| it.id.kind == kind));
    for kind in [Kind::State, Kind::Key, Kind::Revision, Kind::Chunk, Kind::Alert] {
        assert_eq!(of_kind(&store, kind), of_kind(&source, kind));
    }
    assert!(of_kind(&source, Kind::Action).iter().all(|action| of_kind(&store, Kind::Action).contains(action)));
    assert_eq!(store.body::<Releases>(Kind::Deployments, "job/shipped"), source.body(Kind::Deployments, "job/shipped"));
    assert_eq!(store.records(Kind::Deployments, "file/").len(), 1);
    assert!([Kind::Lease, Kind::Run, Kind::Receipt].iter().all(|kind| store.records(*kind, "").is_empty()));

    let (job, cursor) = finish(client(&store).live_job("tick")).unwrap();
    assert_eq!((&job.identity, job.former.len(), cursor.generation), (&identity("tick"), 0, job.generation));
    assert!(cursor.position == ago(10) && cursor.serial > NOW.micros().unsigned_abs());
    assert!(finish(client(&store).live_job("shards")).unwrap().0.pauses.is_paused());
}

#[test]
fn attempts_that_were_running_are_lost_and_those_that_had_ended_are_not() {
    let store = restored(&exported(&migrated()));
    let state = |id| store.row(&id).map(|row| (row.status, Vec::from_iter(row.attempts.iter().map(|it| it.outcome))));
    assert_eq!(state(identity("tick").slot_run_id(ago(10), 0)), Some((Status::Waiting, vec![Outcome::LeaseLost])));
    assert_eq!(state(shard(0)), Some((Status::Cancelled, vec![Outcome::LeaseLost])));
    assert_eq!(state(shard(2)), Some((Status::Succeeded, vec![Outcome::Succeeded])));
    assert_eq!([state(shard(1)), state(shard(3))], [Some((Status::Waiting, vec![])), Some((Status::Waiting, vec![]))]);
    assert_eq!(state(keyed("withdrawn")), Some((Status::Cancelled, vec![])));
}

#[test]
fn a_copy_in_another_namespace_has_its_own_run_ids_and_knows_the_keys() {
    let store = Store::default();
    finish(restore(&store, "staging", &exported(&migrated()))).unwrap();
    let client = Client::new(store.clone(), "staging", "test");
    let (job, _) = finish(client.live_job("mail")).unwrap();
    assert_eq!((&*job.identity.namespace, &job.former[..]), ("staging", &[identity("mail")][..]));
    assert_eq!(finish(client.keyed_run(&job, "delayed")), Ok(Some(keyed("delayed"))));
}

#[test]
fn keyed_schedules_come_with_their_job() {
    let source = migrated();
    let set = |key: &str| ScheduleChange::set(key, "@daily", Some("Europe/Athens"), Some(key.to_uppercase()));
    let changes = [set("a"), set("b/c"), set("d"), ScheduleChange::pause("b/c"), ScheduleChange::delete("d")];
    finish(client(&source).change_schedules("mail", &changes.map(Result::unwrap))).unwrap();
    let schedules = |store: &Store| {
        let all = finish(client(store).schedules("mail", "", None, 10)).unwrap();
        Vec::from_iter(all.into_iter().map(|it| (it.key, it.schedule, it.input, it.paused, it.cursor.position)))
    };
    assert_eq!(schedules(&source).len(), 2);
    assert_eq!(schedules(&restored(&exported(&source))), schedules(&source));
}

#[test]
fn a_keyed_schedule_that_a_wrong_clock_wrote_comes_due_so_that_hosts_rewind_it() {
    let source = migrated();
    let set = ["right", "wrong"].map(|key| ScheduleChange::set(key, "@daily", None, None).unwrap());
    finish(client(&source).change_schedules("mail", &set)).unwrap();
    let (record, ahead) = (source.records(Kind::Schedule, "").remove(1), NOW + HOUR * 24 * 365);
    let mut cursor: Cursor = source.body(Kind::Schedule, &record.id.key);
    (cursor.position, cursor.clock) = (ahead, ahead);
    source.put(Record { body: serde_json::to_vec(&cursor).unwrap(), ..record });

    let records = restored(&exported(&source)).records(Kind::Schedule, "");
    assert_eq!(Vec::from_iter(records.iter().map(|record| record.due.unwrap() <= NOW)), [false, true]);
}

#[test]
fn a_key_comes_with_its_run_whenever_that_is_enqueued() {
    for at in [NOW, NOW + HOUR] {
        let check = |store: &Store, (id, _): (RunId, bool)| {
            let has_run = store.row(&id).is_some();
            assert_eq!(has_run, !store.memory.borrow().attachments(&id, "input", None).is_empty());
            assert_eq!(enqueue(store, "late", at).1, has_run);
        };
        with_a_change_at_any_point(migrated, |store| enqueue(store, "late", at), check);
    }
}

#[test]
fn what_a_run_has_enqueued_is_there_if_its_checkpoint_is() {
    let (parent, child) = (identity("tick").slot_run_id(ago(10), 0), "child");
    let act = |store: &Store| {
        let (id, _) = enqueue(store, child, NOW);
        store.apply([Item::Attach(Attachment {
            run: parent.clone(),
            name: "checkpoint".into(),
            body: b"r3\n1".to_vec(),
        })]);
        id
    };
    let check = |store: &Store, id: RunId| {
        assert!(store.memory.borrow().attachments(&parent, "", None).is_empty() || store.row(&id).is_some());
    };
    with_a_change_at_any_point(migrated, act, check);
}

#[test]
fn a_run_that_is_split_into_shards_meanwhile_is_there_whole_or_as_all_its_shards() {
    let split = |store: &Store| {
        let whole =
            entries(store, "mail", Queue::Pending).into_iter().find(|it| it.row().id == keyed("delayed")).unwrap();
        let part = |shard| {
            let row = Run { id: keyed("delayed").with_shard(shard), shard, ..whole.row().clone() };
            Waiting::Admitted(OpenRun { shards: 3, ..OpenRun::new(row) }).items()
        };
        store.apply([Item::Consume(whole.id())].into_iter().chain((0..3).flat_map(part)));
    };
    let check = |store: &Store, ()| {
        let count = |queue| {
            entries(store, "mail", queue).iter().filter(|it| it.row().first_shard() == keyed("delayed")).count()
        };
        assert!(matches!((count(Queue::Pending), count(Queue::Admitted)), (1, 0) | (0, 3)));
    };
    with_a_change_at_any_point(migrated, split, check);
}

#[test]
fn a_dependent_follows_a_slot_once_whenever_its_message_is_delivered() {
    fn succeed(store: &Store, job: &str) {
        let group = identity(job).slot_run_id(ago(300), 0);
        let outcome = UpstreamOutcome::Succeeded { group, shard: 0, shards: 1, result: None, result_is_altered: false };
        let slots = Slots { first: ago(300), last: ago(300), count: 1 };
        let message = Message::Upstream { job: job.into(), slots, trigger: None, outcome };
        store.apply([Envelope { to: "report".into(), tag: job.into(), message }.item()]);
    }
    fn prepare() -> Store {
        let store = migrated();
        succeed(&store, "tick");
        succeed(&store, "shards");
        store
    }
    let check = |store: &Store, ()| {
        let runs = Vec::from_iter(entries(store, "report", Queue::Pending).iter().map(|it| it.row().id.clone()));
        assert_eq!(runs, [identity("report").slot_run_id(ago(300), 0)]);
    };
    with_a_change_at_any_point(prepare, |store| finish(client(store).deliver("report")).unwrap(), check);
}

#[test]
fn a_slot_has_a_row_exactly_if_the_cursor_has_passed_it() {
    let id = identity("tick").slot_run_id(NOW, 0);
    let run_slot = |store: &Store| {
        let (job, mut cursor) = finish(client(store).live_job("tick")).unwrap();
        cursor.position = NOW;
        let ended = json!({"origin": "schedule", "status": "succeeded", "due": null, "ended": NOW});
        store.put(cursor.record(&job, Version(1), NOW));
        store.apply([Item::History(format_1::row("tick", &id, NOW, ended))]);
    };
    let check = |store: &Store, ()| {
        assert_eq!(store.row(&id).is_some(), store.body::<Cursor>(Kind::Cursor, "tick").position == NOW);
    };
    with_a_change_at_any_point(migrated, run_slot, check);
}

#[test]
fn an_export_during_which_a_job_is_deleted_fails() {
    let (store, mut requests) = (migrated(), 0);
    let delete = || {
        requests += 1;
        assert!(requests != 40 || finish(client(&store).delete("mail")).unwrap());
    };
    assert_eq!(drive(export(&store), delete), Err(Failure::Refused(Refusal::Busy("mail".into()))));
    assert_eq!(restored(&exported(&store)).records(Kind::State, ""), []);
}

#[test]
fn a_restore_goes_on_after_a_crash_after_any_write_and_hosts_wait_for_it() {
    let source = migrated();
    (0..200).for_each(|number| drop(enqueue(&source, &number.to_string(), NOW)));
    let (entries, other) = (exported(&source), exported(&migrated()));
    let expected = restored(&entries).rows();
    for writes in 0.. {
        let store = Store::default();
        store.dies_after.set(Some(writes));
        if finish(restore(&store, "default", &entries)).is_ok() {
            return assert!(writes > 8, "{writes}");
        }
        assert!(store.body::<NamespaceRecord>(Kind::Namespace, "pauses").pauses.is_paused());
        if !store.is_ready() {
            let mut host = Migration::new(store.clone(), "default");
            let mut start = std::pin::pin!(host.run());
            assert!((0..10).all(|_| step(&mut start).is_none()));
            assert_eq!(*store.reports.borrow(), [Report::WaitingForRestore]);
            assert_eq!(finish(restore(&store, "default", &other)), Err(Obstacle::OtherExport.into()));
            finish(restore(&store, "default", &entries)).unwrap();
            finish(start).unwrap();
        }
        assert_is_whole(&store);
        assert!(store.rows() == expected, "after {writes} writes");
    }
}

#[test]
fn a_namespace_with_jobs_or_a_live_host_is_left_alone() {
    let (entries, hosted) = (exported(&migrated()), Store::default());
    hosted.put(lease("web#0000000000000001#3000", "live", 1));
    let cases = [
        (migrated(), Obstacle::HasJobs),
        (format_1::namespace(), Obstacle::HasJobs),
        (hosted, Obstacle::LiveHost("web".into())),
    ];
    for (store, obstacle) in cases {
        let before = store.contents();
        assert_eq!(finish(restore(&store, "default", &entries)), Err(obstacle.into()));
        assert!(store.contents() == before);
    }
}

#[test]
fn a_restored_group_has_its_runs_and_its_turn() {
    let store = migrated();
    let (job, _) = finish(client(&store).live_job("mail")).unwrap();
    let run =
        NewRun { key: Some("k".into()), replace: true, group: Some("g".into()), ..NewRun::new(Caller::Application) };
    let answers = finish(client(&store).enqueue_all(&job, vec![run; 2], 9, NOW));
    let row = answers[1].clone().unwrap().row.unwrap();

    let copy = Store::default();
    finish(restore(&copy, "default", &exported(&store))).unwrap();
    let group = Group::of(&row).unwrap();
    let stored: Group = copy.body(Kind::Inbox, &Group::id("mail", &group).key);
    assert_eq!(stored, Group { open: 0, head: Some(NOW), turn: Some(NOW) });
    assert_eq!(copy.body::<Cursor>(Kind::Cursor, "mail").turns, Some(NOW));
    assert_eq!(["mail/2/", "mail/3/"].map(|prefix| copy.records(Kind::Inbox, prefix).len()), [1, 1]);
}
