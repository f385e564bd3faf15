//! Reads a test's slot, without a dependency that every handler would have to build.

use crate::sql::date::{Date, days_in};

/// Of `2027-01-04T09:00:00Z`, from 1970 on.
pub fn unix_ms(instant: &str) -> Option<u64> {
    if instant.replace(|c: char| c.is_ascii_digit(), "0") != "0000-00-00T00:00:00Z" {
        return None;
    }
    let date = instant[..10].parse::<Date>().ok().filter(|date| date.year() >= 1970)?;
    let numbers = Vec::from_iter(instant[11..].split([':', 'Z']).filter_map(|part| part.parse::<u64>().ok()));
    let [hour @ 0..24, minute @ 0..60, second @ 0..60] = numbers[..] else { return None };
    let months = (1970..).flat_map(|year| (1..=12).map(move |month| (year, month)));
    let before = months.take_while(|&at| at != (date.year(), date.month()));
    let days = before.map(|(year, month)| u64::from(days_in(year, month))).sum::<u64>() + u64::from(date.day()) - 1;
    Some((((days * 24 + hour) * 60 + minute) * 60 + second) * 1000)
}
