//! Rust's types as parameters and as cells.

use std::time::{Duration, SystemTime};

use super::Date;
use crate::{Error, Result};

/// A parameter, or a cell of a result.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    Null,
    Boolean(bool),
    Integer(i64),
    Real(f64),
    /// Also stands for every type that has no variant here, in the database's own spelling.
    Text(String),
    Bytes(Vec<u8>),
    /// An exact number, as in `-12.50`.
    Decimal(String),
    /// Microseconds since the Unix epoch. A column with no time zone counts as UTC.
    Timestamp(i64),
    Uuid(String),
    Json(String),
    Date(Date),
    /// An array of Postgres. As a parameter for anything else, it is sent as JSON.
    Array(Vec<Value>),
}

/// What can be a parameter. `None` is NULL.
pub trait ToValue {
    fn to_value(&self) -> Value;
}

/// What a cell can be read as. Only an `Option` or a [`Value`] can hold NULL.
pub trait FromValue: Sized {
    fn from_value(value: &Value) -> Result<Self>;
}

impl Value {
    /// It leaves out the value itself, which may be personal or large.
    fn is_not(&self, wanted: &str) -> Error {
        let found = match self {
            Value::Null => return Error::new(format_args!("the value is NULL; read it as Option<{wanted}>")),
            Value::Boolean(_) => "a boolean",
            Value::Integer(_) => "an integer",
            Value::Real(_) => "a real number",
            Value::Text(_) => "text",
            Value::Bytes(_) => "bytes",
            Value::Decimal(_) => "a decimal",
            Value::Timestamp(_) => "a timestamp",
            Value::Uuid(_) => "a UUID",
            Value::Json(_) => "JSON",
            Value::Date(_) => "a date",
            Value::Array(_) => "an array",
        };
        Error::new(format_args!("the value is {found}, and does not fit {wanted}"))
    }
}

macro_rules! to_value {
    ($($type:ty: $value:ident => $result:expr;)+) => {$(
        impl ToValue for $type {
            fn to_value(&self) -> Value {
                let $value = self;
                $result
            }
        }
    )+};
}

to_value! {
    Value: value => value.clone();
    bool: value => Value::Boolean(*value);
    // By way of its shortest digits, or 0.1 would become 0.10000000149.
    f32: value => Value::Real(value.to_string().parse().unwrap_or(f64::NAN));
    f64: value => Value::Real(*value);
    str: text => Value::Text(text.to_owned());
    String: text => Value::Text(text.clone());
    [u8]: bytes => Value::Bytes(bytes.to_vec());
    Vec<u8>: bytes => Value::Bytes(bytes.clone());
    SystemTime: time => Value::Timestamp(micros(*time));
    Date: date => Value::Date(*date);
}

impl<const N: usize> ToValue for [u8; N] {
    fn to_value(&self) -> Value {
        Value::Bytes(self.to_vec())
    }
}

impl<T: ToValue> ToValue for [T] {
    fn to_value(&self) -> Value {
        Value::Array(self.iter().map(T::to_value).collect())
    }
}

impl<T: ToValue> ToValue for Vec<T> {
    fn to_value(&self) -> Value {
        self.as_slice().to_value()
    }
}

impl<T: ToValue + ?Sized> ToValue for &T {
    fn to_value(&self) -> Value {
        T::to_value(self)
    }
}

impl<T: ToValue> ToValue for Option<T> {
    fn to_value(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::to_value)
    }
}

/// The host refuses an instant that is too far away for this to count.
fn micros(time: SystemTime) -> i64 {
    let count = |span: Duration| i64::try_from(span.as_micros()).unwrap_or(i64::MAX);
    time.duration_since(SystemTime::UNIX_EPOCH).map_or_else(|before| -count(before.duration()), count)
}

