//! How a job's record is written: as two lines of JSON. The first, its pulse, is an array of what each run
//! changes, with instants relative to the cursor. The second is an object that an ordinary run leaves alone, and
//! which can take further fields. The name and the holder are the record's own.

use std::borrow::Cow;

use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use wasmcron_model::packed::Offset;
use wasmcron_model::{Origin, Record, RunId, Status, Time};
use wasmcron_schedule::Slots;

use super::job::{JobRecord, Latest, Recent, RowSummary};
use super::{Body, OpenRun, USUAL_BODY_BYTES};
use crate::HostId;

/// Serial, cursor, creation, fence, the latest run, `brief`, `recent`, the last success, the rows, and the open run.
#[derive(Serialize, Deserialize)]
struct Pulse<'a>(
    u64,
    i64,
    Offset,
    Offset,
    Option<(Offset, u32, Status)>,
    bool,
    Recent,
    Option<Offset>,
    Rows,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<Seated<'a>>,
);

/// Count, oldest, newest and when they were pruned.
type Rows = (u64, Option<Offset>, Option<Offset>, Option<Offset>);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Seated<'a> {
    /// All else follows from the record: see [`JobRecord::usual_run`].
    Usual(Cow<'a, RunId>),
    Other(Box<Cow<'a, OpenRun>>),
}

impl Body for JobRecord {
    fn written(&self) -> Vec<u8> {
        let JobRecord { serial, cursor, created, fence, latest, brief, recent, last_success, rows, run, .. } = self;
        let offset = |time| Offset::of(time, *cursor);
        let seated = run.as_deref().map(|run| match &run.holder {
            Some(holder) if *run == self.usual_run(run.row.id.clone(), holder) => {
                Seated::Usual(Cow::Borrowed(&run.row.id))
            }
            _ => Seated::Other(Box::new(Cow::Borrowed(run))),
        });
        let pulse = Pulse(
            *serial,
            cursor.micros(),
            offset(*created),
            Offset::of_fence(*fence, *cursor),
            latest.as_ref().map(|latest| (offset(latest.slot), latest.shard, latest.status)),
            *brief,
            *recent,
            last_success.map(offset),
            (rows.count, rows.oldest.map(offset), rows.newest.map(offset), rows.pruned.map(offset)),
            seated,
        );
        let mut body = Vec::with_capacity(USUAL_BODY_BYTES);
        let written = serde_json::to_writer(&mut body, &pulse).and_then(|()| {
            body.push(b'\n');
            JobRecord::serialize(self, &mut serde_json::Serializer::new(&mut body))
        });
        written.expect("bodies have string keys only, so JSON can express them");
        body
    }

    fn read(record: &Record) -> serde_json::Result<JobRecord> {
        let (pulse, rest) = record.lines();
        let Pulse(serial, cursor, created, fence, latest, brief, recent, last_success, rows, seated) =
            serde_json::from_slice(pulse)?;
        let ((count, oldest, newest, pruned), cursor) = (rows, Time::from_micros(cursor));
        let time = |offset: Offset| offset.time(cursor);
        let mut rest = serde_json::Deserializer::from_slice(rest);
        let mut job = JobRecord {
            name: record.id.key.clone(),
            serial,
            cursor,
            created: time(created),
            fence: fence.fence(cursor),
            latest: latest.map(|(slot, shard, status)| Latest { slot: time(slot), shard, status }),
            brief,
            recent,
            last_success: last_success.map(time),
            rows: RowSummary { count, oldest: oldest.map(time), newest: newest.map(time), pruned: pruned.map(time) },
            ..JobRecord::deserialize(&mut rest)?
        };
        rest.end()?;
        job.run = match (seated, record.holder.as_deref()) {
            (None, _) => None,
            (Some(Seated::Other(run)), _) => Some(Box::new(run.into_owned())),
            (Some(Seated::Usual(id)), Some(holder)) => Some(Box::new(job.usual_run(id.into_owned(), &holder.into()))),
            (Some(Seated::Usual(_)), None) => return Err(serde_json::Error::custom("its run has no holder")),
        };
        Ok(job)
    }
}

impl JobRecord {
    /// The first attempt at the cursor's slot, begun by the latest write that moved the fence.
    fn usual_run(&self, id: RunId, holder: &HostId) -> OpenRun {
        let (slot, started) = (self.cursor, Time::from_micros(self.fence.cast_signed()));
        let row = self.waiting_row(id, Slots { first: slot, last: slot, count: 1 }, Origin::Schedule, slot);
        let mut run = OpenRun { shards: 1, ..OpenRun::new(row) };
        run.begin(holder, &self.definition.revision, 0, started);
        run
    }

    /// Whether the two have the same second line.
    pub(crate) fn differs_in_pulse_only(&self, other: &JobRecord) -> bool {
        // With no `..`, so that a new field has to be put on one side or the other.
        macro_rules! same {
            (but $($pulse:ident),+; $($rest:ident),+) => {{
                let JobRecord { $($pulse: _,)+ $($rest),+ } = self;
                $(*$rest == other.$rest)&&+
            }};
        }
        same!(but name, serial, cursor, created, fence, latest, brief, recent, last_success, rows, run;
            definition, superseded, paused, unhosted, parked, detached, admitted, queue, flow, dependents, follows_from,
            skipping, backfilled, alarms, started)
    }
}
