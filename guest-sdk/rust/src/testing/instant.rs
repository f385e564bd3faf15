//! Reads a test's slot, without a dependency that every handler would have to build.

/// Of `2027-01-04T09:00:00Z`, from 1970 on.
pub fn unix_ms(instant: &str) -> Option<u64> {
    if instant.replace(|c: char| c.is_ascii_digit(), "0") != "0000-00-00T00:00:00Z" {
        return None;
    }
    let numbers = Vec::from_iter(instant.split(['-', 'T', ':', 'Z']).filter_map(|part| part.parse::<u64>().ok()));
    let [year @ 1970..=9999, month @ 1..=12, day @ 1..=31, hour @ 0..24, minute @ 0..60, second @ 0..60] = numbers[..]
    else {
        return None;
    };
    let days_before = (1970..=year).flat_map(|y| (1..=12).map(move |m| (y, m))).take_while(|&at| at != (year, month));
    let days = days_before.map(|(year, month)| days_in(year, month)).sum::<u64>() + day - 1;
    (day <= days_in(year, month)).then_some((((days * 24 + hour) * 60 + minute) * 60 + second) * 1000)
}

fn days_in(year: u64, month: u64) -> u64 {
    match month {
        2 => 28 + u64::from(year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400))),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}
