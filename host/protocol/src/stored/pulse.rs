//! How a job's record is written. Each run rewrites it twice, so the fields that every job has come first, as
//! an array with their instants relative to the cursor. The rest follows as an object, which can take further fields.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use wasmcron_model::packed::Offset;
use wasmcron_model::{Status, Time};

use super::job::{JobRecord, Latest, RowSummary};

/// Serial, cursor, creation, fence, the latest run, `brief`, `recent`, the last success, and the rows.
type Pulse<'a> = (u64, i64, Offset, Offset, Option<(Offset, u32, Status)>, bool, Cow<'a, str>, Option<Offset>, Rows);
/// Count, oldest, newest and when they were pruned.
type Rows = (u64, Option<Offset>, Option<Offset>, Option<Offset>);

#[derive(Serialize)]
struct Written<'a>(Pulse<'a>, #[serde(with = "JobRecord")] &'a JobRecord);

#[derive(Deserialize)]
struct Read(Pulse<'static>, #[serde(with = "JobRecord")] JobRecord);

impl Serialize for JobRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let JobRecord { serial, cursor, created, fence, latest, brief, recent, last_success, rows, .. } = self;
        let offset = |time| Offset::of(time, *cursor);
        let pulse = (
            *serial,
            cursor.micros(),
            offset(*created),
            Offset::of_fence(*fence, *cursor),
            latest.as_ref().map(|latest| (offset(latest.slot), latest.shard, latest.status)),
            *brief,
            recent.into(),
            last_success.map(offset),
            (rows.count, rows.oldest.map(offset), rows.newest.map(offset), rows.pruned.map(offset)),
        );
        Written(pulse, self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for JobRecord {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<JobRecord, D::Error> {
        let Read(pulse, rest) = Read::deserialize(deserializer)?;
        let (serial, cursor, created, fence, latest, brief, recent, last_success, rows) = pulse;
        let ((count, oldest, newest, pruned), cursor) = (rows, Time::from_micros(cursor));
        let time = |offset: Offset| offset.time(cursor);
        Ok(JobRecord {
            serial,
            cursor,
            created: time(created),
            fence: fence.fence(cursor),
            latest: latest.map(|(slot, shard, status)| Latest { slot: time(slot), shard, status }),
            brief,
            recent: recent.into_owned(),
            last_success: last_success.map(time),
            rows: RowSummary { count, oldest: oldest.map(time), newest: newest.map(time), pruned: pruned.map(time) },
            ..rest
        })
    }
}
