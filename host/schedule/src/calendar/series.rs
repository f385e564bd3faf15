//! An event that recurs, at one wall time of one zone.

use std::ops::Range;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp};
use serde::{Deserialize, Serialize};
use wasmcron_model::Time;

use super::defined_zone;
use super::rule::Rule;
use crate::moment::TICK;
use crate::{Moment, zone};

/// Where an endless series ends, as the years of a cron expression do. It bounds the search for a rare day.
pub(crate) const HORIZON: Date = Date::constant(2199, 12, 31);

/// Days on the wall, which may have 23 or 25 hours, and then elapsed seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Length(pub u32, pub u32);

impl Length {
    /// An event without length still covers its instant.
    pub fn window(self, start: DateTime, zone: &TimeZone) -> Range<Time> {
        let Length(days, seconds) = self;
        let last_day = Span::new().try_days(days).map_or(DateTime::MAX, |days| start.saturating_add(days));
        let end = Moment::Local(last_day).start(zone).checked_add(SignedDuration::from_secs(seconds.into()));
        let start = Time::from(Moment::Local(start).start(zone));
        start..if self == Length(0, 0) { start + TICK } else { end.map_or(Time::MAX, Time::from) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Form", into = "Form")]
pub(super) struct Series {
    pub first: DateTime,
    pub zone: TimeZone,
    pub length: Length,
    pub rule: Rule,
    pub last: Date,
    /// The days that are left out, in order.
    pub skips: Vec<Date>,
}

impl Series {
    /// Its days from `from` on, skipped or not. The first day counts even if the rule does not yield it.
    pub fn dates(&self, from: Date) -> impl Iterator<Item = Date> {
        self.dates_until(from, self.last)
    }

    pub fn dates_until(&self, from: Date, until: Date) -> impl Iterator<Item = Date> {
        let (first, last) = (self.first.date(), self.last.min(until));
        let later = self.rule.dates(first, from, last).filter(move |date| *date > first);
        std::iter::once(first).chain(later).filter(move |date| (from..=last).contains(date))
    }

    pub fn windows(&self, from: Date) -> impl Iterator<Item = Range<Time>> {
        let kept = self.dates(from).filter(|date| self.skips.binary_search(date).is_err());
        kept.map(|date| self.length.window(date.to_datetime(self.first.time()), &self.zone))
    }

    pub fn next_window(&self, at: Time) -> Option<Range<Time>> {
        // Two days more cover any change of the zone's offset.
        let Length(days, seconds) = self.length;
        let reach = SignedDuration::from_hours((i64::from(days) + i64::from(seconds) / 86_400 + 2) * 24);
        let from = self.zone.to_datetime(Timestamp::from(at)).date().saturating_sub(reach);
        self.windows(from).find(|window| window.end > at.max(window.start))
    }
}

#[derive(Serialize, Deserialize)]
struct Form {
    first: String,
    zone: String,
    length: Length,
    rule: String,
    last: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    skips: Vec<String>,
}

impl From<Series> for Form {
    fn from(Series { first, zone, length, rule, last, skips }: Series) -> Form {
        let (zone, skips) = (zone::name_of(&zone).to_owned(), skips.iter().map(Date::to_string).collect());
        Form { first: first.to_string(), zone, length, rule: rule.text, last: last.to_string(), skips }
    }
}

impl TryFrom<Form> for Series {
    type Error = Box<dyn std::error::Error>;

    fn try_from(Form { first, zone, length, rule, last, skips }: Form) -> Result<Series, Self::Error> {
        let (zone, skips) =
            (defined_zone::find(&zone)?, skips.iter().map(|date| date.parse()).collect::<Result<_, _>>()?);
        Ok(Series { first: first.parse()?, zone, length, rule: rule.parse()?, last: last.parse()?, skips })
    }
}
