//! The days on which an event recurs: an `RRULE` of RFC 5545, without its `COUNT` or `UNTIL`.

use std::collections::HashSet;
use std::str::FromStr;

use jiff::Span;
use jiff::civil::{Date, Weekday};

use crate::cron::words::{MONTHS, WEEKDAYS, every, list, ordinal};

const MAX_BYTES: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Frequency {
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Rule {
    pub text: String,
    frequency: Frequency,
    interval: i16,
    week_start: Weekday,
    months: Vec<i16>,
    /// In these three, a negative number counts from the end.
    month_days: Vec<i16>,
    weekdays: Vec<(Option<i16>, Weekday)>,
    positions: Vec<i16>,
}

impl Rule {
    /// For an event that began on `first`, its days in each period from the one around `from` to the one around `last`.
    pub fn dates(&self, first: Date, from: Date, last: Date) -> impl Iterator<Item = Date> {
        let (origin, interval) = (self.period_of(first), i64::from(self.interval));
        let passed = (self.period_of(from) - origin).max(0) / interval;
        let periods = (origin + passed * interval..=self.period_of(last)).step_by(self.interval.unsigned_abs().into());
        periods.flat_map(move |period| self.dates_in(period, first))
    }

    /// Whether the month can have any of its days, which spares a search through a yearly rule's other months.
    pub fn allows_month(&self, month: i8) -> bool {
        allows(&self.months, |wanted| wanted == i16::from(month))
    }

    /// As in `every 2 weeks on Friday`.
    pub fn in_words(&self, first: Date) -> String {
        let nth = |n: i16| match n {
            -1 => "last".to_owned(),
            ..0 => format!("{} last", ordinal(n.unsigned_abs().into())),
            _ => ordinal(n.unsigned_abs().into()),
        };
        let weekday = |(place, day): (Option<i16>, Weekday)| {
            let name = WEEKDAYS[day.to_sunday_zero_offset() as usize];
            place.map_or(name.to_owned(), |place| format!("the {} {name}", nth(place)))
        };
        let dates = list(&Vec::from_iter(self.month_days.iter().map(|day| nth(*day))));
        let weekdays = list(&Vec::from_iter(self.weekdays.iter().copied().map(weekday)));
        let mut months = Vec::from_iter(self.months.iter().map(|month| MONTHS[*month as usize].to_owned()));
        let days = match (dates.is_empty(), weekdays.is_empty(), self.frequency) {
            (false, false, _) => format!(" on the {dates} day if {weekdays}"),
            (false, true, _) => format!(" on the {dates} day"),
            (true, false, _) => format!(" on {weekdays}"),
            (true, true, Frequency::Daily) => String::new(),
            (true, true, Frequency::Weekly) => format!(" on {}", weekday((None, first.weekday()))),
            (true, true, frequency) => {
                if frequency == Frequency::Yearly && months.is_empty() {
                    months.push(MONTHS[first.month() as usize].to_owned());
                }
                format!(" on the {} day", nth(first.day().into()))
            }
        };
        let months = if months.is_empty() { String::new() } else { format!(" in {}", list(&months)) };
        let places = list(&Vec::from_iter(self.positions.iter().map(|place| nth(*place))));
        let only = if places.is_empty() { places } else { format!(", only the {places} of those days") };
        let unit = ["day", "week", "month", "year"][self.frequency as usize];
        format!("{}{days}{months}{only}", every(self.interval.unsigned_abs().into(), unit))
    }

    /// Numbers days, weeks, months or years consecutively.
    fn period_of(&self, date: Date) -> i64 {
        let day = || date.duration_since(self.first_week()).as_hours() / 24;
        match self.frequency {
            Frequency::Daily => day(),
            Frequency::Weekly => day().div_euclid(7),
            Frequency::Monthly => i64::from(date.year()) * 12 + i64::from(date.month() - 1),
            Frequency::Yearly => date.year().into(),
        }
    }

    /// The day on which day and week 0 begin. 2024 began on a Monday.
    fn first_week(&self) -> Date {
        jiff::civil::date(2024, 1, self.week_start.to_monday_one_offset())
    }

    /// The first day of a period, and its number of days.
    fn extent(&self, period: i64) -> Option<(Date, i16)> {
        let day = |number: i64| self.first_week().checked_add(Span::new().try_days(number).ok()?).ok();
        let month = |number: i64| Date::new((number / 12).try_into().ok()?, (number % 12 + 1).try_into().ok()?, 1).ok();
        match self.frequency {
            Frequency::Daily => Some((day(period)?, 1)),
            Frequency::Weekly => Some((day(period * 7)?, 7)),
            Frequency::Monthly => month(period).map(|start| (start, start.days_in_month().into())),
            Frequency::Yearly => month(period * 12).map(|start| (start, start.days_in_year())),
        }
    }

    fn dates_in(&self, period: i64, first: Date) -> Vec<Date> {
        let Some((start, length)) = self.extent(period) else { return Vec::new() };
        let days = std::iter::successors(Some(start), |day| day.tomorrow().ok()).take(length.unsigned_abs().into());
        let dates: Vec<Date> = days.filter(|day| self.matches(*day, first)).collect();
        let count = dates.len() as i16;
        let is_wanted = |place: i16| allows(&self.positions, |wanted| is_nth(wanted, place, count));
        (1..).zip(dates).filter_map(|(place, date)| is_wanted(place).then_some(date)).collect()
    }

    fn matches(&self, day: Date, first: Date) -> bool {
        let in_month = || (i16::from(day.day()), i16::from(day.days_in_month()));
        let is_weekday = |(nth, weekday): (Option<i16>, Weekday)| {
            let counts_in_year = self.frequency == Frequency::Yearly && self.months.is_empty();
            let (place, count) = if counts_in_year { (day.day_of_year(), day.days_in_year()) } else { in_month() };
            day.weekday() == weekday && nth.is_none_or(|nth| nth == (place + 6) / 7 || nth == (place - count) / 7 - 1)
        };
        // What the rule leaves open is as on the first day.
        let is_like_first = || match self.frequency {
            _ if !self.weekdays.is_empty() || !self.month_days.is_empty() => true,
            Frequency::Daily => true,
            Frequency::Weekly => day.weekday() == first.weekday(),
            Frequency::Monthly => day.day() == first.day(),
            Frequency::Yearly => day.day() == first.day() && (!self.months.is_empty() || day.month() == first.month()),
        };
        self.allows_month(day.month())
            && allows(&self.month_days, |wanted| is_nth(wanted, in_month().0, in_month().1))
            && allows(&self.weekdays, is_weekday)
            && is_like_first()
    }
}

/// An empty list allows everything.
fn allows<T: Copy>(list: &[T], matches: impl FnMut(T) -> bool) -> bool {
    list.is_empty() || list.iter().copied().any(matches)
}

fn is_nth(wanted: i16, place: i16, count: i16) -> bool {
    wanted == place || wanted == place - count - 1
}

impl FromStr for Rule {
    type Err = String;

    /// Expects upper case, and no blanks.
    fn from_str(text: &str) -> Result<Rule, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("the rule is longer than {MAX_BYTES} bytes; split it"));
        }
        let frequency = match text.split(';').find_map(|part| part.strip_prefix("FREQ=")) {
            Some("DAILY") => Frequency::Daily,
            Some("WEEKLY") => Frequency::Weekly,
            Some("MONTHLY") => Frequency::Monthly,
            Some("YEARLY") => Frequency::Yearly,
            _ => return Err("only FREQ=DAILY, WEEKLY, MONTHLY and YEARLY are supported".to_owned()),
        };
        let (months, month_days, weekdays, positions) = Default::default();
        let (interval, week_start) = (1, Weekday::Monday);
        let mut rule =
            Rule { text: text.to_owned(), frequency, interval, week_start, months, month_days, weekdays, positions };
        let mut seen = HashSet::new();
        for part in text.split(';') {
            let (name, value) = part.split_once('=').unwrap_or((part, ""));
            if !seen.insert(name) {
                return Err(format!("{name} is given twice; remove one"));
            }
            rule.set(name, value)?;
        }
        if matches!(frequency, Frequency::Daily | Frequency::Weekly) && rule.weekdays.iter().any(|day| day.0.is_some())
        {
            return Err("a numbered day in BYDAY needs FREQ=MONTHLY or YEARLY".to_owned());
        }
        Ok(rule)
    }
}

