//! What goes into a parameter and comes out of a column.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::bounds::VALUE_BYTES;

/// A column of any other type arrives as `Text`, and `Text` is accepted for any type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value {
    Null,
    Boolean(bool),
    Integer(i64),
    Real(f64),
    Text(String),
    Bytes(Vec<u8>),
    Decimal(String),
    /// Microseconds since the Unix epoch.
    Timestamp(i64),
    Uuid(String),
    /// Where Postgres expects an array, a JSON array is sent as one.
    Json(String),
    /// A date is spelled as in `2027-01-04`.
    Date(String),
    /// Only a cursor returns one. A result that is returned whole has its text.
    Array(Box<Array>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Array {
    pub elements: Vec<Value>,
    /// The array in the database's own spelling. It is empty for an array within an array.
    pub text: String,
}

impl Value {
    /// Text if it is UTF-8, so that nothing is lost.
    pub(crate) fn from_utf8(bytes: &[u8], text: impl FnOnce(String) -> Value) -> Value {
        String::from_utf8(bytes.to_vec()).map_or_else(|error| Value::Bytes(error.into_bytes()), text)
    }

    /// A time with no zone is in UTC. What is no instant, such as `infinity`, stays text.
    pub(crate) fn parse_timestamp(text: String) -> Value {
        let in_utc = |_| text.parse().and_then(|time: DateTime| Offset::UTC.to_timestamp(time));
        match text.parse::<Timestamp>().or_else(in_utc) {
            Ok(instant) => Value::Timestamp(instant.as_microsecond()),
            Err(_) => Value::Text(text),
        }
    }

    /// What is no day from the year 1 to 9999, such as `infinity`, stays text.
    pub(crate) fn parse_date(text: String) -> Value {
        let is_date = text.parse().is_ok_and(|date: Date| date.year() > 0 && date.to_string() == text);
        if is_date { Value::Date(text) } else { Value::Text(text) }
    }

    /// What it counts for in a result.
    pub(crate) fn size(&self) -> usize {
        let heap_bytes = match self {
            Value::Text(text) | Value::Decimal(text) | Value::Uuid(text) | Value::Json(text) | Value::Date(text) => {
                text.len()
            }
            Value::Bytes(bytes) => bytes.len(),
            Value::Array(array) => array.text.len() + array.elements.iter().map(Value::size).sum::<usize>(),
            _ => 0,
        };
        VALUE_BYTES + heap_bytes
    }

    /// MySQL and SQLite would take a wrong decimal for 0 or for text.
    pub(crate) fn check(&self) -> Result<(), Error> {
        match self {
            Value::Decimal(text) if !is_decimal(text) => {
                Err(Error::refused("a decimal is digits with an optional sign, point and exponent, as in -12.50"))
            }
            Value::Timestamp(micros) => format_timestamp(*micros).map(drop),
            _ => Ok(()),
        }
    }
}

pub(crate) fn is_decimal(text: &str) -> bool {
    text.bytes().all(|byte| b"0123456789+-.eE".contains(&byte)) && text.parse::<f64>().is_ok()
}

/// Spells a time in UTC, as every dialect reads it and as SQLite's own functions write it: `2027-01-04 09:00:00.25`.
pub(crate) fn format_timestamp(micros: i64) -> Result<String, Error> {
    let time = Timestamp::from_microsecond(micros).map(|instant| Offset::UTC.to_datetime(instant));
    let time = time.ok().filter(|time| time.year() > 0);
    let time = time.ok_or_else(|| Error::refused("a timestamp must be from 0001-01-01 to 9999-12-30"))?;
    Ok(format!("{} {}", time.date(), time.time()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timestamp_survives_its_text() {
        for micros in [0, -1, 1, 1_799_053_200_250_000, -62_135_596_800_000_000] {
            assert_eq!(Value::parse_timestamp(format_timestamp(micros).unwrap()), Value::Timestamp(micros));
        }
        assert!(format_timestamp(i64::MAX).is_err() && format_timestamp(-62_135_596_800_000_001).is_err());
    }

    #[test]
    fn an_offset_counts_and_what_is_no_instant_stays_text() {
        assert_eq!(Value::parse_timestamp("1970-01-01 02:00:01+02".into()), Value::Timestamp(1_000_000));
        for text in ["infinity", "0044-03-15 12:00:00+00 BC", "2027-00-00 00:00:00"] {
            assert_eq!(Value::parse_timestamp(text.into()), Value::Text(text.into()));
        }
    }

    #[test]
    fn only_a_plain_day_is_a_date() {
        assert_eq!(Value::parse_date("2027-01-04".into()), Value::Date("2027-01-04".into()));
        for text in ["infinity", "0044-03-15 BC", "0000-01-01", "2027-02-30", "20270104", "2027-01-04 09:00:00"] {
            assert_eq!(Value::parse_date(text.into()), Value::Text(text.into()));
        }
    }

    #[test]
    fn a_decimal_is_a_number() {
        assert!(["0", "-12.50", "+.5", "1E+30"].into_iter().all(is_decimal));
        assert!(!["", "1,5", "NaN", "1.2.3", " 1", "-"].into_iter().any(is_decimal));
    }
}
