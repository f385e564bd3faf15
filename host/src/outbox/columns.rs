//! From a database's values to a row.

use jiff::Timestamp;
use sha2::{Digest, Sha256};
use wasmcron_model::Time;
use wasmcron_protocol::outbox::Row;
use wasmcron_protocol::stored::RowId;
use wasmcron_sql::Value;

/// The columns of a [`RowId`], which come first in each result.
pub const ID: &str = "id, created_at";
pub const TEXTS: [&str; 8] =
    ["job", "operation", "input", "job_key", "run_group", "schedule", "timezone", "traceparent"];
/// Those of [`ID`], then `run_at`, then [`TEXTS`].
pub const COUNT: usize = 3 + TEXTS.len();

pub fn id(values: &[Value]) -> Option<RowId> {
    let [Value::Integer(id), created_at, ..] = values else { return None };
    let hash = match created_at {
        Value::Timestamp(number) | Value::Integer(number) => Sha256::digest(number.to_be_bytes()),
        Value::Text(text) => Sha256::digest(text),
        _ => Default::default(),
    };
    Some(RowId(*id, u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]])))
}

/// The error is a sentence for the row's `error` column.
pub fn row(values: &mut [Value]) -> Result<Row, String> {
    let no_instant = "run_at must be an instant from 1970 to 9998, as in 2027-01-04T09:00:00Z";
    let run_at = (values[2] != Value::Null).then(|| instant(&values[2]).ok_or(no_instant)).transpose()?;
    let mut columns = values[3..].iter_mut().zip(TEXTS);
    let mut text = || match columns.next() {
        None | Some((Value::Null, _)) => Ok(None),
        Some((Value::Text(text) | Value::Json(text), _)) => Ok(Some(std::mem::take(text))),
        Some((_, column)) => Err(format!("{column} must be text, in UTF-8")),
    };
    let job = text()?.unwrap_or_default();
    wasmcron_catalog::check_name(&job)?;
    let (operation, input, job_key, run_group, schedule, timezone) =
        (text()?, text()?, text()?, text()?, text()?, text()?);
    let trace = wasmcron_trace::continued(text()?.as_deref());
    Ok(Row { job, operation, input, run_at, job_key, run_group, schedule, timezone, trace })
}

/// SQLite has no type for instants, so there each driver has a form of its own.
fn instant(value: &Value) -> Option<Time> {
    let micros = match value {
        Value::Timestamp(micros) => *micros,
        // Both ranges span the years from 2001 to 2286, so no number could be meant in the other unit.
        Value::Integer(seconds @ 1_000_000_000..10_000_000_000) => seconds * 1_000_000,
        Value::Integer(millis @ 1_000_000_000_000..10_000_000_000_000) => millis * 1_000,
        // A space before the offset, and perhaps the zone's name after it.
        Value::Text(text) => match Vec::from_iter(text.splitn(4, ' '))[..] {
            [date, time, offset, ..] => format!("{date} {time}{offset}").parse::<Timestamp>().ok()?.as_microsecond(),
            _ => return None,
        },
        _ => return None,
    };
    (0..Time::MAX.micros()).contains(&micros).then(|| Time::from_micros(micros))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instant_may_have_the_form_of_any_sqlite_driver() {
        let text = |text: &str| Value::Text(text.to_owned());
        for value in [
            Value::Integer(1_806_537_600),
            Value::Integer(1_806_537_600_000),
            text("2027-04-01 02:00:00.000 +02:00"),
            text("2027-03-31 17:00:00 -0700 PDT"),
            text("2027-04-01 00:00:00 +0000 UTC m=+3600.000081"),
        ] {
            assert_eq!(instant(&value), "2027-04-01T00:00:00Z".parse().ok(), "{value:?}");
        }
        let numbers = [0, 20_270_401, 20_270_401_000_000, 1_806_537_600_000_000, i64::MAX].map(Value::Integer);
        for value in numbers.into_iter().chain(["2027-04-01 09:00:00 PDT", "2027-04-01 9:00 pm", "soon"].map(text)) {
            assert_eq!(instant(&value), None, "{value:?}");
        }
    }
}
