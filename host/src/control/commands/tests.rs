//! Orders over a real store whose commits go wrong, and with no host to interfere.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;
use wasmcron_model::{
    Attachment, Change, HistoryQuery, Item, Kind, Origin, Outcome, Poll, Record, RecordId, Retention, Run, RunId, Scan,
    Snapshot, Status, Time, Version, Write, packed,
};
use wasmcron_protocol::stored::{Ending, JobRecord, Letter, Mail, Message, OpenRun};
use wasmcron_protocol::{Definition, Policy};
use wasmcron_schedule::Schedule;
use wasmcron_store::{Options, Result, Store, StoreError};

use super::{Known, Trigger, When};
use crate::control::{Control, LogEvent};

#[derive(Clone, Copy, Debug)]
enum Fault {
    RequestLost,
    ReplyLost,
    /// It lands just before the commit that follows it.
    LandsLate,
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

    async fn run(&self, id: &RunId) -> Result<Option<Run>> {
        self.store.run(id).await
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
}

fn day(day: u32) -> Time {
    format!("2020-01-{day:02}T00:00:00Z").parse().unwrap()
}

/// A store with one daily job, and these items.
async fn store_with(items: Vec<Item>) -> (Control, Arc<Faulty>) {
    let dir = tempfile::tempdir().unwrap();
    let url = format!("sqlite://{}/store.db", dir.path().display()).parse().unwrap();
    let store = wasmcron_store::open(&Options { url, create: true, ..Options::default() }).await.unwrap();
    let policy =
        Policy { schedule: Schedule::parse("@daily", Default::default()).ok(), retries: 1, ..Policy::default() };
    let definition = Arc::new(Definition { revision: "r".to_owned(), policy });
    let change = Change::Put(JobRecord::new("job", definition, day(20)).record(Version(1)));
    store.commit(&[Write::new(None, change, items)]).await.unwrap();
    let faulty = Arc::new(Faulty { store, next_fault: Mutex::default(), delayed: Mutex::default(), _dir: dir });
    (Control::new(faulty.clone(), "default".to_owned()), faulty)
}

fn trigger(key: Option<&str>) -> Trigger {
    Trigger { when: When::In(Duration::ZERO), input: None, key: key.map(str::to_owned) }
}

#[tokio::test]
async fn an_order_whose_commit_is_in_doubt_is_done_once() {
    for fault in FAULTS {
        let (control, store) = store_with(Vec::new()).await;
        let arm = || *store.next_fault.lock().unwrap() = Some(fault);
        let letters = async || control.job("job").await.unwrap().queue.letters;

        arm();
        let triggered = control.trigger("job", trigger(None)).await.unwrap();
        let Known::Run(run) = triggered.run else { panic!("the run is new") };
        assert_eq!((triggered.duplicate, letters().await), (false, 1), "{fault:?}");

        arm();
        assert_eq!(control.cancel(&run.id.0).await.unwrap().status, Status::Cancelled, "{fault:?}");
        assert_eq!(letters().await, 0, "{fault:?}");

        arm();
        assert_eq!(control.retry(&run.id.0).await.unwrap().status, Status::Waiting, "{fault:?}");
        assert_eq!(letters().await, 1, "{fault:?}");

        arm();
        assert_eq!(control.backfill("job", day(1), day(5)).await.unwrap().slots.queued, 5, "{fault:?}");
        assert_eq!(letters().await, 2, "{fault:?}");

        arm();
        assert!(control.set_paused("job", true).await.unwrap().changed, "{fault:?}");
        assert_eq!(control.job("job").await.unwrap().serial, 5, "five orders, five writes: {fault:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_triggers_all_land_and_one_key_is_one_run() {
    let (control, _) = store_with(Vec::new()).await;
    let race = |key| {
        let control = control.clone();
        tokio::spawn(async move { control.trigger("job", trigger(key)).await.unwrap().duplicate })
    };
    let duplicates = futures_util::future::try_join_all([None, Some("key")].repeat(8).into_iter().map(race)).await;
    assert_eq!(duplicates.unwrap().into_iter().filter(|duplicate| *duplicate).count(), 7);
    assert_eq!(control.runs(None, None, 100).await.unwrap().len(), 9);
}

#[tokio::test]
async fn a_key_outlives_its_history_row() {
    let (control, store) = store_with(Vec::new()).await;
    let Known::Run(run) = control.trigger("job", trigger(Some("key"))).await.unwrap().run else { panic!("it is new") };
    control.cancel_keyed("job", "key").await.unwrap();
    store.prune(&[Retention { job: "job".into(), keep: 0, before: Time::MAX }]).await.unwrap();

    let again = control.trigger("job", trigger(Some("key"))).await.unwrap();
    assert_eq!(serde_json::to_value(again).unwrap(), json!({"id": run.id, "job": "job", "duplicate": true}));
}

#[tokio::test]
async fn a_backfill_sees_a_row_that_begins_before_its_range() {
    let (control, _) = store_with(Vec::new()).await;
    control.backfill("job", day(1), day(10)).await.unwrap();
    for _ in 0..40 {
        control.trigger("job", Trigger { when: When::At(day(3)), ..trigger(None) }).await.unwrap();
    }
    let slots = control.backfill("job", day(8), day(12)).await.unwrap().slots;
    assert_eq!((slots.already_ran, slots.queued), (3, 2));
}

/// A run in its first attempt, and that run as records hold it.
fn at_work(origin: Origin) -> (Run, Box<OpenRun>) {
    let started = day(21);
    let attempt = json!({
        "number": 1, "host": "a", "revision": "r", "fence": 1, "started": started, "outcome": "running", "fuel": 0, "memory": 0,
    });
    let row = Run {
        id: RunId("a".repeat(20).into()),
        job: "job".into(),
        slot: started,
        last_slot: started,
        count: 1,
        shard: 0,
        origin,
        status: Status::Running,
        reason: None,
        due: None,
        ended: None,
        result: None,
        attempts: vec![serde_json::from_value(attempt).unwrap()],
    };
    let packed = packed::serialize(&row, serde_json::value::Serializer).unwrap();
    (row, serde_json::from_value(json!({"row": packed, "holder": "a#0#1000", "shards": 1})).unwrap())
}

#[tokio::test]
async fn a_run_whose_row_is_yet_to_come_is_listed_followed_explained_and_cancelled() {
    let (control, store) = store_with(Vec::new()).await;
    let (row, run) = at_work(Origin::Schedule);
    let mut job = control.job("job").await.unwrap();
    (job.run, job.brief, job.cursor, job.fence) = (Some(run), true, row.slot, 1);
    let change = Change::Put(job.record(Version(2)));
    store.commit(&[Write::new(Some(Version(1)), change, Vec::new())]).await.unwrap();

    for job in [None, Some("job")] {
        assert_eq!(control.runs(job, None, 10).await.unwrap(), std::slice::from_ref(&row));
        assert_eq!(control.runs(job, Some(Status::Failed), 10).await.unwrap(), []);
        assert_eq!(control.lately(job, day(22), day(23)).await.unwrap(), std::slice::from_ref(&row));
    }
    for subject in ["job", &row.id.0] {
        let mut log = control.logs(subject).await.unwrap();
        assert!(matches!(&log.read().await.unwrap()[..], [LogEvent::Start { run, .. }] if *run == row.id));
        assert!(!log.is_finished());
    }
    assert_eq!(control.run(&row.id.0).await.unwrap(), row);
    assert_eq!(control.why("job", Some(row.slot)).await.unwrap().run.as_ref(), Some(&row));
    control.cancel(&row.id.0).await.unwrap();
    assert_eq!(control.job("job").await.unwrap().run.unwrap().mark, Some(Outcome::Cancelled));
}

#[tokio::test]
async fn a_run_on_its_way_back_to_its_job_is_cancelled_with_no_host() {
    let ((row, run), started) = (at_work(Origin::Trigger), day(21));
    let message = Message::Returned { run, ending: Ending::new(Outcome::Failed, None), at: started };
    let letter = Letter::Mail(Mail { to: "job".to_owned(), tag: "!".to_owned(), message });
    let id = RecordId::new(Kind::Inbox, "job/0/0000000000000000/!");
    let letter = Record::plain(id, Version(2), serde_json::to_vec(&letter).unwrap());
    let (control, store) = store_with(vec![Item::Record(Change::Put(letter)), Item::History(row.clone())]).await;

    let cancelled = control.cancel(&row.id.0).await.unwrap();
    assert_eq!((cancelled.status, cancelled.attempts[0].outcome), (Status::Cancelled, Outcome::Failed));
    assert_eq!(store.count(Kind::Inbox, "").await, Ok(0));
}
