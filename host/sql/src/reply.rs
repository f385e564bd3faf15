//! What a statement gives back, within bounds.

use crate::bounds::{RESULT_BYTES, ROWS, VALUE_BYTES};
use crate::{Error, Value};

/// What to do with the rows that a statement returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    Keep,
    Discard,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub columns: Vec<String>,
    /// Row after row.
    pub values: Vec<Value>,
    /// How many rows were inserted, updated or deleted.
    pub changed: u64,
    rows: usize,
    bytes: usize,
}

impl Reply {
    pub(crate) fn push_row(&mut self, row: impl Iterator<Item = Result<Value, Error>>) -> Result<(), Error> {
        self.rows += 1;
        if self.rows > ROWS {
            return Err(too_large(format_args!("{ROWS} rows")));
        }
        for value in row {
            let value = value?;
            self.bytes += VALUE_BYTES + value.heap_bytes();
            if self.bytes > RESULT_BYTES {
                return Err(too_many_bytes());
            }
            self.values.push(value);
        }
        Ok(())
    }
}

pub(crate) fn too_many_bytes() -> Error {
    too_large(format_args!("{}MiB", RESULT_BYTES >> 20))
}

fn too_large(limit: std::fmt::Arguments) -> Error {
    Error::abandoned(format_args!("the result has more than {limit}; read it in pages, with LIMIT"))
}
