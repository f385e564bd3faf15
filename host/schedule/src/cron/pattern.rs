//! The wall times that an expression matches, with no zone in sight.

use std::iter;
use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

use super::DAY;
use super::bits::Bits;
use super::days::Days;
use super::field::{Field, starts_with_star};
use super::words::{self, MONTHS, list, spans};
use crate::Dialect;
use crate::calendar::Rule;

#[derive(Clone)]
pub struct Pattern {
    seconds: Bits,
    minutes: Bits,
    hours: Bits,
    days: Dates,
    months: Bits,
    /// Sorted; `None` for every year.
    years: Option<Vec<u32>>,
    fixed_time: bool,
}

/// What picks the days of a month.
#[derive(Clone)]
enum Dates {
    Fields(Days),
    /// A recurrence rule, and the day on which it began.
    Rule(Box<Rule>, Date),
}

impl Dates {
    /// The matching days of the month that begins on `first`, counted from 0.
    fn in_month(&self, first: Date) -> Bits {
        match self {
            Dates::Fields(days) => days.in_month(first),
            Dates::Rule(rule, _) if !rule.allows_month(first.month()) => Bits::default(),
            Dates::Rule(rule, began) => {
                let last = first.last_of_month();
                let days = rule.dates(*began, first, last).filter(|day| (first..=last).contains(day));
                days.map(|day| u32::from(day.day().unsigned_abs()) - 1).collect()
            }
        }
    }

    /// `None` for every day.
    fn in_words(&self) -> Option<String> {
        match self {
            Dates::Fields(days) => days.in_words(),
            Dates::Rule(rule, began) => Some(rule.in_words(*began)),
        }
    }
}

/// One or more matching wall times.
pub struct Matches {
    pub first: i64,
    pub last: i64,
    pub count: u64,
}

impl Pattern {
    pub fn parse(text: &str, dialect: Dialect) -> Result<Pattern, String> {
        let [second, minute, hour, day, month, weekday, year] = seven_fields(text, dialect)?;
        let bits = |field: Field, text| field.parse(text).map(Bits::from_iter);
        let sorted = |mut years: Vec<u32>| {
            years.sort_unstable();
            years.dedup();
            years
        };
        Ok(Pattern {
            seconds: bits(Field::Second, second)?,
            minutes: bits(Field::Minute, minute)?,
            hours: bits(Field::Hour, hour)?,
            days: Dates::Fields(Days::parse(day, weekday, dialect)?),
            months: bits(Field::Month, month)?,
            years: if matches!(year, "*" | "?") { None } else { Some(sorted(Field::Year.parse(year)?)) },
            fixed_time: !starts_with_star(minute) && !starts_with_star(hour),
        })
    }

    pub fn recurring(rule: Rule, first: Date, times: [Vec<u32>; 3]) -> Pattern {
        let ([hours, minutes, seconds], days) = (times.map(Bits::from_iter), Dates::Rule(Box::new(rule), first));
        let fixed_time = hours.count() < 24 && minutes.count() < 60;
        Pattern { seconds, minutes, hours, days, months: (1..=12).collect(), years: None, fixed_time }
    }

    pub fn in_words(&self) -> String {
        let (times, days) = (words::times(self.seconds, self.minutes, self.hours), self.days.in_words());
        let times = if days.is_none() && times.starts_with("at") { format!("every day {times}") } else { times };
        let months =
            (self.months.count() < 12).then(|| spans(self.months.members(), |month| MONTHS[month as usize].into()));
        let years = self.years.clone().map(|years| spans(years, |year| year.to_string()));
        let periods = months.into_iter().chain(years).map(|names| format!("in {}", list(&names)));
        iter::once(times).chain(days).chain(periods).collect::<Vec<_>>().join(", ")
    }

    pub fn is_fixed_time(&self) -> bool {
        self.fixed_time
    }

    /// The wall times from the first year to the last, if the pattern names years.
    pub fn years_span(&self) -> Option<Range<i64>> {
        let new_year = |year: u32| Some(midnight(Date::new(year.try_into().ok()?, 1, 1).ok()?));
        let years = self.years.as_ref()?;
        Some(new_year(*years.first()?)?..new_year(years.last()? + 1)?)
    }

