//! Several values at once: a statement's parameters, and a row of its result.

use std::sync::Arc;

use super::{FromValue, ToValue, Value};
use crate::{Error, Result};

/// A statement's parameters: `()`, a tuple of up to 16 values, or an array, slice or `Vec` of values of one type.
pub trait Parameters {
    fn into_values(self) -> Vec<Value>;
}

impl Parameters for () {
    fn into_values(self) -> Vec<Value> {
        Vec::new()
    }
}

impl<T: ToValue> Parameters for &[T] {
    fn into_values(self) -> Vec<Value> {
        self.iter().map(T::to_value).collect()
    }
}

impl<T: ToValue, const N: usize> Parameters for [T; N] {
    fn into_values(self) -> Vec<Value> {
        self.as_slice().into_values()
    }
}

impl<T: ToValue> Parameters for Vec<T> {
    fn into_values(self) -> Vec<Value> {
        self.as_slice().into_values()
    }
}

/// One row of a result.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub(super) columns: Arc<[String]>,
    pub(super) values: Vec<Value>,
}

impl Row {
    /// The value in the first column of this name.
    pub fn get<T: FromValue>(&self, column: &str) -> Result<T> {
        let Some(at) = self.columns.iter().position(|name| name == column) else {
            return Err(Error::new(format_args!("the result has no column {column:?}, only {:?}", self.columns)));
        };
        self.read(at)
    }

    /// The value at this position, from 0.
    pub fn at<T: FromValue>(&self, position: usize) -> Result<T> {
        if position >= self.values.len() {
            return Err(Error::new(format_args!("the result has no column {position}, only {:?}", self.columns)));
        }
        self.read(position)
    }

    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    pub fn values(&self) -> &[Value] {
        &self.values
    }

    fn read<T: FromValue>(&self, at: usize) -> Result<T> {
        T::from_value(&self.values[at]).map_err(|why| Error::new(format_args!("column {:?}: {why}", self.columns[at])))
    }

    fn check_width(&self, wanted: usize) -> Result {
        if self.values.len() == wanted {
            return Ok(());
        }
        Err(Error::new(format_args!("the result has the columns {:?}, and is read as {wanted}", self.columns)))
    }
}

/// What a row can be read as: a [`Row`], a tuple with a value for each column, the value of its only column, or a
/// type of your own.
pub trait FromRow: Sized {
    fn from_row(row: Row) -> Result<Self>;
}

impl FromRow for Row {
    fn from_row(row: Row) -> Result<Row> {
        Ok(row)
    }
}

impl<T: FromValue> FromRow for T {
    fn from_row(row: Row) -> Result<T> {
        row.check_width(1)?;
        row.read(0)
    }
}

/// Takes one more type at a time from the right of the `;` to the left.
macro_rules! tuples {
    ($($type:ident $at:tt)+; $($next:ident $next_at:tt $($rest:tt)*)?) => {
        impl<$($type: ToValue),+> Parameters for ($($type,)+) {
            fn into_values(self) -> Vec<Value> {
                vec![$(self.$at.to_value()),+]
            }
        }

        impl<$($type: FromValue),+> FromRow for ($($type,)+) {
            fn from_row(row: Row) -> Result<Self> {
                row.check_width([$($at),+].len())?;
                Ok(($(row.read($at)?,)+))
            }
        }

        tuples!(@next $($type $at)+; $($next $next_at $($rest)*)?);
    };
    (@next $($type:ident $at:tt)+; $next:ident $next_at:tt $($rest:tt)*) => {
        tuples!($($type $at)+ $next $next_at; $($rest)*);
    };
    (@next $($type:ident $at:tt)+;) => {};
}

tuples!(A 0; B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11 M 12 N 13 O 14 P 15);

#[cfg(test)]
mod tests {
    use super::*;

    fn row() -> Row {
        Row { columns: ["id".to_owned(), "note".to_owned()].into(), values: (7, None::<&str>).into_values() }
    }

    #[test]
    fn a_row_is_read_by_name_or_in_order() {
        assert_eq!(row().get::<u32>("id").unwrap(), 7);
        assert_eq!(<(i64, Option<String>)>::from_row(row()).unwrap(), (7, None));
        assert!(row().at::<u32>(0).unwrap() == 7 && row().at::<Value>(2).is_err());
    }

    #[test]
    fn a_mismatch_names_the_columns() {
        let messages = [
            row().get::<i64>("ID").unwrap_err(),
            i64::from_row(row()).unwrap_err(),
            <(i64, String)>::from_row(row()).unwrap_err(),
        ];
        let expected = [
            r#"the result has no column "ID", only ["id", "note"]"#,
            r#"the result has the columns ["id", "note"], and is read as 1"#,
            r#"column "note": the value is NULL; read it as Option<String>"#,
        ];
        assert_eq!(messages.map(|error| error.to_string()), expected);
    }
}