macro_rules! from_value {
    ($($type:ty { $($pattern:pat => $result:expr),+ $(,)? })+) => {$(
        impl FromValue for $type {
            fn from_value(value: &Value) -> Result<$type> {
                let read = match value {
                    $($pattern => $result,)+
                    _ => None,
                };
                read.ok_or_else(|| value.is_not(stringify!($type)))
            }
        }
    )+};
}

from_value! {
    bool {
        Value::Boolean(value) => Some(*value),
        // MySQL and SQLite answer a comparison with a number.
        Value::Integer(value @ (0 | 1)) => Some(*value == 1),
    }
    f64 {
        Value::Real(value) => Some(*value),
        Value::Integer(value) => Some(*value as f64),
        Value::Decimal(digits) => digits.parse().ok(),
    }
    String {
        Value::Text(text) | Value::Decimal(text) | Value::Uuid(text) | Value::Json(text) => Some(text.clone()),
        Value::Date(date) => Some(date.to_string()),
    }
    Date {
        Value::Date(date) => Some(*date),
        // On SQLite, what an expression gives has no declared type.
        Value::Text(text) => text.parse().ok(),
    }
    Vec<u8> {
        Value::Bytes(bytes) => Some(bytes.clone()),
        Value::Text(text) => Some(text.clone().into_bytes()),
    }
    SystemTime {
        Value::Timestamp(micros @ 0..) => SystemTime::UNIX_EPOCH.checked_add(span(*micros)),
        Value::Timestamp(micros) => SystemTime::UNIX_EPOCH.checked_sub(span(*micros)),
    }
}

fn span(micros: i64) -> Duration {
    Duration::from_micros(micros.unsigned_abs())
}

impl FromValue for Value {
    fn from_value(value: &Value) -> Result<Value> {
        Ok(value.clone())
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: &Value) -> Result<Option<T>> {
        (*value != Value::Null).then(|| T::from_value(value)).transpose()
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: &Value) -> Result<Vec<T>> {
        let Value::Array(elements) = value else { return Err(value.is_not("Vec<_>")) };
        elements.iter().map(T::from_value).collect()
    }
}

macro_rules! integers {
    ($($type:ty),+) => {$(
        to_value! {
            $type: value => i64::try_from(*value).map_or_else(|_| Value::Decimal(value.to_string()), Value::Integer);
        }
        from_value! {
            $type {
                Value::Integer(value) => <$type>::try_from(*value).ok(),
                // This is MySQL's `tinyint(1)`.
                Value::Boolean(value) => Some(<$type>::from(*value)),
                // A sum of integers is a decimal.
                Value::Decimal(digits) => whole(digits).and_then(|digits| digits.parse().ok()),
            }
        }
    )+};
}

// Without `u8`, bytes cannot be mistaken for an array, or for a list of parameters.
integers!(i16, i32, i64, i128, u16, u32, u64, usize);

fn whole(digits: &str) -> Option<&str> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    fraction.bytes().all(|digit| digit == b'0').then_some(whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_integer_loses_a_digit() {
        assert_eq!(u64::from_value(&u64::MAX.to_value()).unwrap(), u64::MAX);
        assert_eq!(i64::from_value(&Value::Decimal("-12.00".into())).unwrap(), -12);
        for value in [Value::Decimal("12.50".into()), Value::Integer(-1), Value::Integer(1 << 32), Value::Real(1.5)] {
            assert!(u32::from_value(&value).unwrap_err().to_string().ends_with("does not fit u32"), "{value:?}");
        }
    }

    #[test]
    fn null_needs_an_option() {
        assert_eq!(Option::<bool>::from_value(&None::<bool>.to_value()).unwrap(), None);
        assert!(bool::from_value(&Value::Null).unwrap_err().to_string().ends_with("read it as Option<bool>"));
    }

    #[test]
    fn an_instant_survives_on_both_sides_of_the_epoch() {
        for value in [Value::Timestamp(-1_500_000), Value::Timestamp(1_799_053_200_000_001)] {
            assert_eq!(SystemTime::from_value(&value).unwrap().to_value(), value);
        }
    }
}
