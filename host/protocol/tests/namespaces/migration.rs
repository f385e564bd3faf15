//! From format 1 to format 2.

use std::pin::pin;
use std::time::Duration;

use serde_json::json;
use wasmcron_model::{Kind, Outcome, Record, RecordId, RunId, Status, Time, Version};
use wasmcron_protocol::client::{Caller, Client, NewRun};
use wasmcron_protocol::migration::{Migration, Report};
use wasmcron_protocol::stored::{
    Alert, Cursor, Envelope, Join, JoinState, KeyRecord, LeaseRecord, LeaseState, Message, Queue, Releases,
    RevisionRecord, RunRecord, UpstreamOutcome, Waiting, decode,
};

use crate::format_1::{self, HOUR, OLD_HOST, WEEK, ago, follower, identity, keyed, lease, shard};
use crate::store::{Failure, NOW, Store, drive, finish, step};

async fn migrate(store: &Store) -> Result<(), Failure> {
    Migration::new(store.clone(), "default").run().await
}

pub fn migrated() -> Store {
    let store = format_1::namespace();
    finish(migrate(&store)).unwrap();
    assert_eq!(*store.reports.borrow(), [Report::WaitingFor(vec!["old".into()]), Report::Migrating]);
    assert!(store.is_ready());
    store
}

pub fn client(store: &Store) -> Client<Store> {
    Client::new(store.clone(), "default", "test")
}

/// The entries of one queue.
pub fn entries(store: &Store, job: &str, queue: Queue) -> Vec<Waiting> {
    let records = store.records(Kind::Inbox, &queue.prefix(job)).into_iter().filter(|it| !Queue::is_marker(&it.id));
    let read = |record: Record| {
        let entry: Waiting = decode(&record).unwrap();
        assert_eq!((entry.id(), Some(entry.row().clone())), (record.id, store.row(&entry.row().id)));
        entry
    };
    records.map(read).collect()
}

fn messages(store: &Store, job: &str) -> Vec<Message> {
    let read = |record: Record| {
        let envelope: Envelope = decode(&record).unwrap();
        assert!(envelope.id() == record.id && record.due.is_some());
        envelope.message
    };
    store.records(Kind::Inbox, &Envelope::prefix(job)).into_iter().map(read).collect()
}

#[test]
fn a_job_becomes_a_record_a_cursor_and_revisions() {
    let store = migrated();
    let (job, cursor) = finish(client(&store).live_job("tick")).unwrap();
    assert_eq!((&job.identity, job.generation, job.place), (&identity("tick"), cursor.generation, 2));
    let places = ["r1", "r2", "r3"].map(|it| store.body::<RevisionRecord>(Kind::Revision, &format!("tick/{it}")).place);
    assert_eq!(places, [0, 1, 2]);

    assert_eq!((cursor.serial, cursor.position, cursor.created, cursor.next_slot()), (9, ago(10), ago(610), Some(NOW)));
    assert_eq!((cursor.last_success, cursor.latest.as_ref().unwrap().slot), (Some(ago(19)), ago(20)));
    assert_eq!((cursor.rows.count, cursor.rows.oldest, cursor.rows.newest), (2, Some(ago(29)), Some(ago(19))));
    assert_eq!(Vec::from_iter(cursor.recent()), [Status::Succeeded; 2]);
    assert_eq!(
        (&cursor.dependents[..], cursor.pending.entries, cursor.pending.head),
        (&["report".to_owned()][..], 1, Some(ago(20)))
    );
    let stored = &store.body::<serde_json::Value>(Kind::Cursor, "tick")[5];
    assert_eq!((&stored["health"]["failed"], &stored["alarms"]["failing"]), (&json!([0]), &json!(true)));
    assert_eq!(stored["flow"], json!({"rate_free": ago(3)}));
    assert_eq!(stored["before_creation"], json!([ago(900), ago(880)]));

    let (paused, _) = finish(client(&store).live_job("shards")).unwrap();
    assert_eq!((paused.pauses.since(), paused.held), (Some(ago(30)), false));
    let parked: Cursor = store.body(Kind::Cursor, "mail");
    assert_eq!((parked.unhosted, parked.dormant), (Some(ago(90)), true));
    assert_eq!(store.body::<Cursor>(Kind::Cursor, "monitor").started.len(), 1);
}

#[test]
fn a_run_that_only_its_job_knew_of_gets_a_row_and_keeps_its_holder() {
    let store = migrated();
    let run = store.body::<Cursor>(Kind::Cursor, "tick").run.unwrap();
    assert_eq!(store.row(&identity("tick").slot_run_id(ago(10), 0)).as_ref(), Some(&run.row));
    let attempt = &run.row.attempts[0];
    assert_eq!(
        (run.row.status, &*attempt.host, attempt.started),
        (Status::Running, "old", ago(10) + Duration::from_millis(2))
    );
    assert_eq!(store.record(Kind::Cursor, "tick").unwrap().holder.as_deref(), Some(OLD_HOST));
    assert_eq!(store.record(Kind::Job, "tick").unwrap().holder, None);
}

