//! From a database's values to a row.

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
    let run_at = match values[2] {
        Value::Null => None,
        Value::Timestamp(micros) if (0..Time::MAX.micros()).contains(&micros) => Some(Time::from_micros(micros)),
        _ => return Err("run_at must be an instant from 1970 to 9999, as in 2027-01-04T09:00:00Z".to_owned()),
    };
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
