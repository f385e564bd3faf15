//! Results of any length, which the handler reads in pieces.
//!
//! A cursor reads ahead into memory, so most statements end at once and give their connection back. The rest of a
//! longer result comes from the database at the handler's pace. Where the statement must end before the attempt can
//! go on, the rest waits in a [`Spool`] instead.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{self, Receiver};

use crate::bounds::{CURSORS, READ_AHEAD_BYTES, SPOOL_BYTES};
use crate::pool::Pool;
use crate::spool::Spool;
use crate::{Error, Reply, Rows, Value};

/// A statement in progress. It goes on only while a piece is awaited, and dropping it stops it.
pub struct Running<'a> {
    pieces: Receiver<Reply>,
    statement: Option<BoxFuture<'a, Result<Reply, Error>>>,
    /// What the statement returned, until the pieces before it are read.
    last: Option<Reply>,
}

impl<'a> Running<'a> {
    pub fn new<F>(is_paced: bool, run: impl FnOnce(Rows) -> F) -> Running<'a>
    where
        F: Future<Output = Result<Reply, Error>> + Send + 'a,
    {
        let (cursor, pieces) = mpsc::channel(1);
        Running { pieces, statement: Some(Box::pin(run(Rows::Pieces { cursor, is_paced }))), last: None }
    }

    async fn next(&mut self) -> Result<Option<Reply>, Error> {
        if let Some(statement) = &mut self.statement {
            let last = tokio::select! {
                biased;
                Some(piece) = self.pieces.recv() => return Ok(Some(piece)),
                last = statement => last,
            };
            self.statement = None;
            self.last = Some(last?);
        }
        Ok(self.pieces.try_recv().ok().or_else(|| self.last.take()))
    }

    fn is_over(&self) -> bool {
        self.statement.is_none() && self.last.is_none()
    }
}

struct Cursor {
    ahead: VecDeque<Reply>,
    rest: Rest,
}

/// What follows the pieces that were read ahead.
enum Rest {
    Nothing,
    /// It holds one of the pool's connections.
    Running(Running<'static>, Arc<Pool>),
    Spooled(Spool),
    Failed(Error),
}

/// The first piece of a result, and the number of the cursor for the others, if there are any.
pub type Opened = (Reply, Option<u32>);

/// One attempt's open cursors.
pub struct Cursors {
    open: BTreeMap<u32, Cursor>,
    last_number: u32,
    disk: Arc<Semaphore>,
}

impl Cursors {
    pub fn new(disk: Arc<Semaphore>) -> Cursors {
        Cursors { open: BTreeMap::new(), last_number: 0, disk }
    }

    pub fn check_room(&self) -> Result<(), Error> {
        if self.open.len() < CURSORS {
            return Ok(());
        }
        Err(Error::refused(format_args!("an attempt may have {CURSORS} cursors open; finish or close one first")))
    }

    /// Whether one of them holds a connection of this pool.
    pub fn hold(&self, pool: &Arc<Pool>) -> bool {
        self.running_on(pool).is_some()
    }

    fn running_on(&self, pool: &Arc<Pool>) -> Option<u32> {
        let is_on_pool = |rest: &Rest| matches!(rest, Rest::Running(_, held) if Arc::ptr_eq(held, pool));
        self.open.iter().find(|(_, cursor)| is_on_pool(&cursor.rest)).map(|(number, _)| *number)
    }

    /// Leaves the statement running if its result is long.
    pub async fn open_paced(&mut self, mut running: Running<'static>, pool: Arc<Pool>) -> Result<Opened, Error> {
        let ahead = self.read_ahead(&mut running).await?;
        Ok(self.keep(ahead, if running.is_over() { Rest::Nothing } else { Rest::Running(running, pool) }))
    }

    /// Runs the statement to its end.
    pub async fn open_whole(&mut self, mut running: Running<'_>) -> Result<Opened, Error> {
        let ahead = self.read_ahead(&mut running).await?;
        let rest = spool(running, self.room_on_disk(), &self.disk).await?;
        Ok(self.keep(ahead, rest))
    }

