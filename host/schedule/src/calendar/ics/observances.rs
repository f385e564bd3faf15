//! The `STANDARD` and `DAYLIGHT` parts of a `VTIMEZONE`, each of which says when an offset comes into force.

use jiff::Span;
use jiff::civil::{Date, DateTime, date};
use wasmcron_model::text::clip;

use super::event::Recurrence;
use super::lines::Property;
use super::values::Stamp;
use crate::calendar::defined_zone::{Definition, MAX_CHANGES};
use crate::calendar::series::HORIZON;

/// Earlier changes of the clocks only decide the offset with which this year begins.
const FIRST_YEAR: i16 = 2000;
const MAX_RULES: usize = 32;

#[derive(Default)]
struct Observance {
    /// Its `DTSTART` and `RDATE`s, by the clocks before the change.
    start: DateTime,
    added: Vec<DateTime>,
    recurrence: Option<Recurrence>,
    from: Option<i32>,
    to: Option<i32>,
}

/// `lines` are those between `BEGIN:VTIMEZONE` and its end.
pub(super) fn define(lines: &[String]) -> Result<Definition, String> {
    let all = read(lines)?;
    let endless = Vec::from_iter(all.iter().filter(|observance| observance.last_day().is_none()));
    let last_days =
        all.iter().flat_map(|it| it.added.iter().map(|at| at.date()).chain(it.last_day()).chain([it.start.date()]));
    // From this year on, only the endless rules are at work.
    let settled = last_days.map(Date::year).fold(FIRST_YEAR, i16::max).min(HORIZON.year()) + 1;

    let mut changes = Vec::from_iter(all.iter().flat_map(|observance| observance.changes(settled)));
    changes.sort_unstable();
    changes.dedup_by_key(|(at, ..)| *at);
    let past = changes.partition_point(|(at, ..)| *at < seconds(date(FIRST_YEAR, 1, 1).into()));
    let before = changes[..past].last().map(|&(_, _, to)| to).or(changes.first().map(|&(_, from, _)| from));
    let rule = match endless[..] {
        _ if endless.iter().all(|observance| observance.to == endless[0].to) => None,
        [a, b] if a.to < b.to => Some(yearly_rule(a, b, settled)?),
        [a, b] => Some(yearly_rule(b, a, settled)?),
        _ => return Err("over two of its rules have no end".to_owned()),
    };
    let changes = changes[past..].iter().map(|&(at, _, to)| (at, to)).collect();
    Ok(Definition { first_offset: before.ok_or("it has no STANDARD part with a TZOFFSETTO")?, changes, rule })
}

fn read(lines: &[String]) -> Result<Vec<Observance>, String> {
    let mut all = Vec::new();
    for property in lines.iter().filter_map(|line| Property::parse(line)) {
        let wall = |text: &str| Stamp::plain(text).map(|stamp| stamp.wall);
        match (property.name.as_str(), all.last_mut()) {
            ("BEGIN", _) => all.push(Observance::default()),
            ("DTSTART", Some(last)) => last.start = wall(property.value)?,
            ("RDATE", Some(last)) => {
                last.added.extend(property.value.split(',').map(wall).collect::<Result<Vec<_>, _>>()?)
            }
            ("TZOFFSETFROM", Some(last)) => last.from = Some(offset(property.value)?),
            ("TZOFFSETTO", Some(last)) => last.to = Some(offset(property.value)?),
            ("RRULE", Some(last)) => {
                // Some programs repeat the time of DTSTART here.
                let parts = property
                    .value
                    .split(';')
                    .filter(|part| !part.starts_with("BYHOUR") && !part.starts_with("BYMINUTE"));
                last.recurrence = Some(Recurrence::parse(&Vec::from_iter(parts).join(";"))?);
            }
            _ => {}
        }
    }
    all.retain(|observance| observance.to.is_some());
    if all.iter().filter(|observance| observance.recurrence.is_some()).count() > MAX_RULES {
        return Err(format!("it has over {MAX_RULES} rules"));
    }
    Ok(all)
}

/// `+0530` or `-023045`, in seconds.
fn offset(text: &str) -> Result<i32, String> {
    let digits = text.trim_start_matches(['+', '-']).replace(':', "");
    let number = format!("{digits:0<6}").parse::<i32>().ok().filter(|n| (0..240_000).contains(n) && digits.len() >= 2);
    let seconds = number.map(|number| number / 10_000 * 3_600 + number / 100 % 100 * 60 + number % 100);
    let sign = if text.starts_with('-') { -1 } else { 1 };
    seconds.map(|seconds| sign * seconds).ok_or_else(|| format!("{:?} is not an offset, as in +0100", clip(text)))
}

