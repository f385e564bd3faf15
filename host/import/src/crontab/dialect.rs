//! The programs that read crontabs, and what a line's schedule means to each.

use wasmcron_model::keywords;

use super::line::{Entry, When};
use super::shell::is_in;
use crate::days::{self, map_items};

keywords! {
    /// The program that a crontab was written for.
    pub enum Dialect {
        /// Debian's cron, cronie and the BSDs' descend from it.
        Vixie = "vixie",
        BusyBox = "busybox",
        Supercronic = "supercronic",
        Anacron = "anacron",
    }
}

/// The keys of a job file that say when it is due.
#[derive(Default)]
pub struct Timing {
    /// `None` for `@reboot`.
    pub schedule: Option<String>,
    pub is_quartz: bool,
    pub offset_minutes: Option<u32>,
    pub note: Option<String>,
}

impl Dialect {
    /// The dialect that the lines give away, and how.
    pub(super) fn detect(entries: &[Entry]) -> Option<(Dialect, &'static str)> {
        let has_year = |entry: &Entry| match &entry.when {
            When::Fields(fields) => fields.len() == 7 || fields.get(5).is_some_and(|year| starts_with_year(year)),
            _ => false,
        };
        if !entries.is_empty() && entries.iter().all(|entry| matches!(entry.when, When::Anacron { .. })) {
            Some((Dialect::Anacron, "its lines have a period, a delay and a name"))
        } else if entries.iter().any(has_year) {
            Some((Dialect::Supercronic, "a line has a field for the year"))
        } else if entries.iter().any(|entry| entry.rest.contains("/etc/periodic/15min")) {
            Some((Dialect::BusyBox, "it runs Alpine's /etc/periodic"))
        } else {
            None
        }
    }

    pub(super) fn program(self) -> &'static str {
        match self {
            Dialect::Vixie => "cron",
            Dialect::BusyBox => "BusyBox",
            Dialect::Supercronic => "supercronic",
            Dialect::Anacron => "anacron",
        }
    }

    /// `start_hour` is the first of anacron's `START_HOURS_RANGE`.
    pub(super) fn timing(self, when: &When, start_hour: u32) -> Result<Timing, String> {
        match (self, when) {
            (Dialect::Anacron, When::Anacron { period, delay, .. }) => anacron(period, start_hour, *delay),
            (Dialect::Anacron, _) => Err("write a period, a delay in minutes, a name and the command".to_owned()),
            (_, When::Anacron { .. }) => Err("this looks like a line of an anacrontab, with a period, a delay and a \
                name; import those from a file of their own with --dialect anacron, or write five time fields"
                .to_owned()),
            (_, When::Macro(text)) if text.eq_ignore_ascii_case("@reboot") => Ok(Timing::default()),
            (_, When::Macro(text)) => Ok(Timing::of(text.clone())),
            (Dialect::Supercronic, When::Fields(fields)) => Ok(supercronic(fields).instead_of(fields, self)),
            (_, When::Fields(fields)) if fields.len() > 5 => Err("this line has more than five time fields; if the \
                last is the year, add --dialect supercronic, and if six start with seconds, also put a * after them"
                .to_owned()),
            (Dialect::BusyBox, When::Fields(fields)) => Ok(busybox(fields).instead_of(fields, self)),
            (Dialect::Vixie, When::Fields(fields)) => Ok(Timing::of(fields.join(" "))),
        }
    }
}

impl Timing {
    fn of(schedule: String) -> Timing {
        Timing { schedule: Some(schedule), ..Timing::default() }
    }

    fn instead_of(self, fields: &[&str], dialect: Dialect) -> Timing {
        let (old, program) = (fields.join(" "), dialect.program());
        let new = self.schedule.as_ref().filter(|new| **new != old);
        Timing { note: new.map(|new| format!("what {program} means by {old:?} is written {new:?} here")), ..self }
    }
}

fn starts_with_year(field: &str) -> bool {
    field.bytes().take_while(u8::is_ascii_digit).count() == 4
}

/// Six fields end with the year, and seven also start with seconds.
fn supercronic(fields: &[&str]) -> Timing {
    let (second, fields) = if fields.len() == 7 { (Some(fields[0]), &fields[1..]) } else { (None, fields) };
    let (day, weekday) = days::from_go(&fields[2].replace('?', "*"), &fields[4].replace('?', "*"));
    let times = format!("{} {} {day} {}", fields[0], fields[1], fields[3]);
    match (second, fields.get(5).filter(|year| !is_in("* ?", year))) {
        (None, None) => Timing::of(format!("{times} {weekday}")),
        (Some(second), None) => Timing::of(format!("{second} {times} {weekday}")),
        (second, Some(year)) => {
            let schedule = format!("{} {times} {} {year}", second.unwrap_or("0"), map_items(&weekday, with_names));
            Timing { is_quartz: true, ..Timing::of(schedule) }
        }
    }
}

/// Only the quartz dialect has years, and it numbers weekdays otherwise.
fn with_names(item: &str) -> String {
    let (days, rest) = item.split_at(item.find(['/', '#']).unwrap_or(item.len()));
    let names = ["sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun"];
    let name = |c: char| c.to_digit(8).map_or(c.to_string(), |day| names[day as usize].to_owned());
    days.replace("0-7", "0-6").chars().map(name).collect::<String>() + rest
}

/// BusyBox counts the days of the month from 0, takes `5/10` for 5, and goes by the days that a field matches to tell
/// whether it is restricted.
fn busybox(fields: &[&str]) -> Timing {
    let single = |item: &str| match item.split_once('/') {
        Some((value, _)) if !value.contains(['*', '-']) => value.to_owned(),
        _ => item.to_owned(),
    };
    let [minute, hour, day, month, weekday] = [0, 1, 2, 3, 4].map(|index| map_items(fields[index], single));
    let day = map_items(&day, |item| match item.strip_prefix("*/") {
        Some(step) if step != "1" => format!("{step}-31/{step}"),
        _ => item.to_owned(),
    });
    let is_whole_week = is_in("0-6 0-7 1-7 sun-sat mon-sun", &weekday.to_ascii_lowercase());
    let (day, weekday) = days::with_either_day(&day, if is_whole_week && day != "*" { "*" } else { &weekday });
    Timing::of(format!("{minute} {hour} {day} {month} {weekday}"))
}

/// Anacron counts from a job's last run, and starts it when anacron itself is started. A schedule needs a time of day.
fn anacron(period: &str, start_hour: u32, delay: u32) -> Result<Timing, String> {
    let minutes = start_hour.saturating_mul(60).saturating_add(delay) % (24 * 60);
    let (hour, minute) = (minutes / 60, minutes % 60);
    let (days, when) = match period {
        "1" | "@daily" => ("* * *", "every day"),
        "7" | "@weekly" => ("* * sun", "on Sundays"),
        "@monthly" => ("1 * *", "on the 1st of each month"),
        "@yearly" | "@annually" => ("1 1 *", "on 1 January"),
        "0" => return Err("a period of 0 runs whenever anacron does; write a number of days".to_owned()),
        _ => {
            let note = format!("anacron sets no time, so this runs every {period} days at {hour:02}:{minute:02} UTC");
            let timing = Timing::of(format!("@every {period}d"));
            return Ok(Timing { offset_minutes: Some(minutes), note: Some(note), ..timing });
        }
    };
    let note = format!("anacron sets no time, so this runs {when} at {hour:02}:{minute:02}");
    Ok(Timing { note: Some(note), ..Timing::of(format!("{minute} {hour} {days}")) })
}
