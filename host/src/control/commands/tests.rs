//! Commands over a real store whose commits go wrong, and with no host to interfere.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;
use wasmcron_model::{
    Attachment, Change, HistoryQuery, Item, Kind, Origin, Outcome, Poll, Record, RecordId, Retention, Run, RunId, Scan,
    Snapshot, Status, Time, Version, Write,
};
use wasmcron_protocol::client::{Brake, Caller, NewRun, When};
use wasmcron_protocol::stored::{Cursor, Ending, Envelope, Generation, JobRecord, Message, OpenRun, StoredJob};
use wasmcron_protocol::{Definition, Identity, Missed, Policy, Refusal};
use wasmcron_schedule::{Dialect, Schedule};
use wasmcron_store::{Options, Result, Store, StoreError};

use super::Known;
use crate::control::{Control, Error, WouldStart};

#[derive(Clone, Copy, Debug)]
enum Fault {
    RequestLost,
    ReplyLost,
    /// It lands just before the commit that follows it.
    LandsLate,
    /// No reply comes, and the store refuses the commit that follows.
    ReplyLostForGood,
    Refused,
}

const FAULTS: [Fault; 3] = [Fault::RequestLost, Fault::ReplyLost, Fault::LandsLate];

struct Faulty {
    store: Arc<dyn Store>,
    next_fault: Mutex<Option<Fault>>,
    delayed: Mutex<Vec<Write>>,
    _dir: tempfile::TempDir,
}

#[async_trait]
impl Store for Faulty {
    async fn commit(&self, writes: &[Write]) -> Result<Vec<bool>> {
        let delayed = std::mem::take(&mut *self.delayed.lock().unwrap());
        self.store.commit(&delayed).await?;
        let fault = self.next_fault.lock().unwrap().take();
        match fault {
            None => return self.store.commit(writes).await,
            Some(Fault::RequestLost) => {}
            Some(Fault::ReplyLost) => drop(self.store.commit(writes).await?),
            Some(Fault::ReplyLostForGood) => *self.next_fault.lock().unwrap() = Some(Fault::Refused),
            Some(Fault::Refused) => return Err(StoreError::Refused("wrong password".to_owned())),
            Some(Fault::LandsLate) => *self.delayed.lock().unwrap() = writes.to_vec(),
        }
        Err(StoreError::Unavailable("no answer".to_owned()))
    }

    async fn poll(&self, poll: Poll) -> Result<Snapshot> {
        self.store.poll(poll).await
    }