    /// The matches in `window`, in order, a month at a time.
    pub fn matches(&self, window: Range<i64>) -> impl Iterator<Item = Matches> {
        let Range { start, end } = window;
        let mut next = Timestamp::from_second(start).ok().filter(|_| start < end).map(|start| {
            let first = Offset::UTC.to_datetime(start).date().first_of_month();
            (first, midnight(first))
        });
        let months = iter::from_fn(move || {
            let (first, begins) = next.filter(|&(_, begins)| begins < end)?;
            let ends = begins + i64::from(first.days_in_month()) * DAY;
            next = first.last_of_month().tomorrow().ok().map(|first| (first, ends));
            Some((first, begins..ends))
        });
        months.filter(|(first, _)| self.has_month(*first)).filter_map(move |(first, month)| {
            let odometer = Odometer([self.days.in_month(first), self.hours, self.minutes, self.seconds]);
            let before = odometer.count_before(start.max(month.start) - month.start);
            let through = odometer.count_before(end.min(month.end) - month.start);
            (before < through).then(|| Matches {
                first: month.start + odometer.nth(before),
                last: month.start + odometer.nth(through - 1),
                count: (through - before).into(),
            })
        })
    }

    fn has_month(&self, date: Date) -> bool {
        self.months.contains(date.month().unsigned_abs().into())
            && self.years.as_ref().is_none_or(|years| years.binary_search(&date.year().unsigned_abs().into()).is_ok())
    }
}

/// The fields from second to year, with those that the text leaves out filled in.
fn seven_fields(text: &str, dialect: Dialect) -> Result<[&str; 7], String> {
    let fields: Vec<&str> = text.split_whitespace().collect();
    let fix = match (dialect, fields.as_slice()) {
        (Dialect::Unix, &[minute, hour, day, month, weekday]) => {
            return Ok(["0", minute, hour, day, month, weekday, "*"]);
        }
        (_, &[second, minute, hour, day, month, weekday]) => {
            return Ok([second, minute, hour, day, month, weekday, "*"]);
        }
        (Dialect::Quartz, &[second, minute, hour, day, month, weekday, year]) => {
            return Ok([second, minute, hour, day, month, weekday, year]);
        }
        (Dialect::Unix, [_, _, _, _, _, _, _]) => {
            "the unix dialect takes five or six, so choose the quartz dialect for a year"
        }
        (Dialect::Unix, _) => {
            "write five (minute, hour, day of month, month, day of week) as in \"0 9 * * mon-fri\", \
             six with seconds first, or \"@every 30s\""
        }
        (Dialect::Quartz, _) => {
            "the quartz dialect takes six (second, minute, hour, day of month, month, day of week), \
             or seven with the year last"
        }
    };
    Err(format!("{text:?} has {} field{}; {fix}", fields.len(), if fields.len() == 1 { "" } else { "s" }))
}

fn midnight(date: Date) -> i64 {
    date.duration_since(jiff::civil::date(1970, 1, 1)).as_secs()
}

/// The matches of one month, as four wheels: day, hour, minute and second. Each combination is a
/// match, so they can be counted and picked by arithmetic. Times are seconds into the month.
struct Odometer([Bits; 4]);

impl Odometer {
    const SECONDS_PER_NOTCH: [i64; 4] = [DAY, 3_600, 60, 1];

    fn count_before(&self, mut time: i64) -> u32 {
        let (mut count, mut matches_so_far) = (0, true);
        for (wheel, unit) in iter::zip(self.0, Self::SECONDS_PER_NOTCH) {
            let notch = (time / unit) as u32;
            time %= unit;
            count = count * wheel.count() + if matches_so_far { wheel.below(notch).count() } else { 0 };
            matches_so_far &= wheel.contains(notch);
        }
        count
    }

    /// The match that has `rank` earlier ones.
    fn nth(&self, mut rank: u32) -> i64 {
        let mut time = 0;
        for (wheel, unit) in iter::zip(self.0, Self::SECONDS_PER_NOTCH).rev() {
            time += unit * i64::from(wheel.nth(rank % wheel.count()));
            rank /= wheel.count();
        }
        time
    }
}
