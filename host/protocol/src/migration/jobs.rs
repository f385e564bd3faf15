//! Format 1 kept a job in one record of two lines: an array of what each run changed, and an object of all else.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::Error as _;
use wasmcron_model::packed::Offset;
use wasmcron_model::{Change, Item, Origin, Record, RunId, Status, Time, Version};
use wasmcron_schedule::Slots;

use crate::stored::{
    Alarms, Cursor, Flow, Follows, Generation, Health, JobRecord, Latest, OpenRun, QueueSummary, Recent,
    RevisionRecord, RowSummary, Skipping, Started, StoredJob, Unreadable,
};
use crate::{Definition, HostId, Identity};

/// The first line. Its offsets are from `position`.
#[derive(Deserialize)]
struct Pulse {
    serial: u64,
    position: i64,
    created: Offset,
    fence: Offset,
    latest: Option<(Offset, u32, Status)>,
    _is_brief: bool,
    recent: Recent,
    last_success: Option<Offset>,
    /// The count, the oldest, the newest, and when they were pruned.
    rows: (u64, Option<Offset>, Option<Offset>, Option<Offset>),
    #[serde(default)]
    run: Option<Inline>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Inline {
    /// The first attempt at the slot `position`, which the record's holder began when the fence last moved.
    Usual(RunId),
    Other(Box<OpenRun>),
}

/// The second line.
#[derive(Deserialize)]
struct Rest {
    definition: Arc<Definition>,
    /// The newest comes first.
    #[serde(default)]
    superseded: Vec<String>,
    paused: Option<Time>,
    unhosted: Option<Time>,
    #[serde(default)]
    parked: bool,
    #[serde(default)]
    detached: u32,
    #[serde(default)]
    admitted: OldQueue,
    #[serde(default)]
    queue: OldQueue,
    #[serde(default)]
    flow: Flow,
    #[serde(default)]
    dependents: Vec<String>,
    #[serde(default)]
    follows_from: Time,
    skipping: Option<Skipping>,
    backfilled: Option<(Time, Time)>,
    #[serde(default)]
    alarms: Told,
    #[serde(default)]
    started: Vec<Started>,
}

/// What the job's alerts had said.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Told {
    /// The shards that had failed. A job without an address to alert listed none.
    failing: BTreeSet<u32>,
    no_host: bool,
    missed: Option<Time>,
    slow: Option<Time>,
    spent: Time,
}

#[derive(Default, Deserialize)]
struct OldQueue {
    letters: i64,
    slots: u64,
    head: Option<Time>,
}

/// A job of format 1, in the terms of format 2.
pub(super) struct Job {
    pub record: JobRecord,
    cursor: Cursor,
    superseded: Vec<String>,
}

/// A body of format 2 is an object.
pub(super) fn is_old(record: &Record) -> bool {
    !record.body.starts_with(b"{")
}

impl Job {
    pub fn read(namespace: &str, record: &Record) -> Result<Job, Unreadable> {
        Job::parse(namespace, record).map_err(|cause| Unreadable { id: record.id.clone(), cause: cause.to_string() })
    }

    fn parse(namespace: &str, stored: &Record) -> serde_json::Result<Job> {
        let mut lines = serde_json::Deserializer::from_slice(&stored.body);
        let (pulse, rest) = (Pulse::deserialize(&mut lines)?, Rest::deserialize(&mut lines)?);
        lines.end()?;

        // The first incarnation has the run ids and the keys of format 1.
        let (identity, generation) =
            (Identity::new(namespace, &stored.id.key, 0), Generation(1, stored.version.0 as u32));
        let mut record = JobRecord::new(identity, generation, rest.definition);
        record.place = rest.superseded.len() as u64;
        rest.paused.into_iter().for_each(|since| record.pauses.pause(since));

        let position = Time::from_micros(pulse.position);
        let (time, fence) = (|offset: Offset| offset.time(position), pulse.fence.fence(position));
        let run = match (pulse.run, &stored.holder) {
            (None, _) => None,
            (Some(Inline::Other(run)), _) => Some(run),
            (Some(Inline::Usual(id)), Some(holder)) => Some(Box::new(usual_run(&record, id, position, fence, holder))),
            (Some(Inline::Usual(_)), None) => return Err(serde_json::Error::custom("its run has no holder")),
        };
        let summary = |OldQueue { letters, slots, head }| QueueSummary { entries: letters, slots, head };
        let (count, oldest, newest, pruned) = pulse.rows;
        let (oldest, newest, pruned) = (oldest.map(time), newest.map(time), pruned.map(time));
        let Told { failing: mut failed, no_host, missed, slow, spent } = rest.alarms;
        let alarms = Alarms { failing: !failed.is_empty(), no_host, missed, slow, spent, ..Alarms::default() };
        let failure = pulse.latest.filter(|(.., status)| *status == Status::Failed);
        failed.extend(failure.map(|(_, shard, _)| shard));
        let failing_at = failure.map_or(Time::EPOCH, |(slot, ..)| time(slot));
        let cursor = Cursor {
            serial: pulse.serial,
            generation,
            follows: Follows::of(&record),
            created: time(pulse.created),
            position,
            clock: position,
            fence,
            unhosted: rest.unhosted,
            dormant: rest.parked,
            run,
            detached: rest.detached,
            admitted: summary(rest.admitted),
            pending: summary(rest.queue),
            flow: rest.flow.into(),
            dependents: rest.dependents,
            follows_from: rest.follows_from,
            skipping: rest.skipping.map(Box::new),
            before_creation: rest.backfilled,
            latest: pulse.latest.map(|(slot, shard, status)| Latest { slot: time(slot), shard, status }),
            recent: pulse.recent,
            last_success: pulse.last_success.map(time),
            rows: RowSummary { count, oldest, newest, pruned, ..RowSummary::default() },
            health: Health { failed, failing_at, ..Health::default() }.into(),
            alarms: alarms.into(),
            started: rest.started.into(),
            ..Cursor::default()
        };
        Ok(Job { record, cursor, superseded: rest.superseded })
    }

    pub fn items(&self, version: Version) -> Vec<Item> {
        let job = StoredJob::Job(Arc::new(self.record.clone())).record(&self.record.name, version);
        let records = [job, self.cursor.record(&self.record, version, self.cursor.clock)];
        let mut items = Vec::from(records.map(|record| Item::Record(Change::Put(record))));
        let revisions = self.superseded.iter().rev().chain([&self.record.definition.revision]);
        items.extend((0..).zip(revisions).map(|(place, it)| RevisionRecord { place }.item(&self.record.name, it)));
        // Format 1 wrote the row of a quick job's run only a moment after its claim.
        items.extend(self.cursor.run.iter().map(|run| Item::History(run.row.clone())));
        items
    }
}

fn usual_run(job: &JobRecord, id: RunId, slot: Time, fence: u64, holder: &str) -> OpenRun {
    let row = job.waiting_row(id, Slots { first: slot, last: slot, count: 1 }, Origin::Schedule, slot);
    let mut run = OpenRun { shards: 1, ..OpenRun::new(row) };
    run.begin(&HostId::from(holder), &job.definition.revision, 0, Time::from_micros(fence.cast_signed()));
    run
}