#[test]
fn run_records_entries_and_messages_carry_over() {
    let store = migrated();
    let own = |number| store.records(Kind::Run, &format!("shards/{}/", shard(number))).remove(0);
    let (marked, invited) = (own(0), own(1));
    assert_eq!((decode::<RunRecord>(&marked).unwrap().run.mark, marked.due), (Some(Outcome::Cancelled), None));
    assert_eq!((invited.due, invited.holder), (Some(ago(59)), Some(format!("{OLD_HOST}?"))));
    assert!(
        matches!(&entries(&store, "shards", Queue::Admitted)[..], [Waiting::Admitted(run)] if run.row.id == shard(3))
    );
    assert!(matches!(&entries(&store, "tick", Queue::Pending)[..], [Waiting::Slots { row, .. }] if row.count == 3));

    assert!(
        matches!(&messages(&store, "shards")[..], [Message::Returned { ending, .. }, Message::Slow(_)] if ending.result_is_altered)
    );
    let upstream = messages(&store, "report").remove(0);
    assert!(matches!(
        upstream,
        Message::Upstream { outcome: UpstreamOutcome::Succeeded { result_is_altered: true, .. }, .. }
    ));
    assert_eq!(messages(&store, "tick"), [Message::Relay { to: vec!["report".into()], message: Box::new(upstream) }]);
    assert_eq!(messages(&store, "absent"), [Message::Subscribe { job: "report".into(), wanted: true }]);

    finish(client(&store).deliver("shards")).unwrap();
    assert_eq!(store.row(&shard(2)).unwrap().status, Status::Succeeded);
    assert_eq!(store.body::<Cursor>(Kind::Cursor, "shards").detached, 2);
}

#[test]
fn handlers_requests_end_as_format_1_would_have_carried_them_out() {
    let store = migrated();
    finish(client(&store).deliver("mail")).unwrap();
    let pending =
        |entry| if let Waiting::Pending(run) = entry { (run.row.id, run.is_delayed) } else { panic!("{entry:?}") };
    let mut waiting = Vec::from_iter(entries(&store, "mail", Queue::Pending).into_iter().map(pending));
    let mut expected = vec![(keyed("new"), false), (keyed("reused"), false), (keyed("delayed"), true)];
    waiting.sort();
    expected.sort();
    assert_eq!(waiting, expected);
    let cursor: Cursor = store.body(Kind::Cursor, "mail");
    assert_eq!((cursor.pending.entries, cursor.pending.head), (3, Some(ago(5))));
    assert_eq!(store.row(&keyed("withdrawn")).unwrap().status, Status::Cancelled);
    for (key, input) in [("new", "input 0"), ("reused", "input 3")] {
        let attachments = store.memory.borrow().attachments(&keyed(key), "", None);
        assert_eq!(
            Vec::from_iter(attachments.iter().map(|it| (&*it.name, &it.body[..]))),
            [("input", input.as_bytes())]
        );
    }
}

#[test]
fn keys_still_stand_for_their_runs() {
    let store = migrated();
    let (job, _) = finish(client(&store).live_job("mail")).unwrap();
    let enqueue = |key: &str, is_trigger| {
        let caller = if is_trigger { Caller::Operator("test".into()) } else { Caller::Handler };
        let new = NewRun { key: Some(key.into()), ..NewRun::new(caller) };
        let enqueued = finish(client(&store).enqueue(&job, new, NOW)).unwrap();
        (enqueued.duplicate, enqueued.id == keyed(key))
    };
    for key in ["delayed", "pruned", "new", "early"] {
        assert_eq!([enqueue(key, true), enqueue(key, false)], [(true, true); 2], "{key}");
    }
    assert_eq!([enqueue("lapsed", true), enqueue("lapsed", false)], [(true, true), (false, false)]);
    let until = |key| store.body::<KeyRecord>(Kind::Key, &keyed(key).0).until;
    assert_eq!([until("delayed"), until("pruned")], [NOW + HOUR + WEEK, NOW + HOUR]);
}

#[test]
fn memos_of_dependents_become_joins() {
    let store = migrated();
    let slot = identity("report").slot_run_id(ago(120), 0);
    let join: Join = store.body(Kind::Join, &slot.0);
    assert_eq!(
        (&join.run, join.state, join.tallies[0].altered, join.tallies[0].results.len()),
        (&slot, JoinState::Skipped, Some(1), 2)
    );
    assert_eq!(
        (store.record(Kind::Join, &slot.0).unwrap().due, store.record(Kind::Key, &slot.0)),
        (Some(NOW + WEEK), None)
    );
    assert_eq!(store.body::<Join>(Kind::Join, &follower().0).state, JoinState::Done);
    assert_eq!(store.record(Kind::Join, &keyed("delayed").0), None);
}

#[test]
fn alerts_actions_state_attachments_and_deployments_stay() {
    let (before, store) = (format_1::namespace(), migrated());
    for kind in [Kind::State, Kind::Alert, Kind::Action, Kind::Chunk] {
        assert_eq!(store.records(kind, ""), before.records(kind, ""));
    }
    assert_eq!(store.body::<Alert>(Kind::Alert, "tick/0/1").tries, 1);
    assert_eq!(store.memory.borrow().attachments(&follower(), "input", None)[0].name, "input-error");
    assert_eq!(store.body::<Releases>(Kind::Deployments, "job/shipped").current().unwrap().revision, "d-1");
    assert_eq!(store.record(Kind::Deployments, "list"), None);
}

