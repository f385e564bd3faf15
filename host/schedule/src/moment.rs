//! A date, a local time or an instant: the bounds of a schedule, and the ends of an excepted range.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use wasmcron_model::Time;

use crate::zone::first_reaching;

/// The resolution of [`Time`].
pub(crate) const TICK: Duration = Duration::from_micros(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Date(Date),
    Local(DateTime),
    Instant(Timestamp),
}

impl Moment {
    /// All the time that it stands for: a whole day, however long, or a single tick.
    pub(crate) fn extent(self, zone: &TimeZone) -> Range<Time> {
        let start = self.start(zone).into();
        match self {
            Moment::Date(date) => {
                start..date.tomorrow().map_or(Time::MAX, |next| Moment::Date(next).start(zone).into())
            }
            Moment::Local(_) | Moment::Instant(_) => start..start + TICK,
        }
    }

    pub(crate) fn start(self, zone: &TimeZone) -> Timestamp {
        match self {
            Moment::Date(date) => Moment::Local(date.into()).start(zone),
            Moment::Local(wall_time) => first_reaching(wall_time, zone).unwrap_or(Timestamp::MAX),
            Moment::Instant(instant) => instant,
        }
    }
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Moment, String> {
        let text = text.trim();
        let pieces = Pieces::parse(text).ok().filter(|pieces| (1970..=9998).contains(&pieces.date().year()));
        let moment = pieces.and_then(|pieces| match (pieces.time(), pieces.offset()) {
            (Some(_), Some(_)) => text.parse().ok().map(Moment::Instant),
            // A zone in brackets would be dropped without a word.
            _ if pieces.time_zone_annotation().is_some() => None,
            (Some(time), None) => Some(Moment::Local(pieces.date().to_datetime(time))),
            (None, _) => Some(Moment::Date(pieces.date())),
        });
        moment.ok_or_else(|| {
            format!(
                "{text:?} is not a date or a time between the years 1970 and 9998; \
                 write it as 2027-03-01, 2027-03-01T09:00 or 2027-03-01T09:00:00Z"
            )
        })
    }
}

/// The canonical spelling.
impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Moment::Date(date) => date.fmt(f),
            Moment::Local(wall_time) => wall_time.fmt(f),
            Moment::Instant(instant) => instant.fmt(f),
        }
    }
}
