//! Days of the calendar, without a dependency that every handler would have to build.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

const MICROS_PER_DAY: i64 = 86_400_000_000;

/// A value of SQL's type `date`. It is parsed from, and displayed as, `2027-01-04`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date {
    year: u16,
    month: u8,
    day: u8,
}

impl Date {
    /// Fails unless there is such a day, in the years 1 to 9999.
    pub fn new(year: u16, month: u8, day: u8) -> Result<Date> {
        let date = Date { year, month, day };
        let exists =
            (1..=9999).contains(&year) && (1..=12).contains(&month) && (1..=days_in(year, month)).contains(&day);
        if exists { Ok(date) } else { Err(Error::new(format_args!("there is no day {date}"))) }
    }

    pub fn year(self) -> u16 {
        self.year
    }

    /// From 1.
    pub fn month(self) -> u8 {
        self.month
    }

    pub fn day(self) -> u8 {
        self.day
    }

    fn from_unix_days(days: i64) -> Option<Date> {
        let days_before = |year: i64| 365 * (year - 1) + (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400;
        let days = Some(days + days_before(1970)).filter(|days| *days >= 0)?;
        let year = (days / 366 + 1..=9999).find(|year| days < days_before(year + 1))?;
        let (mut month, mut day) = (1, days - days_before(year) + 1);
        while day > days_in(year as u16, month).into() {
            day -= i64::from(days_in(year as u16, month));
            month += 1;
        }
        Some(Date { year: year as u16, month, day: day as u8 })
    }
}

pub(crate) fn days_in(year: u16, month: u8) -> u8 {
    match month {
        2 => 28 + u8::from(year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400))),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04}-{:02}-{:02}", self.year, self.month, self.day)
    }
}

impl FromStr for Date {
    type Err = Error;

    fn from_str(text: &str) -> Result<Date> {
        if text.replace(|c: char| c.is_ascii_digit(), "0") != "0000-00-00" {
            return Err(Error::new("a date is written as in 2027-01-04"));
        }
        Date::new(text[..4].parse()?, text[5..7].parse()?, text[8..].parse()?)
    }
}

/// Microseconds since the Unix epoch as RFC 3339, in the years 1 to 9999.
pub(super) fn format_timestamp(micros: i64) -> Option<String> {
    let date = Date::from_unix_days(micros.div_euclid(MICROS_PER_DAY))?;
    let micros = micros.rem_euclid(MICROS_PER_DAY);
    let (seconds, fraction) = (micros / 1_000_000, micros % 1_000_000);
    Some(format!("{date}T{:02}:{:02}:{:02}.{fraction:06}Z", seconds / 3600, seconds / 60 % 60, seconds % 60))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_day_that_exists_is_parsed() {
        assert_eq!("2028-02-29".parse::<Date>().unwrap(), Date::new(2028, 2, 29).unwrap());
        for text in ["2027-02-29", "2100-02-29", "0000-01-01", "2027-13-01", "2027-1-4", "2027-01-04 09:00", "é"] {
            assert!(text.parse::<Date>().is_err(), "{text}");
        }
    }

    #[test]
    fn an_instant_is_spelled_in_utc() {
        for (micros, text) in [
            (-62_135_596_800_000_000, "0001-01-01T00:00:00.000000Z"),
            (-1, "1969-12-31T23:59:59.999999Z"),
            (951_782_400_000_000, "2000-02-29T00:00:00.000000Z"),
            (1_799_053_200_000_001, "2027-01-04T09:00:00.000001Z"),
            (253_402_300_799_000_000, "9999-12-31T23:59:59.000000Z"),
        ] {
            assert_eq!(format_timestamp(micros).unwrap(), text);
        }
        assert_eq!([i64::MIN, -62_135_596_800_000_001, i64::MAX].map(format_timestamp), [None, None, None]);
    }
}
