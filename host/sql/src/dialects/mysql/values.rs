//! Values in MySQL's binary protocol.

use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::mysql::{MySqlArguments, MySqlColumn, MySqlRow, MySqlTypeInfo};
use sqlx::{Arguments, Column, Encode, MySql, Row, Type, TypeInfo};

use crate::value::format_timestamp;
use crate::{Error, Value};

pub fn arguments(parameters: &[Value], decimal: &MySqlTypeInfo) -> Result<MySqlArguments, Error> {
    let mut arguments = MySqlArguments::default();
    for parameter in parameters {
        let added = match parameter {
            Value::Null => arguments.add(None::<&str>),
            Value::Boolean(value) => arguments.add(value),
            Value::Integer(value) => arguments.add(value),
            Value::Real(value) => arguments.add(value),
            Value::Text(text) | Value::Uuid(text) | Value::Json(text) | Value::Date(text) => arguments.add(text),
            Value::Array(array) => arguments.add(&array.text),
            Value::Bytes(bytes) => arguments.add(bytes),
            Value::Decimal(digits) => arguments.add(Decimal(digits, decimal)),
            Value::Timestamp(micros) => arguments.add(format_timestamp(*micros)?),
        };
        added.map_err(Error::refused)?;
    }
    Ok(arguments)
}

/// Sent as a string, it would be rounded to a double in sums and comparisons.
struct Decimal<'a>(&'a str, &'a MySqlTypeInfo);

impl Type<MySql> for Decimal<'_> {
    fn type_info() -> MySqlTypeInfo {
        <str as Type<MySql>>::type_info()
    }
}

impl Encode<'_, MySql> for Decimal<'_> {
    fn encode_by_ref(&self, out: &mut Vec<u8>) -> Result<IsNull, BoxDynError> {
        Encode::<MySql>::encode_by_ref(&self.0, out)
    }

    fn produces(&self) -> Option<MySqlTypeInfo> {
        Some(self.1.clone())
    }
}

pub fn decode(row: &MySqlRow, column: &MySqlColumn) -> Result<Value, Error> {
    let Some(cell) = row.try_get_unchecked::<Option<&[u8]>, _>(column.ordinal())? else { return Ok(Value::Null) };
    let kind = column.type_info();
    let value = match kind.name() {
        // This is `tinyint(1)`, which can hold other numbers.
        "BOOLEAN" if matches!(cell, [0 | 1]) => Some(Value::Boolean(cell == [1])),
        "BOOLEAN" if <u8 as Type<MySql>>::compatible(kind) => Some(unsigned(cell.iter())),
        "BOOLEAN" | "TINYINT" | "SMALLINT" | "MEDIUMINT" | "INT" | "BIGINT" => {
            Some(Value::Integer(row.try_get_unchecked(column.ordinal())?))
        }
        name if name == "YEAR" || name.ends_with("INT UNSIGNED") => Some(unsigned(cell.iter().rev())),
        "BIT" => Some(unsigned(cell.iter())),
        // A float is widened by way of its shortest digits, or 0.1 would become 0.10000000149.
        "FLOAT" => cell.try_into().ok().and_then(|b| f32::from_le_bytes(b).to_string().parse().ok()).map(Value::Real),
        "DOUBLE" => cell.try_into().ok().map(f64::from_le_bytes).map(Value::Real),
        "DECIMAL" => Some(Value::from_utf8(cell, Value::Decimal)),
        "JSON" => Some(Value::from_utf8(cell, Value::Json)),
        "DATE" => Some(Value::parse_date(date(&padded(cell)))),
        "DATETIME" | "TIMESTAMP" => {
            let fields = padded(cell);
            Some(Value::parse_timestamp(format!("{} {}", date(&fields), clock(0, &fields[4..]))))
        }
        "TIME" => {
            let fields = padded(cell);
            let sign = if fields[0] == 1 { "-" } else { "" };
            Some(Value::Text(format!("{sign}{}", clock(number(&fields[1..5]), &fields[5..]))))
        }
        "ENUM" | "SET" => Some(Value::from_utf8(cell, Value::Text)),
        // This goes by the collation. The type's name calls text with a `_bin` collation binary.
        _ if <str as Type<MySql>>::compatible(kind) => Some(Value::from_utf8(cell, Value::Text)),
        _ => None,
    };
    Ok(value.unwrap_or_else(|| Value::Bytes(cell.to_vec())))
}

/// Reads a number from its highest byte to its lowest.
fn unsigned<'a>(bytes: impl Iterator<Item = &'a u8>) -> Value {
    let value = bytes.fold(0, |value: u64, byte| value << 8 | u64::from(*byte));
    value.try_into().map_or_else(|_| Value::Decimal(value.to_string()), Value::Integer)
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
}

/// A date or time is a length and then its fields, without those at the end that are zero.
fn padded(cell: &[u8]) -> [u8; 12] {
    std::array::from_fn(|at| cell.get(at + 1).copied().unwrap_or(0))
}

fn date(fields: &[u8; 12]) -> String {
    format!("{:04}-{:02}-{:02}", number(&fields[..2]), fields[2], fields[3])
}

fn clock(days: u64, fields: &[u8]) -> String {
    let fraction = format!(".{:06}", number(&fields[3..7]));
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{:02}:{:02}:{:02}{fraction}", days * 24 + u64::from(fields[0]), fields[1], fields[2])
}
