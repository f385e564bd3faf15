//! A cursor as JSON: an array of what every cursor has, and then an object of what is rare.
//!
//! A cursor is written twice for each run, and a store's work grows with its bytes. So the array names no field, and its
//! instants are offsets from the cursor's position.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use wasmcron_model::packed::Offset;
use wasmcron_model::{Status, Time};
use wasmcron_schedule::Schedule;

use super::{Cursor, Follows, Generation, Latest, Recent, RowSummary, is_default};

/// The position in microseconds, and then the creation, the clock, the fence, and the serial as an offset from the
/// creation.
#[derive(Serialize, Deserialize)]
struct Readings(i64, Offset, Offset, Offset, Offset);

/// The recent endings, the last success, and the slot, shard and status of the latest run.
#[derive(Serialize, Deserialize)]
struct Endings(Recent, Option<Offset>, Option<(Offset, u32, Status)>);

/// How many rows have ended, and when the oldest and the newest did.
#[derive(Serialize, Deserialize)]
struct Rows(u64, Option<Offset>, Option<Offset>);

/// The fields that [`Cursor`] does not skip, and what the array leaves of the two that it takes apart.
#[derive(Serialize, Deserialize)]
struct Rare<'a> {
    #[serde(flatten, with = "rare")]
    cursor: Cow<'a, Cursor>,
    #[serde(default, skip_serializing_if = "is_default")]
    follows: Follows,
    #[serde(default, skip_serializing_if = "is_default")]
    rows: RowSummary,
}

type Packed<'a> = (Generation, Option<Cow<'a, Schedule>>, Readings, Endings, Rows, Rare<'a>);

impl Serialize for Cursor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let offset = |time: Time| Offset::of(time, self.position);
        let (fence, serial) =
            (Offset::of_fence(self.fence, self.position), Offset::of_fence(self.serial, self.created));
        let latest = self.latest.as_ref().map(|latest| (offset(latest.slot), latest.shard, latest.status));
        let packed: Packed = (
            self.generation,
            self.follows.schedule.as_ref().map(Cow::Borrowed),
            Readings(self.position.micros(), offset(self.created), offset(self.clock), fence, serial),
            Endings(self.recent, self.last_success.map(offset), latest),
            Rows(self.rows.count, self.rows.oldest.map(offset), self.rows.newest.map(offset)),
            Rare {
                cursor: Cow::Borrowed(self),
                follows: Follows { schedule: None, after: self.follows.after.clone(), ..self.follows },
                rows: RowSummary { count: 0, oldest: None, newest: None, ..self.rows },
            },
        );
        packed.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Cursor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Cursor, D::Error> {
        let (generation, schedule, readings, endings, rows, rare) = Packed::deserialize(deserializer)?;
        let Readings(position, created, clock, fence, serial) = readings;
        let (Endings(recent, last_success, latest), Rows(count, oldest, newest)) = (endings, rows);
        let position = Time::from_micros(position);
        let time = |offset: Offset| offset.time(position);
        Ok(Cursor {
            serial: serial.fence(time(created)),
            generation,
            follows: Follows { schedule: schedule.map(Cow::into_owned), ..rare.follows },
            created: time(created),
            position,
            clock: time(clock),
            fence: fence.fence(position),
            latest: latest.map(|(slot, shard, status)| Latest { slot: time(slot), shard, status }),
            recent,
            last_success: last_success.map(time),
            rows: RowSummary { count, oldest: oldest.map(time), newest: newest.map(time), ..rare.rows },
            ..rare.cursor.into_owned()
        })
    }
}

/// `Cursor::serialize` and `Cursor::deserialize` are what the derive makes of `remote = "Self"`.
mod rare {
    use super::{Cow, Cursor, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(cursor: &Cursor, serializer: S) -> Result<S::Ok, S::Error> {
        Cursor::serialize(cursor, serializer)
    }

    pub fn deserialize<'de, 'a, D: Deserializer<'de>>(deserializer: D) -> Result<Cow<'a, Cursor>, D::Error> {
        Cursor::deserialize(deserializer).map(Cow::Owned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stored::encode;

    #[test]
    fn a_cursor_comes_back_whole_however_far_apart_its_readings_are() {
        for (position, other) in [(Time::EPOCH, Time::MAX), (Time::MAX, Time::EPOCH)] {
            let cursor = Cursor {
                serial: u64::MAX,
                generation: Generation(3, 4),
                follows: Follows { place: 2, after: vec!["extract".into()], ..Follows::default() },
                created: other,
                position,
                clock: other,
                fence: u64::MAX - 1,
                latest: Some(Latest { slot: other, shard: 5, status: Status::Failed }),
                recent: Recent(u32::MAX),
                last_success: Some(other),
                rows: RowSummary { count: 7, oldest: Some(other), pruned: Some(other), ..RowSummary::default() },
                dormant: true,
                ..Cursor::default()
            };
            assert_eq!(serde_json::from_slice::<Cursor>(&encode(&cursor)).unwrap(), cursor);
        }
    }
}
