//! The two day fields: their special days, and how they combine.

use jiff::civil::Date;

use super::bits::Bits;
use super::field::{Field, number, starts_with_star};
use super::words::{WEEKDAYS, list, ordinal, spans};
use crate::Dialect;

const SUNDAY: u32 = 0;
const SATURDAY: u32 = 6;

#[derive(Clone)]
pub struct Days {
    of_month: DayField,
    of_week: DayField,
    /// Both fields are restricted, so a day need only match one.
    either: bool,
}

#[derive(Clone)]
struct DayField {
    plain: Bits,
    special: Vec<Special>,
}

/// One day that has to be worked out for each month.
#[derive(Clone, Copy)]
enum Special {
    /// `L`, `L-n`
    BeforeLast(u32),
    /// `nW`
    WorkdayNear(u32),
    /// `LW`, `L-nW`
    WorkdayNearBeforeLast(u32),
    /// `nL`
    Last { weekday: u32 },
    /// `n#k`
    Nth { weekday: u32, nth: u32 },
}

/// All that decides which days of a month match.
#[derive(Clone, Copy)]
struct Month {
    length: u32,
    first_weekday: u32,
}

impl Days {
    pub fn parse(of_month: &str, of_week: &str, dialect: Dialect) -> Result<Days, String> {
        let weekday = match dialect {
            Dialect::Unix => Field::UnixWeekday,
            Dialect::Quartz => Field::QuartzWeekday,
        };
        Ok(Days {
            of_month: DayField::parse(Field::Day, of_month)?,
            of_week: DayField::parse(weekday, of_week)?,
            either: !starts_with_star(of_month) && !starts_with_star(of_week),
        })
    }

    /// `None` for every day.
    pub fn in_words(&self) -> Option<String> {
        let specials = |field: &DayField| Vec::from_iter(field.special.iter().map(|special| special.in_words()));
        let dates = [spans(self.of_month.plain.members(), ordinal), specials(&self.of_month)].concat();
        let from_monday = (1..=7).filter(|day| self.of_week.plain.contains(day % 7));
        let weekdays = [spans(from_monday, |day| WEEKDAYS[day as usize % 7].into()), specials(&self.of_week)].concat();
        let dates = (self.of_month.plain.count() < 31).then(|| format!("on the {}", list(&dates)));
        match (dates, (self.of_week.plain.count() < 7).then(|| list(&weekdays))) {
            (Some(dates), Some(weekdays)) => {
                Some(format!("{dates} {} {weekdays}", if self.either { "or" } else { "if" }))
            }
            (dates, weekdays) => dates.or(weekdays).filter(|_| !self.either),
        }
    }

    /// The matching days of the month that begins on `first`, counted from 0.
    pub fn in_month(&self, first: Date) -> Bits {
        let month = Month {
            length: first.days_in_month().unsigned_abs().into(),
            first_weekday: first.weekday().to_sunday_zero_offset().unsigned_abs().into(),
        };
        let six_weeks = (0..6).fold(0, |weeks, _| weeks << 7 | self.of_week.plain.0);
        let by_week = six_weeks >> month.first_weekday | self.of_week.special_days(month) >> 1;
        let by_month = (self.of_month.plain.0 | self.of_month.special_days(month)) >> 1;
        Bits(if self.either { by_month | by_week } else { by_month & by_week }).below(month.length)
    }
}

impl DayField {
    fn parse(field: Field, text: &str) -> Result<DayField, String> {
        let (mut plain, mut special) = (Vec::new(), Vec::new());
        for item in field.items(text)? {
            let upper = item.to_ascii_uppercase();
            let day = match field {
                Field::Day if upper.contains(['L', 'W']) => Special::of_month(&upper),
                Field::QuartzWeekday if upper == "L" => {
                    plain.push("sat");
                    continue;
                }
                Field::UnixWeekday | Field::QuartzWeekday if upper.contains(['L', '#']) => {
                    Special::of_week(field, &upper)
                }
                _ => {
                    plain.push(item);
                    continue;
                }
            };
            special.push(day.ok_or_else(|| Special::invalid(field, item))?);
        }
        let plain = if plain.is_empty() { Vec::new() } else { field.parse(&plain.join(","))? };
        Ok(DayField { plain: plain.into_iter().collect(), special })
    }

