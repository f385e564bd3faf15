//! SQLite stores five kinds of value. A column's declared type tells which of ours one stands for.

use rusqlite::Statement;
use rusqlite::types::ValueRef;

use crate::value::{format_timestamp, is_decimal};
use crate::{Error, Value};

pub fn bind(statement: &mut Statement, parameters: &[Value]) -> Result<(), Error> {
    // To SQLite `$2` is a name like any other, which it numbers by its first appearance.
    let number = |place| statement.parameter_name(place)?.strip_prefix('$')?.parse().ok().filter(|number| *number > 0);
    let numbers: Vec<usize> = (1..=statement.parameter_count()).map(|place| number(place).unwrap_or(place)).collect();
    let expected = numbers.iter().copied().max().unwrap_or(0);
    if expected != parameters.len() {
        return Err(Error::parameter_count(expected, parameters.len()));
    }
    for (number, place) in numbers.into_iter().zip(1usize..) {
        match &parameters[number - 1] {
            Value::Null => statement.raw_bind_parameter(place, None::<i64>),
            Value::Boolean(value) => statement.raw_bind_parameter(place, value),
            Value::Integer(value) => statement.raw_bind_parameter(place, value),
            Value::Real(value) => statement.raw_bind_parameter(place, value),
            Value::Bytes(bytes) => statement.raw_bind_parameter(place, bytes),
            Value::Timestamp(micros) => statement.raw_bind_parameter(place, format_timestamp(*micros)?),
            Value::Text(text) | Value::Decimal(text) | Value::Uuid(text) | Value::Json(text) | Value::Date(text) => {
                statement.raw_bind_parameter(place, text)
            }
            Value::Array(array) => statement.raw_bind_parameter(place, &array.text),
        }?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub enum Declared {
    Boolean,
    Decimal,
    Timestamp,
    Date,
    Uuid,
    Json,
    Other,
}

impl From<Option<&str>> for Declared {
    fn from(name: Option<&str>) -> Declared {
        let word = name.unwrap_or_default().split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
        match word.to_ascii_lowercase().as_str() {
            "bool" | "boolean" => Declared::Boolean,
            "decimal" | "numeric" => Declared::Decimal,
            "datetime" | "timestamp" | "timestamptz" => Declared::Timestamp,
            "date" => Declared::Date,
            "uuid" => Declared::Uuid,
            "json" | "jsonb" => Declared::Json,
            _ => Declared::Other,
        }
    }
}

impl Declared {
    pub fn decode(self, cell: ValueRef) -> Value {
        match (self, cell) {
            (_, ValueRef::Null) => Value::Null,
            (Declared::Boolean, ValueRef::Integer(value @ (0 | 1))) => Value::Boolean(value == 1),
            (Declared::Decimal, ValueRef::Integer(value)) => Value::Decimal(value.to_string()),
            (Declared::Decimal, ValueRef::Real(value)) if value.is_finite() => Value::Decimal(value.to_string()),
            (Declared::Json, ValueRef::Integer(value)) => Value::Json(value.to_string()),
            (Declared::Json, ValueRef::Real(value)) if value.is_finite() => Value::Json(value.to_string()),
            (_, ValueRef::Integer(value)) => Value::Integer(value),
            (_, ValueRef::Real(value)) => Value::Real(value),
            (_, ValueRef::Blob(bytes)) => Value::Bytes(bytes.to_vec()),
            (_, ValueRef::Text(text)) => Value::from_utf8(text, |text| match self {
                Declared::Decimal if is_decimal(&text) => Value::Decimal(text),
                Declared::Timestamp => Value::parse_timestamp(text),
                Declared::Date => Value::parse_date(text),
                Declared::Uuid => Value::Uuid(text),
                Declared::Json => Value::Json(text),
                _ => Value::Text(text),
            }),
        }
    }
}
