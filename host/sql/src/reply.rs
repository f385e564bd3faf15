//! What a statement gives back, within bounds.

use std::mem;

use tokio::sync::mpsc::Sender;

use crate::bounds::{PIECE_BYTES, RESULT_BYTES, ROW_BYTES, ROWS};
use crate::{Error, Value};

/// What to do with the rows that a statement returns.
#[derive(Clone, Debug)]
pub enum Rows {
    Keep,
    Discard,
    /// Each full piece goes to a cursor, and the reply holds the rest.
    Pieces {
        cursor: Sender<Reply>,
        /// Whether the cursor may take them at the handler's pace, so that the server must wait for any time.
        is_paced: bool,
    },
}

impl Rows {
    pub(crate) fn are_wanted(&self) -> bool {
        !matches!(self, Rows::Discard)
    }

    /// Adds a row to the reply. If that fills a piece, it returns the piece, for [`Rows::send`].
    pub(crate) fn push(
        &self,
        reply: &mut Reply,
        row: impl Iterator<Item = Result<Value, Error>>,
    ) -> Result<Option<Reply>, Error> {
        let start = reply.bytes;
        reply.rows += 1;
        for value in row {
            let value = value?;
            reply.bytes += value.size();
            if reply.bytes - start > ROW_BYTES {
                return Err(row_too_large());
            }
            reply.values.push(value);
        }
        match self {
            Rows::Pieces { .. } => Ok((reply.bytes >= PIECE_BYTES).then(|| reply.take_piece())),
            _ if reply.rows > ROWS => Err(too_large(format_args!("{ROWS} rows"))),
            _ if reply.bytes > RESULT_BYTES => Err(too_large(format_args!("{}MiB", RESULT_BYTES >> 20))),
            _ => Ok(None),
        }
    }

    /// Waits until the cursor has room for the piece.
    pub(crate) async fn send(&self, piece: Reply) -> Result<(), Error> {
        let Rows::Pieces { cursor, .. } = self else { return Ok(()) };
        cursor.send(piece).await.map_err(|_| Error::abandoned("the cursor was closed"))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub columns: Vec<String>,
    /// Row after row.
    pub values: Vec<Value>,
    /// How many rows were inserted, updated or deleted.
    pub changed: u64,
    /// The number of rows, with those of earlier pieces.
    pub(crate) rows: usize,
    /// The size of `values`.
    pub(crate) bytes: usize,
}

impl Reply {
    fn take_piece(&mut self) -> Reply {
        let (values, bytes) = (mem::take(&mut self.values), mem::take(&mut self.bytes));
        Reply { values, bytes, columns: self.columns.clone(), ..Reply::default() }
    }
}

pub(crate) fn row_too_large() -> Error {
    Error::abandoned(format_args!("a row has more than {}MiB; select less of it, as with substr", ROW_BYTES >> 20))
}

fn too_large(limit: std::fmt::Arguments) -> Error {
    Error::abandoned(format_args!("the result has more than {limit}; read it in pages with LIMIT, or use a cursor"))
}
