//! When an event takes place, once the job's zone is known.

use std::collections::BTreeSet;
use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::{self, Date, DateTime};
use jiff::tz::TimeZone;
use wasmcron_model::Time;

use super::event::{End, Event, Recurrence};
use super::values::{Stamp, length_of};
use crate::Moment;
use crate::calendar::series::{HORIZON, Length, Series};

/// A series with fewer occurrences than this is smaller as single windows.
const SHORT_SERIES: usize = 20;

#[derive(Default)]
pub(super) struct Occurrences {
    pub windows: Vec<Range<Time>>,
    pub series: Vec<Series>,
}

impl Occurrences {
    /// `replaced` are the occurrences that other events stand in for.
    pub fn add(&mut self, event: &Event, replaced: &[&Stamp], job_zone: &TimeZone) -> Result<(), String> {
        let start = event.start.as_ref().ok_or("this event has no DTSTART; add one, or remove the event")?;
        let is_all_day = start.is_date || (event.is_marked_all_day && start.wall.time() == civil::Time::midnight());
        let zone = start.zone.as_ref().filter(|_| !is_all_day).unwrap_or(job_zone);
        let clock = Clock { zone, time: start.wall.time(), is_all_day };
        let length = clock.length(start, event.end.as_ref())?;
        let removed = event.removed.iter().chain(replaced.iter().copied());
        let removed: BTreeSet<Timestamp> = removed.map(|stamp| clock.instant(stamp)).collect();

        let mut add_single = |stamp: &Stamp, length: Length| {
            if !removed.contains(&clock.instant(stamp)) {
                let (wall, zone) = clock.wall(stamp);
                self.windows.push(length.window(wall, zone));
            }
        };
        for (stamp, end) in &event.added {
            add_single(stamp, if end.is_some() { clock.length(stamp, end.as_ref())? } else { length });
        }
        let Some(Recurrence { rule, count, until }) = &event.recurrence else {
            add_single(start, length);
            return Ok(());
        };

        let horizon = HORIZON.max(start.wall.date());
        let last = until.as_ref().map_or(horizon, |until| clock.last_day(clock.instant(until)).min(horizon));
        let skips = removed.iter().map(|&at| (clock.last_day(at), at));
        let skips = skips.filter_map(|(date, at)| (clock.start_on(date) == at).then_some(date)).collect();
        let mut series = Series { first: start.wall, zone: zone.clone(), length, rule: rule.clone(), last, skips };
        series.last = count.and_then(|count| series.dates(Date::ZERO).nth(count - 1)).unwrap_or(last);
        let windows: Vec<_> = series.windows(Date::ZERO).take(SHORT_SERIES).collect();
        if windows.len() < SHORT_SERIES {
            self.windows.extend(windows)
        } else {
            self.series.push(series)
        }
        Ok(())
    }
}

/// How an event's other dates and times are read: programs do not always write them in the form of its start.
struct Clock<'a> {
    zone: &'a TimeZone,
    time: civil::Time,
    is_all_day: bool,
}

impl Clock<'_> {
    /// The start of the occurrence that `stamp` names.
    fn wall<'a>(&'a self, stamp: &'a Stamp) -> (DateTime, &'a TimeZone) {
        if self.is_all_day || stamp.is_date {
            (self.date(stamp).to_datetime(self.time), self.zone)
        } else {
            (stamp.wall, stamp.zone.as_ref().unwrap_or(self.zone))
        }
    }

    fn instant(&self, stamp: &Stamp) -> Timestamp {
        let (wall, zone) = self.wall(stamp);
        Moment::Local(wall).start(zone)
    }

    /// A time at either end of a day means that day. Any other is a local midnight that was turned into UTC.
    fn date(&self, stamp: &Stamp) -> Date {
        let is_at_an_end = [civil::Time::midnight(), civil::time(23, 59, 59, 0)].contains(&stamp.wall.time());
        if is_at_an_end { stamp.wall.date() } else { self.zone.to_datetime(stamp.instant(self.zone)).date() }
    }

    fn start_on(&self, date: Date) -> Timestamp {
        Moment::Local(date.to_datetime(self.time)).start(self.zone)
    }

    /// The last day on which an occurrence would start no later than `at`.
    fn last_day(&self, at: Timestamp) -> Date {
        let date = self.zone.to_datetime(at).date();
        if self.start_on(date) <= at { date } else { date.yesterday().unwrap_or(date) }
    }

    fn length(&self, start: &Stamp, end: Option<&End>) -> Result<Length, String> {
        let length = match end {
            None => Length(0, 0),
            Some(End::After(length)) => *length,
            Some(End::At(end)) if self.is_all_day => {
                // An end at 23:59:59 includes its day.
                let last_second = end.wall.time() == civil::time(23, 59, 59, 0);
                let Length(days, _) = length_of(self.date(end).duration_since(self.date(start)), true)?;
                Length(days + u32::from(last_second), 0)
            }
            Some(End::At(end)) => length_of(end.instant(self.zone).duration_since(self.instant(start)), false)?,
        };
        Ok(if self.is_all_day && length == Length(0, 0) { Length(1, 0) } else { length })
    }
}
