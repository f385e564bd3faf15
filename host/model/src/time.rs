//! Instants on the store's clock.

use std::fmt;
use std::num::NonZeroU64;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Microseconds since the Unix epoch, written as RFC 3339 in UTC.
///
/// Arithmetic saturates, so no stored value can make it panic.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(
    /// One more than the microseconds, so that an `Option<Time>` takes no more room.
    NonZeroU64,
);

const MAX_MICROS: i64 = 253_370_764_800_000_000;

impl Time {
    pub const EPOCH: Time = Time::from_micros(0);
    /// 9999-01-01T00:00:00Z, which every zone can still represent.
    pub const MAX: Time = Time::from_micros(MAX_MICROS);

    pub const fn from_micros(micros: i64) -> Time {
        let micros = match micros {
            ..0 => 0,
            0..MAX_MICROS => micros,
            MAX_MICROS.. => MAX_MICROS,
        };
        Time(NonZeroU64::MIN.saturating_add(micros.unsigned_abs()))
    }

    pub const fn micros(self) -> i64 {
        (self.0.get() - 1).cast_signed()
    }

    /// The time since `earlier`, or zero if that is later.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_micros((self.micros() - earlier.micros()).max(0).unsigned_abs())
    }
}

impl Default for Time {
    fn default() -> Time {
        Time::EPOCH
    }
}

fn micros(duration: Duration) -> i64 {
    i64::try_from(duration.as_micros()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, duration: Duration) -> Time {
        Time::from_micros(self.micros().saturating_add(micros(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Time;

    fn sub(self, duration: Duration) -> Time {
        Time::from_micros(self.micros().saturating_sub(micros(duration)))
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Time {
        Time::from_micros(timestamp.as_microsecond())
    }
}

impl From<Time> for Timestamp {
    fn from(time: Time) -> Timestamp {
        Timestamp::from_microsecond(time.micros()).unwrap_or(Timestamp::MAX)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Timestamp::from(*self).fmt(f)
    }
}

impl schemars::JsonSchema for Time {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "format": "date-time"})
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Text that names no instant.
#[derive(Debug, PartialEq, Eq)]
pub struct TimeError(String);

impl fmt::Display for TimeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?} is not an instant between the years 1970 and 9998; \
             write it with a zone, as in 2027-03-01T09:00:00Z or 2027-03-01T11:00:00+02:00",
            self.0
        )
    }
}

impl std::error::Error for TimeError {}

impl FromStr for Time {
    type Err = TimeError;

    fn from_str(text: &str) -> Result<Time, TimeError> {
        let timestamp = text.trim().parse::<Timestamp>().ok();
        timestamp
            .filter(|timestamp| (0..=Time::MAX.micros()).contains(&timestamp.as_microsecond()))
            .map(Time::from)
            .ok_or_else(|| TimeError(text.to_owned()))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_offset_is_read_and_utc_is_written() {
        let time: Time = " 2027-03-01T11:00:00.25+02:00 ".parse().unwrap();
        assert_eq!(time.to_string(), "2027-03-01T09:00:00.25Z");
    }

    #[test]
    fn an_instant_needs_a_zone_and_a_plausible_year() {
        for text in ["2027-03-01T09:00:00", "2027-03-01", "1969-12-31T23:59:59Z", "soon"] {
            assert!(text.parse::<Time>().is_err(), "{text}");
        }
    }

    #[test]
    fn arithmetic_saturates() {
        assert_eq!(Time::EPOCH + Duration::MAX, Time::MAX);
        assert_eq!(Time::MAX - Duration::MAX, Time::EPOCH);
        assert_eq!(Time::EPOCH.since(Time::MAX), Duration::ZERO);
        assert_eq!(Time::MAX.to_string(), "9999-01-01T00:00:00Z");
    }
}