impl Rule {
    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let number = |text: &str, min: i16, max: i16| {
            let number = text.parse().ok().filter(|number| *number != 0 && (min..=max).contains(number));
            number.ok_or_else(|| format!("{name}={value} needs numbers from {min} to {max}, and not 0"))
        };
        let numbers = |min, max| value.split(',').map(|text| number(text, min, max)).collect::<Result<Vec<_>, _>>();
        let numbered_weekday = |text: &str| {
            let (nth, day) = text.split_at(text.find(char::is_alphabetic).unwrap_or(0));
            Ok((if nth.is_empty() { None } else { Some(number(nth, -53, 53)?) }, weekday(day)?))
        };
        match name {
            "FREQ" => {}
            "INTERVAL" => self.interval = number(value, 1, 10_000)?,
            "WKST" => self.week_start = weekday(value)?,
            "BYMONTH" => self.months = numbers(1, 12)?,
            "BYMONTHDAY" => self.month_days = numbers(-31, 31)?,
            "BYSETPOS" => self.positions = numbers(-366, 366)?,
            "BYDAY" => self.weekdays = value.split(',').map(numbered_weekday).collect::<Result<_, String>>()?,
            _ => return Err(format!("{name} is not supported; use BYDAY, BYMONTH, BYMONTHDAY or BYSETPOS")),
        }
        Ok(())
    }
}

fn weekday(text: &str) -> Result<Weekday, String> {
    let mut named = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"].into_iter().zip(Weekday::Monday.cycle_forward());
    let found = named.find_map(|(name, weekday)| (name == text).then_some(weekday));
    found.ok_or_else(|| format!("{text:?} is not one of MO, TU, WE, TH, FR, SA and SU"))
}
