//! Values as the host takes and gives them.

use super::Value;
use super::date::format_timestamp;
use crate::host::sql as host;
use crate::{Error, Result};

/// Converts between two types that share these variants. The arms at the end are for any others.
macro_rules! convert {
    ($value:expr, $from:ty => $to:ty $(, $pattern:pat => $result:expr)*) => {{
        type Source = $from;
        type Target = $to;
        match $value {
            Source::Null => Target::Null,
            Source::Boolean(value) => Target::Boolean(value),
            Source::Integer(value) => Target::Integer(value),
            Source::Real(value) => Target::Real(value),
            Source::Text(text) => Target::Text(text),
            Source::Bytes(bytes) => Target::Bytes(bytes),
            Source::Decimal(digits) => Target::Decimal(digits),
            Source::Timestamp(micros) => Target::Timestamp(micros),
            Source::Uuid(text) => Target::Uuid(text),
            Source::Json(text) => Target::Json(text),
            $($pattern => $result,)*
        }
    }};
}
#[cfg(not(target_family = "wasm"))]
pub(crate) use convert;

pub fn to_host(value: Value) -> Result<host::Value> {
    Ok(convert!(
        value, Value => host::Value,
        Value::Date(date) => host::Value::Text(date.to_string()),
        array @ Value::Array(_) => host::Value::Json(json(&array)?)
    ))
}

/// Takes one value from the cells: an array's elements follow it.
pub fn from_host(cells: &mut impl Iterator<Item = host::Cell>) -> Result<Value> {
    Ok(convert!(
        cells.next().ok_or_else(|| Error::new("the host sent part of a row"))?, host::Cell => Value,
        host::Cell::Date(text) => Value::Date(text.parse()?),
        host::Cell::Array((length, _)) => Value::Array((0..length).map(|_| from_host(cells)).collect::<Result<_>>()?)
    ))
}

/// What JSON has no type for becomes a string that Postgres reads as that type.
fn json(value: &Value) -> Result<String> {
    Ok(match value {
        Value::Null => "null".to_owned(),
        Value::Boolean(value) => value.to_string(),
        Value::Integer(value) => value.to_string(),
        Value::Real(value) if value.is_finite() => value.to_string(),
        Value::Real(value) => return Err(Error::new(format_args!("an array cannot hold {value}"))),
        Value::Text(text) | Value::Decimal(text) | Value::Uuid(text) => quote(text),
        Value::Bytes(bytes) => quote(&bytes.iter().fold(r"\x".to_owned(), |hex, byte| hex + &format!("{byte:02x}"))),
        Value::Timestamp(micros) => {
            quote(&format_timestamp(*micros).ok_or_else(|| Error::new("a timestamp must be in the years 1 to 9999"))?)
        }
        Value::Json(text) => text.clone(),
        Value::Date(date) => quote(&date.to_string()),
        Value::Array(elements) => format!("[{}]", elements.iter().map(json).collect::<Result<Vec<_>>>()?.join(",")),
    })
}

fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            ..' ' => quoted += &format!("\\u{:04x}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
