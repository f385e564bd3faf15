//! When an event takes place, once the job's zone is known.

use std::collections::BTreeSet;
use std::ops::Range;

use jiff::civil::{self, Date, DateTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ToSpan};
use wasmcron_model::Time;

use super::event::{End, Event, Recurrence};
use super::values::{Stamp, length_of};
use super::workdays::Day;
use crate::Moment;
use crate::calendar::series::{HORIZON, Length, Series};
use crate::calendar::{Calendar, MAX_SERIES};
use crate::zone::{UTC, name_of};

/// A series with fewer occurrences than this is smaller as single windows.
const SHORT_SERIES: usize = 20;
const MAX_WORKED: usize = 1_000;
/// How many days before a working day an occurrence may have begun, for the day to be cut out of it.
const MAX_REACH: u32 = 62;

pub(super) struct Occurrences<'a> {
    job_zone: &'a TimeZone,
    /// The zones in which the file's author may live.
    homes: &'a [TimeZone],
    /// Those of timed events, and those of all-day events.
    windows: [Vec<Range<Time>>; 2],
    series: Vec<(Series, bool)>,
    worked: BTreeSet<Date>,
}

impl<'a> Occurrences<'a> {
    pub fn new(job_zone: &'a TimeZone, homes: &'a [TimeZone]) -> Occurrences<'a> {
        Occurrences { job_zone, homes, windows: Default::default(), series: Vec::new(), worked: BTreeSet::new() }
    }

    /// `replaced` are the occurrences that other events stand in for.
    pub fn add(&mut self, event: &Event, replaced: &[&Stamp]) -> Result<(), String> {
        let start = event.start.as_ref().ok_or("this event has no DTSTART; add one, or remove the event")?;
        let is_all_day = start.is_date || (event.is_marked_all_day && start.wall.time() == civil::Time::midnight());
        let zone = start.zone.as_ref().filter(|_| !is_all_day).unwrap_or(self.job_zone);
        let clock = Clock { zone, homes: self.homes, time: start.wall.time(), is_all_day };
        let length = clock.length(start, event.end.as_ref())?;
        if event.day() == Day::Worked {
            let days = start.wall.date().series(1.day()).take((length.0 as usize).clamp(1, MAX_WORKED + 1));
            self.worked.extend(days.chain(event.added.iter().map(|(stamp, _)| stamp.wall.date())));
            let too_many = || format!("a file may hold {MAX_WORKED} make-up working days; export fewer years");
            return if self.worked.len() > MAX_WORKED { Err(too_many()) } else { Ok(()) };
        }
        let windows = &mut self.windows[usize::from(is_all_day)];
        let removed = event.removed.iter().chain(replaced.iter().copied());
        let removed: BTreeSet<Timestamp> = removed.map(|stamp| clock.instant(stamp)).collect();

        let mut add_single = |stamp: &Stamp, length: Length| {
            if !removed.contains(&clock.instant(stamp)) {
                let (wall, zone) = clock.wall(stamp);
                windows.push(length.window(wall, zone));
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
        let first: Vec<_> = series.windows(Date::ZERO).take(SHORT_SERIES).collect();
        if first.len() < SHORT_SERIES {
            windows.extend(first)
        } else {
            self.series.push((series, is_all_day))
        }
        Ok(())
    }

    /// A make-up working day is worked even if an all-day event covers it, as a weekend or an observance may.
    pub fn into_calendar(self) -> Calendar {
        let Occurrences { job_zone, windows: [timed, mut whole_days], mut series, worked, .. } = self;
        // A calendar with more series is refused anyway.
        for (series, _) in series.iter_mut().filter(|(_, is_all_day)| *is_all_day).take(MAX_SERIES) {
            let mut skips = BTreeSet::from_iter(series.skips.iter().copied());
            let reach = i64::from(series.length.0.saturating_sub(1).min(MAX_REACH)).days();
            for &day in &worked {
                for date in series.dates_until(day.saturating_sub(reach), day).filter(|date| skips.insert(*date)) {
                    whole_days.push(series.length.window(date.into(), job_zone));
                }
            }
            series.skips = skips.into_iter().collect();
        }
        let mut windows = Calendar::from_iter(whole_days).0.windows.clone();
        for Range { start, end } in worked.into_iter().map(|day| Moment::Date(day).extent(job_zone)) {
            let first = windows.partition_point(|window| window.end <= start);
            let cut =
                Vec::from_iter(windows.drain(first..windows.partition_point(|window| window.start < end).max(first)));
            let rest = cut.into_iter().flat_map(|window| [window.start..start, end..window.end]);
            windows.splice(first..first, rest.filter(|window| !window.is_empty()));
        }
        Calendar::of([windows, timed].concat(), series.into_iter().map(|(series, _)| series).collect())
    }
}

/// How an event's other dates and times are read: programs do not always write them in the form of its start.
struct Clock<'a> {
    zone: &'a TimeZone,
    homes: &'a [TimeZone],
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

    /// A time at either end of a day means that day. Exchange and others turn such a time into UTC, from a zone that
    /// the stamp no longer names: the job's, one that the file mentions, or else the one that is nearest to UTC.
    fn date(&self, stamp: &Stamp) -> Date {
        let is_at_an_end =
            |wall: &DateTime| [civil::Time::midnight(), civil::time(23, 59, 59, 0)].contains(&wall.time());
        if is_at_an_end(&stamp.wall) {
            return stamp.wall.date();
        }
        let (instant, is_utc) = (stamp.instant(self.zone), stamp.zone.as_ref().is_some_and(|it| name_of(it) == UTC));
        let known = [self.zone].into_iter().chain(self.homes).map(|zone| zone.to_datetime(instant));
        let half_hours =
            (-22..24).filter(|_| is_utc && self.is_all_day).filter_map(|n| Offset::from_seconds(n * 1_800).ok());
        let found = known.chain(half_hours.map(|offset| offset.to_datetime(instant))).find(is_at_an_end);
        found.unwrap_or_else(|| self.zone.to_datetime(instant)).date()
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
                let last_second = (end.wall.minute() % 30, end.wall.second()) == (29, 59);
                let Length(days, _) = length_of(self.date(end).duration_since(self.date(start)), true)?;
                Length(days + u32::from(last_second), 0)
            }
            Some(End::At(end)) => length_of(end.instant(self.zone).duration_since(self.instant(start)), false)?,
        };
        Ok(if self.is_all_day && length == Length(0, 0) { Length(1, 0) } else { length })
    }
}
