//! A response's body.
//!
//! A task reads a little ahead of the reader. So a small response frees its permit and its connection without being read,
//! and a sender can begin any number of requests before it looks at the first.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::JoinSet;

use crate::connection::Connection;
use crate::idle_timeout::IdleTimeout;
use crate::unread::{Charge, Unread};
use crate::upload::Progress;
use crate::{Error, Session};

const READ_AHEAD_BYTES: usize = 128 << 10;
/// About what a piece takes in the queue, besides its bytes.
const PIECE_BYTES: usize = 128;

/// A piece of the body, with the room that it takes in the queue.
struct Piece {
    frame: Frame<Bytes>,
    _charge: Charge,
    _room: Option<OwnedSemaphorePermit>,
}

/// Dropping it before all of it has come closes the connection.
pub struct Download {
    pieces: mpsc::UnboundedReceiver<Result<Piece, Error>>,
    limit: Duration,
    timeout: IdleTimeout,
    _head: Charge,
    /// What the task returns lasts as long as this.
    _task: JoinSet<Option<InUse>>,
}

/// What an open request holds.
pub struct InUse {
    pub connection: Connection,
    pub upload: Progress,
    pub permit: Option<(Session, OwnedSemaphorePermit)>,
}

impl InUse {
    /// Ends a request whose response has ended. If the server answered early, the upload goes on, and this is kept.
    fn release(self) -> Option<InUse> {
        match self.permit {
            Some((session, _permit)) if self.upload.is_done() => session.keep(self.connection),
            _ => return Some(self),
        }
        None
    }
}

impl Download {
    pub(crate) fn new(body: Incoming, limit: Duration, in_use: InUse, unread: Arc<Unread>, head: Charge) -> Download {
        let (queue, pieces) = mpsc::unbounded_channel();
        let mut task = JoinSet::new();
        if body.is_end_stream() {
            task.spawn(std::future::ready(in_use.release()));
        } else {
            task.spawn(read_ahead(body, queue, in_use, unread));
        }
        Download { pieces, limit, timeout: IdleTimeout::default(), _head: head, _task: task }
    }
}

/// The connection is released before the reader can see the end, so that the reader's next request finds it.
async fn read_ahead(
    mut body: Incoming,
    queue: mpsc::UnboundedSender<Result<Piece, Error>>,
    in_use: InUse,
    unread: Arc<Unread>,
) -> Option<InUse> {
    let room = Arc::new(Semaphore::new(READ_AHEAD_BYTES));
    loop {
        let Some(frame) = body.frame().await else { return in_use.release() };
        let size = frame.as_ref().ok().and_then(Frame::data_ref).map_or(0, Bytes::len) + PIECE_BYTES;
        let (frame, charge) = match frame.map_err(Error::from).and_then(|frame| Ok((frame, unread.charge(size)?))) {
            // A piece would otherwise keep the connection's whole buffer alive.
            Ok((frame, charge)) => (frame.map_data(|bytes| Bytes::copy_from_slice(&bytes)), charge),
            Err(error) => {
                let _ = queue.send(Err(error));
                return None;
            }
        };
        if body.is_end_stream() {
            let in_use = in_use.release();
            let _ = queue.send(Ok(Piece { frame, _charge: charge, _room: None }));
            return in_use;
        }
        let room = room.clone().acquire_many_owned(size.min(READ_AHEAD_BYTES) as u32).await.ok();
        let _ = queue.send(Ok(Piece { frame, _charge: charge, _room: room }));
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let (piece, limit) = (self.pieces.poll_recv(cx), self.limit);
        let piece = ready!(self.timeout.watch(cx, limit, piece)).map_err(Error::BodyTimeout)?;
        Poll::Ready(piece.map(|piece| piece.map(|piece| piece.frame)))
    }
}