    /// Runs the statement that holds a connection of this pool, if one does, to its end. Its cursor gets any error.
    pub async fn release(&mut self, pool: &Arc<Pool>) {
        let room = self.room_on_disk();
        let Some(cursor) = self.running_on(pool).and_then(|number| self.open.get_mut(&number)) else { return };
        // This stays if the call is dropped, so that a part cannot pass for the whole result.
        let cut_short = Rest::Failed(Error::refused("the result was cut short, when another call timed out"));
        if let Rest::Running(running, _) = mem::replace(&mut cursor.rest, cut_short) {
            cursor.rest = spool(running, room, &self.disk).await.unwrap_or_else(Rest::Failed);
        }
    }

    /// There are no values at the end. That closes the cursor, as does an error or a call that is dropped.
    pub async fn fetch(&mut self, number: u32) -> Result<Vec<Value>, Error> {
        let mut cursor = self.open.remove(&number).ok_or_else(|| Error::refused("the cursor is closed"))?;
        let piece = match (cursor.ahead.pop_front(), &mut cursor.rest) {
            (Some(piece), _) => Some(piece.values),
            (None, Rest::Nothing) => None,
            (None, Rest::Running(running, _)) => running.next().await?.map(|piece| piece.values),
            (None, Rest::Spooled(spool)) => spool.pop().await?,
            (None, Rest::Failed(error)) => return Err(error.clone()),
        };
        let values = piece.unwrap_or_default();
        if !values.is_empty() {
            self.open.insert(number, cursor);
        }
        Ok(values)
    }

    pub fn close(&mut self, number: u32) {
        self.open.remove(&number);
    }

    /// Reads at least one piece.
    async fn read_ahead(&mut self, running: &mut Running<'_>) -> Result<VecDeque<Reply>, Error> {
        let mut bytes: usize = self.open.values().flat_map(|cursor| &cursor.ahead).map(|piece| piece.bytes).sum();
        let mut ahead = VecDeque::new();
        while let Some(piece) = running.next().await? {
            bytes += piece.bytes;
            ahead.push_back(piece);
            if bytes >= READ_AHEAD_BYTES {
                break;
            }
        }
        Ok(ahead)
    }

    fn room_on_disk(&self) -> usize {
        let bytes = |cursor: &Cursor| if let Rest::Spooled(spool) = &cursor.rest { spool.bytes } else { 0 };
        SPOOL_BYTES.saturating_sub(self.open.values().map(bytes).sum())
    }

    fn keep(&mut self, mut ahead: VecDeque<Reply>, rest: Rest) -> Opened {
        let first = ahead.pop_front().unwrap_or_default();
        if ahead.is_empty() && matches!(rest, Rest::Nothing) {
            return (first, None);
        }
        self.last_number = self.last_number % u32::MAX + 1;
        self.open.insert(self.last_number, Cursor { ahead, rest });
        (first, Some(self.last_number))
    }
}

async fn spool(mut running: Running<'_>, room: usize, disk: &Arc<Semaphore>) -> Result<Rest, Error> {
    if running.is_over() {
        return Ok(Rest::Nothing);
    }
    let mut spool = Spool::create(disk.clone()).await?;
    while let Some(piece) = running.next().await? {
        spool.push(piece.values).await?;
        if spool.bytes > room {
            return Err(Error::refused(format_args!(
                "more than {}GiB of rows would have to wait on the host's disk; \
                 read them with a plain SELECT outside a transaction, or in pages with LIMIT",
                SPOOL_BYTES >> 30
            )));
        }
    }
    Ok(Rest::Spooled(spool))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kilobytes(count: usize) -> Running<'static> {
        Running::new(false, move |rows| async move {
            for _ in 0..count {
                let values = vec![Value::Text("x".repeat(1000))];
                rows.send(Reply { values, ..Reply::default() }).await?;
            }
            Ok(Reply::default())
        })
    }

    #[tokio::test]
    async fn an_endless_result_does_not_fill_the_disk() {
        let error = spool(kilobytes(usize::MAX), 10_000, &Arc::new(Semaphore::new(1 << 20))).await.err().unwrap();
        assert!(error.message.contains("would have to wait on the host's disk"), "{error}");
    }

    #[tokio::test]
    async fn attempts_share_the_room_on_the_disk() {
        let disk = Arc::new(Semaphore::new(15_000));
        let first = spool(kilobytes(10), SPOOL_BYTES, &disk).await.unwrap();

        let error = spool(kilobytes(10), SPOOL_BYTES, &disk).await.err().unwrap();
        assert!(error.message.contains("this host's attempts together"), "{error}");

        drop(first);
        assert!(spool(kilobytes(14), SPOOL_BYTES, &disk).await.is_ok());
    }
}
