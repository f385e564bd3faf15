//! Bodies, and the timeouts that go with them. Only time spent waiting for the server counts.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Sleep, sleep, timeout};

use crate::Error;

/// A request's body, which tells whether the request is waiting for more of it.
pub struct Upload<B> {
    body: B,
    is_starved: watch::Sender<bool>,
}

impl<B> Upload<B> {
    /// The future ends once the server has had `limit` to take more of the body, or to answer, and did neither.
    pub fn new(body: B, limit: Duration) -> (Upload<B>, impl Future<Output = ()>) {
        let (is_starved, mut news) = watch::channel(false);
        let silence = async move {
            loop {
                let wait = if *news.borrow_and_update() { Duration::MAX } else { limit };
                match timeout(wait, news.changed()).await {
                    Ok(Ok(())) => {}
                    Ok(Err(_body_is_sent)) => return sleep(limit).await,
                    Err(_) => return,
                }
            }
        };
        (Upload { body, is_starved }, silence)
    }
}

impl<B: Body + Unpin> Body for Upload<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        self.is_starved.send_replace(frame.is_pending());
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// A response's body. Dropping it closes the connection.
pub struct Download {
    body: Incoming,
    patience: Patience,
    _connection: JoinSet<()>,
}

impl Download {
    pub(crate) fn new(body: Incoming, limit: Duration, connection: JoinSet<()>) -> Download {
        Download { body, patience: Patience::new(limit), _connection: connection }
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        let frame = ready!(self.patience.watch(cx, frame)).map_err(Error::BodyTimeout)?;
        Poll::Ready(frame.map(|frame| Ok(frame?)))
    }
}

/// Limits each wait of an operation that is polled again and again.
pub struct Patience {
    limit: Duration,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Patience {
    pub fn new(limit: Duration) -> Patience {
        Patience { limit, timer: None }
    }

    /// The error is the limit.
    pub fn watch<T>(&mut self, cx: &mut Context<'_>, polled: Poll<T>) -> Poll<Result<T, Duration>> {
        if polled.is_ready() {
            self.timer = None;
            return polled.map(Ok);
        }
        self.timer.get_or_insert_with(|| Box::pin(sleep(self.limit))).as_mut().poll(cx).map(|()| Err(self.limit))
    }
}