    async fn get(&self, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        self.store.get(ids).await
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Record>> {
        self.store.scan(scan).await
    }

    async fn count(&self, kind: Kind, prefix: &str) -> Result<u64> {
        self.store.count(kind, prefix).await
    }

    async fn runs(&self, ids: &[RunId]) -> Result<Vec<Option<Run>>> {
        self.store.runs(ids).await
    }

    async fn history(&self, query: &HistoryQuery) -> Result<Vec<Run>> {
        self.store.history(query).await
    }

    async fn attachments(&self, run: &RunId, prefix: &str, after: Option<&str>) -> Result<Vec<Attachment>> {
        self.store.attachments(run, prefix, after).await
    }

    async fn prune(&self, retentions: &[Retention]) -> Result<()> {
        self.store.prune(retentions).await
    }

    async fn format(&self) -> Result<i64> {
        self.store.format().await
    }

    async fn leases_before_upgrade(&self) -> Result<Vec<Record>> {
        self.store.leases_before_upgrade().await
    }

    async fn upgrade(&self) -> Result<()> {
        self.store.upgrade().await
    }
}

fn day(day: u32) -> Time {
    format!("2020-01-{day:02}T00:00:00Z").parse().unwrap()
}

fn daily() -> Policy {
    Policy { schedule: Schedule::parse("@daily", Default::default()).ok(), retries: 1, ..Policy::default() }
}

/// A store with one job, which was first seen on the 20th, and these items.
async fn store_with(policy: Policy, mut items: Vec<Item>) -> (Control, Arc<Faulty>) {
    let dir = tempfile::tempdir().unwrap();
    let url = format!("sqlite://{}/store.db", dir.path().display()).parse().unwrap();
    let store = wasmcron_store::open(&Options { url, create: true, ..Options::default() }).await.unwrap();
    let definition = Arc::new(Definition { revision: "r".to_owned(), policy });
    let job = JobRecord::new(Identity::new("default", "job", 0), Generation::default(), definition);
    items.push(Item::Record(Change::Put(Cursor::new(&job, day(20)).record(&job, Version(1), day(20)))));
    let change = Change::Put(StoredJob::Job(job.into()).record("job", Version(1)));
    store.commit(&[Write::new(None, change, items)]).await.unwrap();
    let faulty = Arc::new(Faulty { store, next_fault: Mutex::default(), delayed: Mutex::default(), _dir: dir });
    (Control::new(faulty.clone(), "default".to_owned()), faulty)
}

fn trigger(key: Option<&str>) -> NewRun {
    NewRun { key: key.map(str::to_owned), ..NewRun::new(Caller::Operator("test".into())) }
}

#[tokio::test]
async fn a_command_whose_commit_is_in_doubt_is_done_once() {
    for fault in FAULTS {
        let (control, store) = store_with(daily(), Vec::new()).await;
        let arm = || *store.next_fault.lock().unwrap() = Some(fault);
        let waiting = async || control.job_view("job").await.unwrap().waiting;

        arm();
        let triggered = control.trigger("job", trigger(None)).await.unwrap();
        let run = triggered.run.row().unwrap().clone();
        assert_eq!((triggered.duplicate, waiting().await), (false, 1), "{fault:?}");

        arm();
        assert_eq!(control.cancel(&run.id.0).await.unwrap().status, Status::Cancelled, "{fault:?}");
        assert_eq!(waiting().await, 0, "{fault:?}");

        arm();
        assert_eq!(control.retry(&run.id.0).await.unwrap().status, Status::Waiting, "{fault:?}");
        assert_eq!(waiting().await, 1, "{fault:?}");

        arm();
        assert_eq!(control.backfill("job", day(1), day(5)).await.unwrap().slots.queued, 5, "{fault:?}");
        assert_eq!(waiting().await, 2, "{fault:?}");

        arm();
        assert!(control.set_brake("job", Brake::Pause).await.unwrap().changed, "{fault:?}");
        let actions = control.actions(None, None, 10).await.unwrap();
        let actions = Vec::from_iter(actions.iter().map(|action| action.action.as_str()));
        assert_eq!(actions, ["pause", "backfill", "retry", "cancel", "trigger"], "{fault:?}");
    }
}

#[tokio::test]
async fn an_error_tells_whether_the_command_may_have_been_carried_out() {
    let (control, store) = store_with(daily(), Vec::new()).await;
    *store.next_fault.lock().unwrap() = Some(Fault::Refused);
    assert!(matches!(control.trigger("job", trigger(None)).await, Err(Error::Store(_))));
    *store.next_fault.lock().unwrap() = Some(Fault::ReplyLostForGood);
    assert!(matches!(control.trigger("job", trigger(None)).await, Err(Error::Unconfirmed(_))));
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_triggers_all_land_and_one_key_is_one_run() {
    let (control, _) = store_with(daily(), Vec::new()).await;
    let race = |key| {
        let control = control.clone();
        tokio::spawn(async move { control.trigger("job", trigger(key)).await.unwrap().duplicate })
    };
    let duplicates = futures_util::future::try_join_all([None, Some("key")].repeat(8).into_iter().map(race)).await;
    assert_eq!(duplicates.unwrap().into_iter().filter(|duplicate| *duplicate).count(), 7);
    assert_eq!(control.find_runs(None, &Default::default(), None, 100).await.unwrap().runs.len(), 9);
}

#[tokio::test]
async fn a_key_outlives_its_history_row() {
    let (control, store) = store_with(daily(), Vec::new()).await;
    let Known::Run(kept) = control.trigger("job", trigger(Some("key"))).await.unwrap().run else { panic!("it is new") };
    let (run, id) = (kept.run, RecordId::new(Kind::Receipt, "end"));
    let ended = Item::History(Run { status: Status::Skipped, ended: Some(run.slot), ..run.clone() });
    store.commit(&[Write::new(None, Change::Delete(id), vec![ended])]).await.unwrap();
    control.trigger("job", trigger(Some("cancelled"))).await.unwrap();
    control.cancel_keyed("job", "cancelled").await.unwrap();
    store
        .prune(&[Retention { job: "job".into(), keep: 0, keep_failed: 0, before: Time::MAX, log_bytes: None }])
        .await
        .unwrap();

    let again = control.trigger("job", trigger(Some("key"))).await.unwrap();
    assert_eq!(serde_json::to_value(again).unwrap(), json!({"id": run.id, "job": "job", "duplicate": true}));
    let again = control.trigger("job", trigger(Some("cancelled"))).await;
    assert!(matches!(again, Err(Error::Refused(Refusal::KeyCancelled { .. }))), "{again:?}");
}

#[tokio::test]
async fn a_replace_whose_commit_is_in_doubt_is_done_once() {
    for fault in FAULTS {
        let (control, store) = store_with(daily(), Vec::new()).await;
        let mut answers = Vec::new();
        for _ in 0..2 {
            *store.next_fault.lock().unwrap() = Some(fault);
            let triggered = control.trigger("job", NewRun { replace: true, ..trigger(Some("key")) }).await.unwrap();
            answers.push((triggered.duplicate, triggered.replaced));
        }
        assert_eq!(answers, [(false, false), (false, true)], "{fault:?}");
        assert_eq!(control.job_view("job").await.unwrap().waiting, 1, "{fault:?}");
        assert_eq!(control.actions(None, None, 10).await.unwrap().len(), 2, "{fault:?}");
    }
}

#[tokio::test]
async fn a_backfill_sees_a_row_that_begins_before_its_range() {
    let (control, _) = store_with(daily(), Vec::new()).await;
    control.backfill("job", day(1), day(10)).await.unwrap();
    for _ in 0..40 {
        control.trigger("job", NewRun { when: When::At(day(3)), ..trigger(None) }).await.unwrap();
    }
    let slots = control.backfill("job", day(8), day(12)).await.unwrap().slots;
    assert_eq!((slots.already_ran, slots.queued), (3, 2));
}

/// A run in its first attempt, on a host that is gone.
fn at_work() -> Run {
    let started = day(21);
    let attempt = json!({
        "number": 1, "host": "a", "revision": "r", "fence": 1, "started": started, "outcome": "running", "fuel": 0, "memory": 0,
    });
    Run {
        id: RunId("a".repeat(20).into()),
        job: "job".into(),
        slot: started,
        last_slot: started,
        count: 1,
        shard: 0,
        origin: Origin::Trigger,
        status: Status::Running,
        reason: None,
        due: None,
        ended: None,
        result: None,
        attempts: vec![serde_json::from_value(attempt).unwrap()],
        key: None,
        group: None,
    }
}

#[tokio::test]
async fn a_run_on_its_way_back_to_its_job_is_cancelled_with_no_host() {
    let row = at_work();
    let run = Box::new(OpenRun { holder: Some("a#0#1000".into()), shards: 1, ..OpenRun::new(row.clone()) });
    let message = Message::Returned { run, ending: Ending::new(Outcome::Failed, None), at: row.slot };
    let envelope = Envelope { to: "job".to_owned(), tag: format!("!{}", row.id), message };
    let (control, store) = store_with(daily(), vec![envelope.item(), Item::History(row.clone())]).await;
    let (job, mut cursor) = control.job("job").await.unwrap();
    cursor.detached = 1;
    let change = Change::Put(cursor.record(&job, Version(2), cursor.clock));
    store.commit(&[Write::new(Some(Version(1)), change, Vec::new())]).await.unwrap();

    let cancelled = control.cancel(&row.id.0).await.unwrap();
    assert_eq!((cancelled.status, cancelled.attempts[0].outcome), (Status::Cancelled, Outcome::Failed));
    assert_eq!(store.count(Kind::Inbox, &Envelope::prefix("job")).await, Ok(0));
}

#[tokio::test]
async fn what_a_resume_would_start_is_counted_by_kind() {
    let quartz = wasmcron_schedule::Options { dialect: Dialect::Quartz, ..Default::default() };
    let schedule = Some(Schedule::parse("0 0 0 21-23 1 ? 2020", quartz).unwrap());
    let century = Duration::from_secs(36_500 * 86_400);
    for (policy, missed) in [(Missed::All, 3), (Missed::Latest, 1), (Missed::Skip, 0)] {
        let policy = Policy { schedule: schedule.clone(), missed: policy, catch_up: century, ..daily() };
        let (control, _) = store_with(policy, vec![Item::History(at_work())]).await;
        control.pause_all().await.unwrap();
        for delay in [Duration::ZERO, Duration::ZERO, century] {
            control.trigger("job", NewRun { when: When::In(delay), ..trigger(None) }).await.unwrap();
        }
        let expected = WouldStart { job: "job".to_owned(), waiting: 2, interrupted: 1, missed };
        assert_eq!(control.would_start().await.unwrap(), [expected]);
        control.set_brake("job", Brake::Hold).await.unwrap();
        assert_eq!(control.would_start().await.unwrap(), []);
    }
}
