//! A recurrence rule of RFC 5545 with its start, as in `DTSTART:20270108T090000 RRULE:FREQ=WEEKLY;INTERVAL=2`.
//!
//! The rule gives the days, as it does for a calendar. Times of day and daylight saving are as for a cron expression.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use wasmcron_model::Time;

use crate::calendar::{HORIZON, Recurrence, Stamp, known_zone};
use crate::cron::{Cron, Field};
use crate::moment::TICK;
use crate::{Moment, Slots, zone};

const EXAMPLE: &str = "as in \"DTSTART:20270108T090000 RRULE:FREQ=WEEKLY;INTERVAL=2\"";

#[derive(Clone)]
pub struct Rrule {
    cron: Cron,
    start: DateTime,
    /// No slot lies outside these two.
    first: Time,
    last: Time,
    has_end: bool,
}

pub fn is_rule(text: &str) -> bool {
    ["DTSTART", "RRULE", "FREQ="].iter().any(|word| text.to_ascii_uppercase().contains(word))
}

/// The canonical spelling of a rule, and the zone that its start names. The spelling names none.
pub fn normalize(text: &str) -> Result<(String, Option<TimeZone>), String> {
    if text.contains(char::is_control) {
        return Err(format!("{text:?} has a control character; remove it"));
    }
    let upper = text.to_ascii_uppercase();
    if let Some(name) = ["EXDATE", "EXRULE", "RDATE"].into_iter().find(|name| upper.contains(name)) {
        return Err(format!("a schedule takes no {name}; list the times to leave out in `except`"));
    }
    let missing =
        || format!("an RRULE needs a start, which sets its time of day and what INTERVAL counts from, {EXAMPLE}");
    let at = upper.find("DTSTART").ok_or_else(missing)?;
    // The start is a line of its own, or as some libraries write it, a part of the rule.
    let value_at =
        at + upper[at..].find(if upper[at..].starts_with("DTSTART=") { '=' } else { ':' }).ok_or_else(missing)? + 1;
    let end = upper[value_at..].find([' ', ';', '\\']).map_or(upper.len(), |length| value_at + length);
    let start = Stamp::plain(&upper[value_at..end])?;
    if !(1970..=HORIZON.year()).contains(&start.wall.year()) {
        return Err(format!("DTSTART must be in the years 1970 to {}", HORIZON.year()));
    }
    let named = upper[at..value_at].find("TZID=").map(|offset| {
        let id =
            text[at + offset + "TZID=".len()..value_at - 1].split(';').next().unwrap_or_default().trim_matches('"');
        known_zone(id).map_or_else(|| zone::find(id), Ok)
    });
    let rest = format!("{};{}", &upper[..at], &upper[end..]).replace("\\N", "").replace("RRULE:", "").replace(' ', "");
    let parts = Vec::from_iter(rest.split(';').filter(|part| !part.is_empty()));
    let text = format!("DTSTART:{} RRULE:{}", start.wall.strftime("%Y%m%dT%H%M%S"), parts.join(";"));
    Ok((text, start.zone.or(named.transpose()?)))
}

impl Rrule {
    /// Expects the canonical spelling.
    pub fn parse(text: &str, zone: &TimeZone) -> Result<Rrule, String> {
        let parts = text.strip_prefix("DTSTART:").and_then(|rest| rest.split_once(" RRULE:"));
        let (start, rule) = parts.ok_or_else(|| format!("write a start and a rule, {EXAMPLE}"))?;
        let start = Stamp::plain(start)?.wall;
        let (times, rule) = take_times(rule, start)?;
        let Recurrence { rule, count, until } = Recurrence::parse(&rule)?;
        let last = match &until {
            Some(Stamp { wall, is_date: true, .. }) => Moment::Date(wall.date()).extent(zone).end - TICK,
            Some(until) => until.instant(zone).into(),
            None => Time::MAX,
        };
        let (first, last) =
            (Moment::Local(start).start(zone).into(), last.min(Moment::Date(HORIZON).extent(zone).end - TICK));
        let cron = Cron::recurring(rule, start.date(), times, zone);
        let mut rrule = Rrule { cron, start, first, last, has_end: count.is_some() || until.is_some() };
        if rrule.batches(Time::EPOCH, Time::MAX).next().is_none() {
            return Err(format!("{text:?} can never fire, because no date fits it; change its days, or its end"));
        }
        rrule.last = count.and_then(|count| rrule.nth(count as u64)).unwrap_or(last);
        Ok(rrule)
    }

    /// The slots in `(after, until]`, in order, up to a month of them at a time.
    pub fn batches(&self, after: Time, until: Time) -> impl Iterator<Item = Slots> {
        self.cron.batches(after.max(self.first - TICK), until.min(self.last))
    }

    /// Counts from 1. It finds the slot's batch, and then halves that.
    fn nth(&self, mut rank: u64) -> Option<Time> {
        let mut batches = self.batches(Time::EPOCH, Time::MAX);
        let mut batch = batches.next()?;
        while rank > batch.count {
            (rank, batch) = (rank - batch.count, batches.next()?);
        }
        let (before, mut low, mut high) = (batch.first - TICK, batch.first - TICK, batch.last);
        while high.since(low) > TICK {
            let middle = Time::from_micros(low.micros().midpoint(high.micros()));
            let count: u64 = self.batches(before, middle).map(|slots| slots.count).sum();
            *if count < rank { &mut low } else { &mut high } = middle;
        }
        Some(high)
    }

    pub fn in_words(&self) -> String {
        let until = self.has_end.then(|| format!(" to {}", self.cron.zone().to_datetime(self.last.into()).date()));
        format!("{}, from {}{}", self.cron.in_words(), self.start.date(), until.unwrap_or_default())
    }
}

/// The hours, minutes and seconds, which are those of the start unless the rule lists them, and the rest of the rule.
fn take_times(rule: &str, start: DateTime) -> Result<([Vec<u32>; 3], String), String> {
    let mut times = [start.hour(), start.minute(), start.second()].map(|value| vec![u32::from(value.unsigned_abs())]);
    let (mut fields, mut rest) = ([Field::Hour, Field::Minute, Field::Second].map(Some), Vec::new());
    for part in rule.split(';') {
        let (name, value) = part.split_once('=').unwrap_or((part, ""));
        if name == "FREQ" && ["HOURLY", "MINUTELY", "SECONDLY"].contains(&value) {
            let interval = rule.split(';').find_map(|part| part.strip_prefix("INTERVAL=")?.parse::<u32>().ok());
            let every = format!("@every {}{}", interval.unwrap_or(1), value[..1].to_ascii_lowercase());
            return Err(format!(
                "{part} is not supported; write {every:?} with an offset, or FREQ=DAILY with BYHOUR and BYMINUTE"
            ));
        }
        match ["BYHOUR", "BYMINUTE", "BYSECOND"].iter().position(|known| *known == name) {
            Some(index) => {
                let field = fields[index].take().ok_or_else(|| format!("{name} is given twice; remove one"))?;
                let values = value.split(',').map(|item| field.parse_value(item).ok_or_else(|| field.invalid(item)));
                times[index] = values.collect::<Result<_, _>>()?;
            }
            None => rest.push(part),
        }
    }
    if rule.contains("BYSETPOS") && times.iter().any(|values| values.len() > 1) {
        return Err("BYSETPOS is supported with one time of day only; make a job of each time".to_owned());
    }
    Ok((times, rest.join(";")))
}
