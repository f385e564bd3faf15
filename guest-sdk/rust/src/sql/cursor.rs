//! A result that is read row by row.

use std::marker::PhantomData;
use std::sync::Arc;
use std::{mem, vec};

use super::{FromRow, Row, wire};
use crate::Result;
use crate::host::sql as host;

const NO_CURSOR: u32 = 0;

/// The rows of a result, from [`Statements::iterate`](super::Statements::iterate). It holds a few at a time.
/// Dropping it stops the statement, if that is still running.
#[derive(Debug)]
#[must_use]
pub struct Cursor<T> {
    columns: Arc<[String]>,
    cells: vec::IntoIter<host::Cell>,
    number: u32,
    read_as: PhantomData<fn() -> T>,
}

impl<T> Cursor<T> {
    pub(super) fn new((columns, cells, number): (Vec<String>, Vec<host::Cell>, u32)) -> Cursor<T> {
        Cursor { columns: columns.into(), cells: cells.into_iter(), number, read_as: PhantomData }
    }

    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    fn next_row(&mut self) -> Result<Option<Row>> {
        if self.cells.len() == 0 && self.number != NO_CURSOR {
            // An error closes the cursor, as the end does.
            let number = mem::replace(&mut self.number, NO_CURSOR);
            self.cells = host::fetch(number)?.into_iter();
            if self.cells.len() > 0 {
                self.number = number;
            }
        }
        if self.cells.len() == 0 {
            return Ok(None);
        }
        let values = self.columns.iter().map(|_| wire::from_host(&mut self.cells)).collect::<Result<_>>()?;
        Ok(Some(Row { columns: self.columns.clone(), values }))
    }
}

impl<T: FromRow> Iterator for Cursor<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.next_row().transpose().map(|row| row.and_then(T::from_row))
    }
}

impl<T> Drop for Cursor<T> {
    fn drop(&mut self) {
        if self.number != NO_CURSOR {
            host::close_cursor(self.number);
        }
    }
}
