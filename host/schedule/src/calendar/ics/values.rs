//! Dates, times, zones and durations, as iCalendar spells them.

use jiff::civil::DateTime;
use jiff::fmt::temporal::{Pieces, PiecesOffset, SpanParser};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp};
use wasmcron_model::text::clip;

use super::lines::Property;
use super::zones::Zones;
use crate::calendar::series::Length;
use crate::{Moment, zone};

#[derive(Clone)]
pub(crate) struct Stamp {
    pub wall: DateTime,
    pub is_date: bool,
    /// `None` for a date or a floating time.
    pub zone: Option<TimeZone>,
}

impl Stamp {
    /// `text` is the property's value, or an item of it.
    pub(super) fn parse(text: &str, property: &Property, zones: &Zones) -> Result<Stamp, String> {
        let stamp = Stamp::plain(text)?;
        let wants_date = property.parameter("VALUE").is_some_and(|kind| kind.eq_ignore_ascii_case("DATE"));
        if stamp.is_date || (wants_date && stamp.wall.time() == jiff::civil::Time::midnight()) {
            return Ok(Stamp { is_date: true, zone: None, ..stamp });
        }
        match property.parameter("TZID") {
            Some(id) if stamp.zone.is_none() => Ok(Stamp { zone: Some(zones.find(id)?), ..stamp }),
            _ => Ok(stamp),
        }
    }

    /// A date, a floating time, or a time in UTC.
    pub fn plain(text: &str) -> Result<Stamp, String> {
        let invalid = || format!("{:?} is not a date or a time, as in 20270301 or 20270301T090000Z", clip(text));
        let pieces = Pieces::parse(text.trim()).ok().filter(|pieces| pieces.time_zone_annotation().is_none());
        let pieces = pieces.filter(|pieces| pieces.date().year() > 0).ok_or_else(invalid)?;
        let zone = match pieces.offset() {
            Some(PiecesOffset::Zulu) => Some(zone::find(zone::UTC)?),
            Some(_) => return Err(invalid()),
            None => None,
        };
        let wall = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        Ok(Stamp { wall, is_date: pieces.time().is_none(), zone })
    }

    pub fn instant(&self, floating: &TimeZone) -> Timestamp {
        Moment::Local(self.wall).start(self.zone.as_ref().unwrap_or(floating))
    }
}

pub(super) fn parse_length(text: &str) -> Result<Length, String> {
    let span = SpanParser::new().parse_span(text.trim()).ok();
    let length = span.filter(|span| span.get_years() == 0 && span.get_months() == 0).and_then(|span: Span| {
        let seconds = i64::from(span.get_hours()) * 3_600 + span.get_minutes() * 60 + span.get_seconds();
        Some(Length((span.get_weeks() * 7 + span.get_days()).try_into().ok()?, seconds.try_into().ok()?))
    });
    length.ok_or_else(|| format!("{:?} is not a duration in weeks, days or less, as in P1D or PT1H30M", clip(text)))
}

/// `is_days` says that it is the distance of two dates.
pub(super) fn length_of(distance: SignedDuration, is_days: bool) -> Result<Length, String> {
    let length = match is_days {
        _ if distance.is_negative() => return Err("this event ends before it starts; correct its end".to_owned()),
        true => (distance.as_hours() / 24).try_into().map(|days| Length(days, 0)),
        false => distance.as_secs().try_into().map(|seconds| Length(0, seconds)),
    };
    length.map_err(|_| "this event lasts over 136 years; correct its end".to_owned())
}
