//! Values as Postgres reads and writes them.

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use postgres_protocol::{IsNull, Oid};

use crate::value::format_timestamp;
use crate::{Error, Value};

/// The server takes the type from where the parameter stands.
const INFERRED: Oid = 0;
const BOOL: Oid = 16;
const BYTEA: Oid = 17;
const INT8: Oid = 20;
const INT2: Oid = 21;
const INT4: Oid = 23;
const TEXT: Oid = 25;
const OID: Oid = 26;
pub const JSON: Oid = 114;
const FLOAT4: Oid = 700;
const FLOAT8: Oid = 701;
const VARCHAR: Oid = 1043;
const DATE: Oid = 1082;
const TIMESTAMP: Oid = 1114;
const TIMESTAMPTZ: Oid = 1184;
const NUMERIC: Oid = 1700;
const UUID: Oid = 2950;
pub const JSONB: Oid = 3802;

/// The common types, each with the type of its arrays. These numbers are the same on every server.
pub const COMMON: [(Oid, Oid); 16] = [
    (BOOL, 1000),
    (BYTEA, 1001),
    (INT2, 1005),
    (INT4, 1007),
    (INT8, 1016),
    (TEXT, 1009),
    (VARCHAR, 1015),
    (FLOAT4, 1021),
    (FLOAT8, 1022),
    (NUMERIC, 1231),
    (DATE, 1182),
    (TIMESTAMP, 1115),
    (TIMESTAMPTZ, 1185),
    (UUID, 2951),
    (JSON, 199),
    (JSONB, 3807),
];

/// The messages that ask which types a statement's parameters have.
pub fn description(statement: &str, parameters: &[Value]) -> Result<BytesMut, Error> {
    let mut request = parse(statement, parameters)?;
    frontend::describe(b'S', "", &mut request)?;
    frontend::sync(&mut request);
    Ok(request)
}

/// All the messages that run one statement, in one round trip.
pub fn request(statement: &str, parameters: &[Value]) -> Result<BytesMut, Error> {
    let mut request = execution(statement, parameters)?;
    frontend::sync(&mut request);
    Ok(request)
}

/// The same without the message that ends the transaction, so that a further statement can follow in it.
pub fn execution(statement: &str, parameters: &[Value]) -> Result<BytesMut, Error> {
    let is_binary = parameters.iter().map(|value| matches!(value, Value::Bytes(_)));
    let mut request = parse(statement, parameters)?;
    frontend::bind(
        "",
        "",
        is_binary.map(i16::from),
        parameters,
        |value, out| Ok(encode(value, out)?),
        [],
        &mut request,
    )
    .map_err(|_| too_many())?;
    frontend::describe(b'P', "", &mut request)?;
    frontend::execute("", 0, &mut request)?;
    Ok(request)
}

fn parse(statement: &str, parameters: &[Value]) -> Result<BytesMut, Error> {
    let types = parameters.iter().map(|value| if matches!(value, Value::Bytes(_)) { BYTEA } else { INFERRED });
    let mut request = BytesMut::new();
    frontend::parse("", statement, types, &mut request).map_err(|_| too_many())?;
    Ok(request)
}

fn too_many() -> Error {
    Error::refused("a statement may have 65,535 parameters")
}

fn encode(value: &Value, out: &mut BytesMut) -> Result<IsNull, Error> {
    let text = match value {
        Value::Null => return Ok(IsNull::Yes),
        Value::Boolean(value) => &value.to_string(),
        Value::Integer(value) => &value.to_string(),
        Value::Real(value) => &value.to_string(),
        Value::Timestamp(micros) => &(format_timestamp(*micros)? + "+00"),
        Value::Text(text) | Value::Decimal(text) | Value::Uuid(text) | Value::Json(text) | Value::Date(text) => text,
        Value::Array(array) => &array.text,
        Value::Bytes(bytes) => {
            out.extend_from_slice(bytes);
            return Ok(IsNull::No);
        }
    };
    out.extend_from_slice(text.as_bytes());
    Ok(IsNull::No)
}

pub fn decode(oid: Oid, cell: Option<&[u8]>) -> Value {
    let Some(cell) = cell else { return Value::Null };
    Value::from_utf8(cell, |text| match oid {
        BOOL => Value::Boolean(text == "t"),
        INT2 | INT4 | INT8 | OID => text.parse().map_or(Value::Text(text), Value::Integer),
        FLOAT4 | FLOAT8 => text.parse().map_or(Value::Text(text), Value::Real),
        BYTEA => bytea(&text).map_or(Value::Text(text), Value::Bytes),
        // Neither NaN nor Infinity.
        NUMERIC if text.ends_with(|c: char| c.is_ascii_digit()) => Value::Decimal(text),
        TIMESTAMP | TIMESTAMPTZ => Value::parse_timestamp(text),
        DATE => Value::parse_date(text),
        UUID => Value::Uuid(text),
        JSON | JSONB => Value::Json(text),
        _ => Value::Text(text),
    })
}

/// Reads bytes in either format of `bytea_output`.
fn bytea(text: &str) -> Option<Vec<u8>> {
    if let Some(digits) = text.strip_prefix("\\x") {
        return hex::decode(digits).ok();
    }
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    loop {
        let (next, length) = match rest {
            [] => return Some(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', ..] => (u8::from_str_radix(str::from_utf8(rest.get(1..4)?).ok()?, 8).ok()?, 4),
            [plain, ..] => (*plain, 1),
        };
        bytes.push(next);
        rest = &rest[length..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_are_read_in_both_formats() {
        for text in [r"\x005c61ff", r"\000\\a\377"] {
            assert_eq!(bytea(text).unwrap(), b"\0\\a\xff");
        }
        assert_eq!(bytea(r"\0"), None);
    }
}
