//! Writes an instant as microseconds since the epoch. A cursor is written twice for each run, and a number takes half
//! the room of a date, and less time.

use serde::{Deserialize, Deserializer, Serializer};
use wasmcron_model::Time;

pub fn serialize<S: Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_i64(time.micros())
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
    i64::deserialize(deserializer).map(Time::from_micros)
}

pub mod optional {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use wasmcron_model::Time;

    pub fn serialize<S: Serializer>(time: &Option<Time>, serializer: S) -> Result<S::Ok, S::Error> {
        time.map(Time::micros).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Time>, D::Error> {
        Ok(Option::deserialize(deserializer)?.map(Time::from_micros))
    }
}
