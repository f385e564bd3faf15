//! Durations as people write them: `500ms`, `90s`, `1h30m`, `2d`, `90 seconds`, `1.5h`.
//!
//! Also a serde adapter: `#[serde(with = "wasmcron_model::duration")]`.

use std::fmt::Write;
use std::time::Duration;

use jiff::SpanRelativeTo;
use jiff::fmt::friendly::SpanParser;
use serde::{Deserialize, Deserializer, Serializer};

/// About a hundred years.
pub const MAX: Duration = Duration::from_secs(36_500 * 86_400);

/// Reads a duration. The error is a sentence that names the fix.
pub fn parse(text: &str) -> Result<Duration, String> {
    let lower = text.split_whitespace().collect::<Vec<_>>().join(" ").to_ascii_lowercase();
    if may_group_thousands(&lower) {
        return Err(format!("the comma in {text:?} may mean thousands or a fraction; leave it out, or write a point"));
    }
    if may_mean_months(text) {
        return Err(format!("the M in {text:?} may mean months or minutes; write m for minutes, or days as in 180d"));
    }
    if lower == "0" {
        return Ok(Duration::ZERO);
    }
    let span = SpanParser::new()
        .parse_span(&lower)
        .map_err(|_| format!("{text:?} is not a duration; write a number and a unit, as in 500ms, 90s, 1h30m or 2d"))?;
    let signed = span
        .to_duration(SpanRelativeTo::days_are_24_hours())
        .map_err(|_| format!("{text:?} has no fixed length; write it in days, as in 30d"))?;
    match Duration::try_from(signed) {
        Err(_) => Err(format!("{text:?} is negative; a duration must be zero or more")),
        Ok(duration) if duration > MAX => Err(format!("{text:?} is too long; the limit is {}", format(MAX))),
        Ok(duration) if duration.subsec_nanos() % 1_000_000 != 0 => {
            Err(format!("{text:?} is too fine; write whole milliseconds, as in 250ms"))
        }
        Ok(duration) => Ok(duration),
    }
}

/// systemd, ISO 8601 and others write months as `M`. Only after hours or before seconds is it surely minutes.
fn may_mean_months(text: &str) -> bool {
    let units: Vec<&str> = text.split(|c: char| !c.is_alphabetic()).filter(|unit| !unit.is_empty()).collect();
    units.contains(&"M") && !units.iter().any(|unit| unit.starts_with(['h', 'H', 's', 'S']))
}

fn may_group_thousands(text: &str) -> bool {
    text.split(',').zip(text.split(',').skip(1)).any(|(before, after)| {
        before.ends_with(|c: char| c.is_ascii_digit()) && after.bytes().take_while(u8::is_ascii_digit).count() == 3
    })
}

/// The one canonical spelling, to the millisecond: `1d`, `1h30m`, `1s500ms`.
pub fn format(duration: Duration) -> String {
    let mut rest = duration.as_millis();
    let mut text = String::new();
    for (unit, millis) in [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)] {
        if rest >= millis {
            let _ = write!(text, "{}{unit}", rest / millis);
            rest %= millis;
        }
    }
    if text.is_empty() { "0s".to_owned() } else { text }
}

pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&format(*duration))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    parse(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_duration_agree() {
        for (text, canonical) in [
            ("500ms", "500ms"),
            ("90s", "1m30s"),
            (" 90 Seconds ", "1m30s"),
            ("90\u{a0}seconds", "1m30s"),
            ("1.5h", "1h30m"),
            ("1,5h", "1h30m"),
            ("1h 30m", "1h30m"),
            ("1H30M", "1h30m"),
            ("6 MIN", "6m"),
            ("24h", "1d"),
            ("2w", "14d"),
            ("0", "0s"),
            ("36500d", "36500d"),
        ] {
            let duration = parse(text).unwrap();
            assert_eq!(format(duration), canonical);
            assert_eq!(parse(canonical), Ok(duration));
        }
    }

    #[test]
    fn each_refusal_names_its_cause() {
        for (text, cause) in [
            ("90", "a number and a unit"),
            ("", "a number and a unit"),
            ("1 month", "no fixed length"),
            ("6M", "months or minutes"),
            ("1.5 M", "months or minutes"),
            ("1d6M", "months or minutes"),
            ("6mo", "no fixed length"),
            ("1,500s", "thousands or a fraction"),
            ("-5s", "negative"),
            ("36501d", "too long"),
            ("10us", "whole milliseconds"),
        ] {
            assert!(parse(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