#[test]
fn it_goes_on_after_a_crash_after_any_write() {
    let expected = migrated().contents();
    for writes in 0.. {
        let store = format_1::namespace();
        store.dies_after.set(Some(writes));
        if finish(migrate(&store)).is_ok() {
            return assert!(writes > 10, "{writes}");
        }
        finish(migrate(&store)).unwrap();
        assert!(store.contents() == expected, "after {writes} writes");
    }
}

#[test]
fn two_hosts_at_once_come_to_the_same_as_one() {
    let expected = migrated().contents();
    for (head_start, pace) in
        (0..120).step_by(7).flat_map(|head_start| [(head_start, 1), (head_start, 3), (head_start, 40)])
    {
        let store = format_1::namespace();
        let (mut second, mut requests, mut result) = (pin!(migrate(&store)), 0, None);
        let other = || {
            requests += 1;
            for _ in (0..pace).filter(|_| requests > head_start) {
                result = result.take().or_else(|| step(&mut second));
            }
        };
        drive(migrate(&store), other).unwrap();
        assert!(store.is_ready());
        result.unwrap_or_else(|| finish(second)).unwrap();
        assert!(store.contents() == expected, "{head_start}, {pace}");
        assert!(!store.reports.borrow().iter().any(|report| matches!(report, Report::Skipped(_))));
    }
}

#[test]
fn a_lease_that_is_renewed_holds_it_back_for_its_whole_length_and_is_then_revoked() {
    for is_neighbour in [false, true] {
        let (store, last_renewal) = (format_1::namespace(), Duration::from_secs(60));
        let renew = || {
            let uptime = store.uptime.get();
            let renewal = lease(OLD_HOST, "stopping", 100 + uptime.min(last_renewal).as_secs() as i64);
            assert!(store.has_old_layout.get() || uptime >= last_renewal + Duration::from_secs(3));
            match is_neighbour {
                _ if uptime > last_renewal => {}
                true => *store.neighbours.borrow_mut() = vec![renewal],
                false => store.put(renewal),
            }
        };
        drive(migrate(&store), renew).unwrap();
        assert!(store.uptime.get() < last_renewal + Duration::from_secs(4));
        assert_eq!(store.body::<LeaseRecord>(Kind::Lease, OLD_HOST).state, LeaseState::Revoked);
    }
}

#[test]
fn an_older_host_that_joins_just_before_the_upgrade_is_waited_for() {
    let (store, late) = (format_1::namespace(), "late#0000000000000003#9000");
    let join = || {
        if !store.has_old_layout.get() && store.record(Kind::Lease, late).is_none() {
            store.put(lease(late, "live", 1));
        }
        assert!(store.record(Kind::Cursor, "tick").is_none() || store.uptime.get() >= Duration::from_secs(12));
    };
    drive(migrate(&store), join).unwrap();
    assert_eq!(store.body::<LeaseRecord>(Kind::Lease, late).state, LeaseState::Revoked);
}

#[test]
fn a_fresh_namespace_costs_two_reads_and_one_that_is_ready_costs_one() {
    let store = Store::default();
    for reads in [2, 1] {
        finish(migrate(&store)).unwrap();
        assert_eq!((store.reads.take(), store.is_ready(), store.reports.take()), (reads, true, vec![]));
    }
}

#[test]
fn a_damaged_record_is_reported_and_keeps_no_other_from_being_migrated() {
    let store = format_1::namespace();
    let damaged = Record::plain(RecordId::new(Kind::Job, "broken"), Version(1), b"[1,".to_vec());
    store.put(damaged.clone());
    finish(migrate(&store)).unwrap();
    assert!(store.reports.borrow().iter().any(|report| matches!(report, Report::Skipped(it) if it.id == damaged.id)));
    assert_eq!((store.record(Kind::Job, "broken"), store.records(Kind::Cursor, "").len()), (Some(damaged), 5));
}

#[test]
fn writes_stay_small_however_much_waits() {
    let store = format_1::namespace();
    let id = |number: u64| RunId(format!("{number:020x}").into());
    for number in 0..2_000 {
        // Neighbouring instants give old and new keys that lie between each other.
        format_1::queue(&store, &id(number), Time::from_micros(NOW.micros() + (number / 3) as i64));
    }
    for number in 2_000..2_020 {
        let message = json!({"enqueue": {"run": id(number), "at": NOW, "input": "x".repeat(200 << 10)}});
        format_1::send(&store, "mail", &format!("1{number}"), &message);
    }
    finish(migrate(&store)).unwrap();
    assert_eq!(entries(&store, "mail", Queue::Pending).len(), 2_024);
    let (bytes, items) = store.largest_write.get();
    assert!(bytes < 512 << 10 && items <= 520, "{bytes} bytes, {items} items");
}