    fn special_days(&self, month: Month) -> u64 {
        self.special.iter().filter_map(|special| special.day(month)).collect::<Bits>().0
    }
}

impl Special {
    fn in_words(self) -> String {
        let name = |weekday: u32| WEEKDAYS[weekday as usize % 7];
        let last =
            |before: u32| if before == 0 { "last day".to_owned() } else { format!("{} last day", ordinal(before + 1)) };
        match self {
            Special::BeforeLast(before) => last(before),
            Special::WorkdayNear(day) => format!("workday nearest the {}", ordinal(day)),
            Special::WorkdayNearBeforeLast(before) => format!("workday nearest the {}", last(before)),
            Special::Last { weekday } => format!("the last {} of the month", name(weekday)),
            Special::Nth { weekday, nth } => format!("the {} {} of the month", ordinal(nth), name(weekday)),
        }
    }

    fn of_month(item: &str) -> Option<Special> {
        let before_last = |text: &str| match text {
            "L" => Some(0),
            _ => number(text.strip_prefix("L-")?).filter(|&days| days <= 30),
        };
        match item.strip_suffix('W') {
            None => before_last(item).map(Special::BeforeLast),
            Some(day) if day.starts_with('L') => before_last(day).map(Special::WorkdayNearBeforeLast),
            Some(day) => Field::Day.parse_value(day).map(Special::WorkdayNear),
        }
    }

    fn of_week(field: Field, item: &str) -> Option<Special> {
        match item.split_once('#') {
            None => Some(Special::Last { weekday: field.parse_value(item.strip_suffix('L')?)? }),
            Some((weekday, nth)) => {
                let nth = number(nth).filter(|nth| (1..=5).contains(nth))?;
                Some(Special::Nth { weekday: field.parse_value(weekday)?, nth })
            }
        }
    }

    fn invalid(field: Field, item: &str) -> String {
        let problem = match field {
            Field::Day => "is not valid; write L (the last day), L-1 to L-30, LW, or 1W to 31W (the nearest workday)",
            _ => "is not valid; write one day with L or with #1 to #5, as in friL (the last Friday) or fri#2",
        };
        field.error(item, problem)
    }

    /// The day of the month, from 1, if this month has it.
    fn day(self, month: Month) -> Option<u32> {
        match self {
            Special::BeforeLast(days) => month.before_last(days),
            Special::WorkdayNear(day) => month.workday_near(day),
            Special::WorkdayNearBeforeLast(days) => month.workday_near(month.before_last(days)?),
            Special::Last { weekday } => month.nth(weekday, 5).or(month.nth(weekday, 4)),
            Special::Nth { weekday, nth } => month.nth(weekday, nth),
        }
    }
}

impl Month {
    fn day(self, day: u32) -> Option<u32> {
        (1..=self.length).contains(&day).then_some(day)
    }

    fn before_last(self, days: u32) -> Option<u32> {
        self.day(self.length.checked_sub(days)?)
    }

    fn nth(self, weekday: u32, nth: u32) -> Option<u32> {
        self.day(1 + (7 + weekday - self.first_weekday) % 7 + 7 * (nth - 1))
    }

    /// The Monday to Friday nearest to `day`, within this month.
    fn workday_near(self, day: u32) -> Option<u32> {
        match (self.first_weekday + self.day(day)? - 1) % 7 {
            SATURDAY => self.day(day - 1).or(Some(day + 2)),
            SUNDAY => self.day(day + 1).or_else(|| Some(day - 2)),
            _ => Some(day),
        }
    }
}
