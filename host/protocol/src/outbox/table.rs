//! What a host asks of the application's table.

use super::Row;
use crate::stored::RowId;

/// A row, or why its columns cannot be read.
pub type ReadRow = (RowId, Result<Row, String>);

/// The application's table. A row is *pending* while it has no error.
pub trait Table {
    type Error;

    /// Counts the rows in a window.
    fn look(&mut self, window: &Window) -> impl Future<Output = Result<Front, Self::Error>>;
    /// Reads as many of the window's rows afresh, from the lowest id on.
    fn read(&mut self, window: &Window, front: &Front) -> impl Future<Output = Result<Vec<ReadRow>, Self::Error>>;
    /// The rows that have these ids now, pending or not.
    fn find(&mut self, ids: &[i64]) -> impl Future<Output = Result<Vec<RowId>, Self::Error>>;
    fn delete(&mut self, ids: &[i64]) -> impl Future<Output = Result<(), Self::Error>>;
    fn set_errors(&mut self, errors: &[(i64, String)]) -> impl Future<Output = Result<(), Self::Error>>;
}

/// The first pending rows, up to `limit`, that have an id above `after` and are for none of these jobs.
pub struct Window {
    pub except: Vec<String>,
    pub after: Option<i64>,
    pub limit: usize,
}

pub struct Front {
    /// The same for every host that reaches this table, by whatever address, and for no other table.
    pub outbox: String,
    pub rows: usize,
    /// The lowest id among them.
    pub first: Option<i64>,
}
