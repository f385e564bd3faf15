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
use crate::upload::Progress;
use crate::{Error, Session};

const READ_AHEAD_BYTES: usize = 128 << 10;
/// About what a piece takes in the queue, besides its bytes.
const PIECE_BYTES: usize = 128;

/// A piece of the body, with the room that it takes in the queue.
type Piece = (Result<Frame<Bytes>, Error>, Option<OwnedSemaphorePermit>);

/// Dropping it before all of it has come closes the connection.
pub struct Download {
    pieces: mpsc::UnboundedReceiver<Piece>,
    limit: Duration,
    timeout: IdleTimeout,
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
    /// For when the response has ended. If the server answered early, the upload goes on, and this is kept.
    fn release(self) -> Option<InUse> {
        match self.permit {
            Some((session, _permit)) if self.upload.is_done() => session.keep(self.connection),
            _ => return Some(self),
        }
        None
    }
}

impl Download {
    pub(crate) fn new(body: Incoming, limit: Duration, in_use: InUse) -> Download {
        let (queue, pieces) = mpsc::unbounded_channel();
        let mut task = JoinSet::new();
        if body.is_end_stream() {
            task.spawn(std::future::ready(in_use.release()));
        } else {
            task.spawn(read_ahead(body, queue, in_use));
        }
        Download { pieces, limit, timeout: IdleTimeout::default(), _task: task }
    }
}

/// The connection is released before the reader can see the end, so that the reader's next request finds it.
async fn read_ahead(mut body: Incoming, queue: mpsc::UnboundedSender<Piece>, in_use: InUse) -> Option<InUse> {
    let room = Arc::new(Semaphore::new(READ_AHEAD_BYTES));
    loop {
        let frame = match body.frame().await {
            None => return in_use.release(),
            // A piece would otherwise keep the connection's whole buffer alive.
            Some(Ok(frame)) => frame.map_data(|bytes| Bytes::copy_from_slice(&bytes)),
            Some(Err(error)) => {
                let _ = queue.send((Err(error.into()), None));
                return None;
            }
        };
        if body.is_end_stream() {
            let in_use = in_use.release();
            let _ = queue.send((Ok(frame), None));
            return in_use;
        }
        let size = (frame.data_ref().map_or(0, Bytes::len) + PIECE_BYTES).min(READ_AHEAD_BYTES);
        let _ = queue.send((Ok(frame), room.clone().acquire_many_owned(size as u32).await.ok()));
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let (piece, limit) = (self.pieces.poll_recv(cx), self.limit);
        let piece = ready!(self.timeout.watch(cx, limit, piece)).map_err(Error::BodyTimeout)?;
        Poll::Ready(piece.map(|(frame, _room)| frame))
    }
}