fn seconds(wall: DateTime) -> i64 {
    wall.duration_since(date(1970, 1, 1).into()).as_secs()
}

impl Observance {
    /// The days that its rule gives, in these years and perhaps a little beyond.
    fn days(&self, first_year: i16, last_year: i16) -> impl Iterator<Item = Date> {
        let (start, from, to) = (self.start.date(), date(first_year, 1, 1), date(last_year, 12, 31));
        let days = self.recurrence.iter().flat_map(move |recurrence| recurrence.rule.dates(start, from, to));
        days.filter(move |day| (start.max(from)..=to).contains(day)).take(MAX_CHANGES + 1)
    }

    /// The last day on which its rule may apply, or `None` if that has no end.
    fn last_day(&self) -> Option<Date> {
        let last = match &self.recurrence {
            None => self.start.date(),
            Some(Recurrence { count: Some(count), .. }) => {
                self.days(self.start.year(), HORIZON.year()).nth(count - 1)?
            }
            // UNTIL is in UTC, where it may still be the day before.
            Some(Recurrence { until, .. }) => until.as_ref()?.wall.date().tomorrow().ok()?,
        };
        Some(last).filter(|last| self.recurrence.is_none() || *last < HORIZON)
    }

    /// Each onset through `last_year`, with the offsets before and after it.
    fn changes(&self, last_year: i16) -> impl Iterator<Item = (i64, i32, i32)> {
        let (to, last) = (self.to.unwrap_or_default(), self.last_day().unwrap_or(date(last_year, 12, 31)));
        let from = self.from.unwrap_or(to);
        let days =
            self.days(last.year().min(FIRST_YEAR) - 1, last.year().min(last_year)).filter(move |day| *day <= last);
        let onsets = days.map(|day| day.to_datetime(self.start.time())).chain([self.start]).chain(self.added.clone());
        onsets.map(move |onset| (seconds(onset) - i64::from(from), from, to))
    }

    /// Its day and time as POSIX spells them. A rule such as "the Friday before the last Sunday" is a weekday of some
    /// week of the month, and a time that runs on for days. Weekdays repeat after 28 years.
    fn posix_onset(&self, year: i16) -> Option<String> {
        let days = Vec::from_iter(self.days(year, year + 27));
        let common = |spell: &dyn Fn(Date) -> Option<String>| {
            spell(*days.first()?)
                .filter(|first| days.len() == 28 && days.iter().all(|day| spell(*day).as_ref() == Some(first)))
        };
        let time = |shift: i32| clock(shift * 86_400 + seconds(date(1970, 1, 1).to_datetime(self.start.time())) as i32);
        let by_week = |shift: i32, is_last: bool| {
            common(&|day| {
                let day = day.checked_sub(Span::new().days(shift)).ok()?;
                let week = if is_last && day.day() + 7 > day.days_in_month() { 5 } else { (day.day() + 6) / 7 };
                Some(format!("M{}.{week}.{}/{}", day.month(), day.weekday().to_sunday_zero_offset(), time(shift)))
            })
        };
        let mut by_weeks =
            (0..7).chain(-6..0).flat_map(|shift| [by_week(shift, true), by_week(shift, false)]).flatten();
        by_weeks.next().or_else(|| common(&|day| Some(format!("J{}/{}", day.day_of_year_no_leap()?, time(0)))))
    }
}

fn yearly_rule(standard: &Observance, daylight: &Observance, year: i16) -> Result<String, String> {
    let onset =
        |observance: &Observance| observance.posix_onset(year).ok_or("a rule does not give one day in each year");
    // POSIX counts offsets westwards.
    let west = |observance: &Observance| clock(-observance.to.unwrap_or_default());
    Ok(format!("STD{}DST{},{},{}", west(standard), west(daylight), onset(daylight)?, onset(standard)?))
}

fn clock(seconds: i32) -> String {
    let (sign, seconds) = (if seconds < 0 { "-" } else { "" }, seconds.abs());
    format!("{sign}{}:{:02}:{:02}", seconds / 3_600, seconds / 60 % 60, seconds % 60)
}
