//! One field of an expression as a set of numbers.
//!
//! The `cron` crate reads ordinary fields and all names. This file adds what it lacks: ranges that
//! wrap, names beside numbers or before a step, steps larger than the field, Unix weekday numbers,
//! years past 2100, and errors that name the fix.

use ::cron::TimeUnitSpec;

/// A field and its values. Weekdays come out as 0 (Sunday) to 6, in both dialects.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Second,
    Minute,
    Hour,
    Day,
    Month,
    UnixWeekday,
    QuartzWeekday,
    Year,
}

/// Whether a field counts as unrestricted, for the day rule and the daylight-saving rule.
/// As in Vixie cron, only its first character is looked at.
pub fn starts_with_star(text: &str) -> bool {
    text.starts_with(['*', '?'])
}

/// A number in plain digits.
pub fn number(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

impl Field {
    /// The values of a list such as `1,10-20/2`, in any order and perhaps more than once.
    pub fn parse(self, text: &str) -> Result<Vec<u32>, String> {
        if let Some(values) = self.parse_ordinary(text) {
            return Ok(values);
        }
        let mut values = Vec::new();
        for item in self.items(text)? {
            values.extend(self.parse_item(item)?);
        }
        Ok(values)
    }

    pub fn items(self, text: &str) -> Result<impl Iterator<Item = &str>, String> {
        if text.split(',').any(str::is_empty) {
            return Err(self.error(text, "has a stray comma; write a list without blanks, as in 1,2,5"));
        }
        Ok(text.split(','))
    }

    /// A single number or name.
    pub fn parse_value(self, text: &str) -> Option<u32> {
        self.as_written(text).map(|value| self.normalize(value))
    }

    pub fn error(self, text: &str, problem: &str) -> String {
        let name = match self {
            Field::Second => "second",
            Field::Minute => "minute",
            Field::Hour => "hour",
            Field::Day => "day of month",
            Field::Month => "month",
            Field::UnixWeekday | Field::QuartzWeekday => "day of week",
            Field::Year => "year",
        };
        format!("{name} {text:?} {problem}")
    }

    pub fn invalid(self, item: &str) -> String {
        let (min, max) = self.bounds();
        let more = match self {
            Field::Day => ", or L, L-2, LW or 15W",
            Field::Month => " or a name such as jan",
            Field::UnixWeekday => " (both are Sunday) or a name such as mon, or friL or fri#2",
            Field::QuartzWeekday => " (1 is Sunday) or a name such as mon, or friL or fri#2",
            _ => "",
        };
        self.error(item, &format!("is not valid; write values from {min} to {max}{more}"))
    }

    /// What the `cron` crate makes of this field, unless it refuses it, would misread it or is not needed.
    fn parse_ordinary(self, text: &str) -> Option<Vec<u32>> {
        let column = match self {
            // Most fields are this simple, and every job record that is read gets parsed.
            _ if text == "*" || number(text).is_some() => return None,
            // The crate would read on into the next field.
            _ if text.ends_with(',') => return None,
            Field::UnixWeekday if text.contains(|c: char| c.is_ascii_digit()) => return None,
            Field::Year => return None,
            Field::Second => 0,
            Field::Minute => 1,
            Field::Hour => 2,
            Field::Day => 3,
            Field::Month => 4,
            Field::UnixWeekday | Field::QuartzWeekday => 5,
        };
        // It only parses whole expressions.
        let mut columns = ["*"; 7];
        columns[column] = text;
        let parsed = ::cron::Schedule::try_from(columns.join(" ")).ok()?;
        Some(match self {
            Field::Second => parsed.seconds().iter().collect(),
            Field::Minute => parsed.minutes().iter().collect(),
            Field::Hour => parsed.hours().iter().collect(),
            Field::Day => parsed.days_of_month().iter().collect(),
            Field::Month => parsed.months().iter().collect(),
            _ => parsed.days_of_week().iter().map(|weekday| weekday - 1).collect(),
        })
    }

    /// One of `*`, `a` and `a-b`, with or without `/step`.
    fn parse_item(self, item: &str) -> Result<impl Iterator<Item = u32>, String> {
        let (min, max) = self.bounds();
        let value = |text| self.as_written(text).ok_or_else(|| self.invalid(item));
        let (range, step) = item.split_once('/').map_or((item, None), |(range, step)| (range, Some(step)));
        let (first, mut last) = match range.split_once('-') {
            Some((first, last)) => (value(first)?, value(last)?),
            None if matches!(range, "*" | "?") => (min, max),
            None if step.is_some() => (value(range)?, max),
            None => value(range).map(|value| (value, value))?,
        };
        let step = step.map_or(Some(1), number).filter(|&step| step > 0);
        let step = step.ok_or_else(|| self.error(item, "has a bad step; write a number from 1 up, as in */5"))?;
        if last < first {
            if self == Field::Year {
                return Err(self.error(item, &format!("runs backwards; write {last}-{first}")));
            }
            last += self.period();
        }
        Ok((first..=last).step_by(step as usize).map(move |value| self.normalize(value)))
    }

    /// A number or a name, in the dialect's own numbering.
    fn as_written(self, text: &str) -> Option<u32> {
        let (min, max) = self.bounds();
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            return number(text).filter(|value| (min..=max).contains(value));
        }
        let value = self.parse_ordinary(text)?.pop()?;
        Some(if self == Field::QuartzWeekday { value + 1 } else { value })
    }

    /// Brings a value that ran past the field's end back into it, and Sunday to 0.
    fn normalize(self, value: u32) -> u32 {
        let (min, _) = self.bounds();
        let position = (value - min) % self.period();
        if self == Field::QuartzWeekday { position } else { min + position }
    }

    fn period(self) -> u32 {
        let (min, max) = self.bounds();
        if self == Field::UnixWeekday { 7 } else { max - min + 1 }
    }

    fn bounds(self) -> (u32, u32) {
        match self {
            Field::Second | Field::Minute => (0, 59),
            Field::Hour => (0, 23),
            Field::Day => (1, 31),
            Field::Month => (1, 12),
            Field::UnixWeekday => (0, 7),
            Field::QuartzWeekday => (1, 7),
            Field::Year => (1970, 2199),
        }
    }
}
