//! Time zones. Their rules are those that schedules follow.

use icu_time::zone::iana::IanaParserExtended;
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use crate::data::Facts;
use crate::{Error, Result};

/// The calendar repeats itself after 400 years.
const CYCLE_SECONDS: i64 = 146_097 * 86_400;

pub struct Zone {
    /// As `resolvedOptions` spells it.
    pub name: String,
    pub id: icu_time::TimeZone,
    rules: TimeZone,
}

impl Zone {
    pub fn new(name: &str) -> Result<Zone> {
        if let Some(minutes) = fixed_minutes(name) {
            let rules = TimeZone::fixed(Offset::from_seconds(minutes * 60).map_err(Error::no_data)?);
            let name =
                format!("{}{:02}:{:02}", if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60, minutes.abs() % 60);
            return Ok(Zone { name, id: icu_time::TimeZone::UNKNOWN, rules });
        }
        let rules = rules(name)?;
        let known = IanaParserExtended::new().parse(name);
        let canonical = if known.time_zone.is_unknown() { name } else { known.canonical };
        let name = reported_name(canonical).to_owned();
        let id = if name == "UTC" { icu_time::TimeZone::from_iana_id("UTC") } else { known.time_zone };
        Ok(Zone { name, id, rules })
    }

    /// Whether clocks stay as they are for half a year before and after.
    pub fn is_steady(&self, unix_ms: i64) -> bool {
        let half_a_year = 184 * 86_400_000;
        let change = self.rules.following(instant(unix_ms - half_a_year)).next();
        change.is_none_or(|change| change.timestamp() > instant(unix_ms + half_a_year))
    }

    pub fn offset_seconds(&self, unix_ms: i64) -> i32 {
        self.rules.to_offset(instant(unix_ms)).seconds()
    }
}

fn rules(name: &str) -> Result<TimeZone> {
    let rules = TimeZone::get(name).ok().filter(|rules| !rules.is_unknown());
    rules.ok_or_else(|| Error::Range(format!("Invalid time zone specified: {name}")))
}

fn reported_name(canonical: &str) -> &str {
    match canonical {
        "Etc/UTC" | "Etc/GMT" => "UTC",
        _ => Facts::world().get(&format!("zone/{canonical}")).unwrap_or(canonical),
    }
}

/// `+01`, `+0130` or `+01:30`.
fn fixed_minutes(name: &str) -> Option<i32> {
    let pair = |tens: u8, ones: u8| Some((char::from(tens).to_digit(10)? * 10 + char::from(ones).to_digit(10)?) as i32);
    let (sign, hours, minutes) = match *name.as_bytes() {
        [sign @ (b'+' | b'-'), a, b] => (sign, pair(a, b)?, 0),
        [sign @ (b'+' | b'-'), a, b, c, d] | [sign @ (b'+' | b'-'), a, b, b':', c, d] => {
            (sign, pair(a, b)?, pair(c, d)?)
        }
        _ => return None,
    };
    (hours < 24 && minutes < 60).then_some((hours * 60 + minutes) * if sign == b'-' { -1 } else { 1 })
}

/// A JavaScript date can lie far beyond jiff's year 9999. It gets the offset of the same day in an earlier cycle.
fn instant(unix_ms: i64) -> Timestamp {
    let (second, last_cycle) = (unix_ms.div_euclid(1000), 18 * CYCLE_SECONDS);
    let second = if second > last_cycle { last_cycle + second % CYCLE_SECONDS } else { second };
    Timestamp::from_second(second).unwrap_or(Timestamp::MIN)
}

/// A zone's offset from UTC in seconds, with the first instant at which it holds and the first at which it may not.
pub fn utc_offset(zone: &str, unix_ms: f64) -> Result<(i32, f64, f64)> {
    let (rules, at) = (rules(zone)?, instant(unix_ms as i64));
    let offset = rules.to_offset(at).seconds();
    if at.as_second() != (unix_ms as i64).div_euclid(1000) {
        return Ok((offset, unix_ms, unix_ms + 1.0));
    }
    let next_second = Timestamp::from_second(at.as_second() + 1).unwrap_or(at);
    let from = rules.preceding(next_second).next().map(|change| change.timestamp().as_millisecond() as f64);
    let until = rules.following(at).next().map(|change| change.timestamp().as_millisecond() as f64);
    Ok((offset, from.unwrap_or(f64::NEG_INFINITY), until.unwrap_or(f64::INFINITY)))
}

/// The zones that stand for a place, sorted.
pub fn time_zones() -> Vec<String> {
    let zones = IanaParserExtended::new().iter().map(|zone| zone.canonical);
    let places = zones.filter(|name| name.contains('/') && !name.starts_with("Etc/") && rules(name).is_ok());
    let mut names: Vec<_> = places.map(|name| reported_name(name).to_owned()).collect();
    names.sort();
    names
}
