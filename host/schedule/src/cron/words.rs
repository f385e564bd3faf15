//! Sets of times, as people say them.

use super::bits::Bits;

pub const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
#[rustfmt::skip]
pub const MONTHS: [&str; 13] = [
    "", "January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November",
    "December",
];

/// `a, b and c`.
pub fn list(items: &[String]) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// Each number by itself, or three and more in a row as `a to b`.
pub fn spans(numbers: impl IntoIterator<Item = u32>, name: impl Fn(u32) -> String) -> Vec<String> {
    let numbers = Vec::from_iter(numbers);
    let span = |row: &[u32]| match *row {
        [first, _, .., last] => vec![format!("{} to {}", name(first), name(last))],
        _ => row.iter().copied().map(&name).collect(),
    };
    numbers.chunk_by(|a, b| a + 1 == *b).flat_map(span).collect()
}

pub fn ordinal(number: u32) -> String {
    let suffix = match (number % 10, number / 10 % 10) {
        (_, 1) | (0 | 4.., _) => "th",
        (1, _) => "st",
        (2, _) => "nd",
        (3, _) => "rd",
    };
    format!("{number}{suffix}")
}

pub fn every(step: u64, unit: &str) -> String {
    if step == 1 { format!("every {unit}") } else { format!("every {step} {unit}s") }
}

/// The step, if the set is 0 and all its multiples, and so goes on evenly into the next turn.
fn step(set: Bits, turn: u32) -> Option<u64> {
    let step = turn / set.count().max(1);
    (set.count() > 1 && turn.is_multiple_of(step) && set.members().eq((0..turn).step_by(step as usize)))
        .then_some(step.into())
}

/// Starts with `at` if it names whole times of day, and otherwise says how often.
pub fn times(seconds: Bits, minutes: Bits, hours: Bits) -> String {
    let numbers = |set: Bits| list(&spans(set.members(), |number| number.to_string()));
    let second = if seconds.0 == 1 { String::new() } else { format!(":{:02}", seconds.nth(0)) };
    if seconds.count() == 1 && minutes.count() * hours.count() <= 4 {
        let times = hours.members().flat_map(|hour| minutes.members().map(move |minute| (hour, minute)));
        return format!(
            "at {}",
            list(&Vec::from_iter(times.map(|(hour, minute)| format!("{hour:02}:{minute:02}{second}"))))
        );
    }
    let past = list(&spans(minutes.members(), |minute| format!(":{minute:02}{second}")));
    let often = match (step(seconds, 60), step(minutes, 60)) {
        (Some(step), Some(1)) => every(step, "second"),
        (Some(step), _) => format!("{} in minute {}", every(step, "second"), numbers(minutes)),
        (None, Some(step)) if seconds.0 == 1 => every(step, "minute"),
        (None, Some(step)) => format!("{} at second {}", every(step, "minute"), numbers(seconds)),
        (None, None) if seconds.count() > 1 => {
            format!("every hour in minute {} at second {}", numbers(minutes), numbers(seconds))
        }
        (None, None) => match step(hours, 24) {
            Some(step) => return format!("{} at {past}", every(step, "hour")),
            None => format!("every hour at {past}"),
        },
    };
    let (first, last) = (hours.nth(0), hours.nth(hours.count() - 1));
    match hours.count() {
        24 => often,
        count if count == last - first + 1 => format!("{often} from {first:02}:00 to {last:02}:59"),
        _ => format!("{often} in hours {}", numbers(hours)),
    }
}
