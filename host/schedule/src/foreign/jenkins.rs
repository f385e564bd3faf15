//! Jenkins's `H`, and the `~` of cronie and OpenBSD. Each stands for a value that the scheduler picks to spread its
//! jobs, which is what `jitter` does here.

use std::time::Duration;

use wasmcron_model::duration;

/// The values that may be picked in each field. Every month has 28 days.
const BOUNDS: [(u32, u32); 5] = [(0, 59), (0, 23), (1, 28), (1, 12), (0, 6)];

pub fn refuse(text: &str) -> Result<(), String> {
    let fields: Vec<&str> = text.split_whitespace().collect();
    let Ok(fields) = <[&str; 5]>::try_from(fields) else { return Ok(()) };
    let settled = [0, 1, 2, 3, 4].map(|index| settle(fields[index], BOUNDS[index]));
    if settled.iter().all(|(_, choices)| choices.is_none()) {
        return Ok(());
    }
    let whose = if text.contains('~') { "the ~ of cronie and OpenBSD" } else { "Jenkins's H" };
    let minutes = match (settled[0].1, settled[1].1) {
        (Some(60), Some(hours)) => 60 * hours,
        (minutes, _) => minutes.unwrap_or(0),
    };
    let jitter = duration::format(Duration::from_secs(60 * u64::from(minutes)));
    let spread =
        if minutes > 1 { format!(", and jitter = \"{jitter}\" to spread jobs as it does") } else { String::new() };
    let needs_both = !text.contains('~') && !settled[2].0.starts_with('*') && !settled[4].0.starts_with('*');
    let days = if needs_both { "; a day then has to match only one day field, so for both write an RRULE" } else { "" };
    Err(format!("{text:?} has {whose}; write {:?}{spread}{days}", settled.map(|(field, _)| field).join(" ")))
}

/// The field with the earliest choice made, and the number of choices if it had any.
fn settle(field: &str, bounds: (u32, u32)) -> (String, Option<u32>) {
    let mut choices = None;
    let items = field.split(',').map(|item| {
        let (range, step) = item.split_once('/').map_or((item, None), |(range, step)| (range, step.parse().ok()));
        let Some((first, last)) = open_range(range, bounds) else { return item.to_owned() };
        choices = Some(step.unwrap_or(last - first + 1).min(60));
        match step {
            None => first.to_string(),
            Some(step) if (first, last) == bounds && last != 28 => format!("*/{step}"),
            Some(step) => format!("{first}-{last}/{step}"),
        }
    });
    (items.collect::<Vec<_>>().join(","), choices)
}

/// The ends of `H`, `H(a-b)` or `a~b`.
fn open_range(text: &str, (min, max): (u32, u32)) -> Option<(u32, u32)> {
    let (first, last) = match text.strip_prefix(['H', 'h']) {
        Some("") => ("", ""),
        Some(range) => range.strip_prefix('(')?.strip_suffix(')')?.split_once('-')?,
        None => text.split_once('~')?,
    };
    let end = |text: &str, open: u32| if text.is_empty() { Some(open) } else { text.parse::<u8>().ok().map(u32::from) };
    end(first, min).zip(end(last, max)).filter(|(first, last)| first <= last)
}
