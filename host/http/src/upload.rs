//! A request's body, and the wait for the response. Only time spent waiting for the server counts.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::body::{Body, Frame, SizeHint};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

type BodyError = Box<dyn std::error::Error + Send + Sync>;
pub type Payload = UnsyncBoxBody<Bytes, BodyError>;

/// A body that tells whether the request is waiting for more of it.
pub struct Upload {
    payload: Payload,
    is_starved: watch::Sender<bool>,
}

pub struct Progress(watch::Receiver<bool>);

impl Upload {
    pub fn new(payload: Payload) -> (Upload, Progress) {
        let (is_starved, news) = watch::channel(false);
        (Upload { payload, is_starved }, Progress(news))
    }

    pub fn into_payload(self) -> Payload {
        self.payload
    }
}

impl Progress {
    /// Ends once the server has had `limit` to take more of the body, or to answer, and did neither.
    pub async fn silence(&mut self, limit: Duration) {
        loop {
            let wait = if *self.0.borrow_and_update() { Duration::MAX } else { limit };
            match timeout(wait, self.0.changed()).await {
                Ok(Ok(())) => {}
                Ok(Err(_body_is_sent)) => return sleep(limit).await,
                Err(_) => return,
            }
        }
    }

    /// Whether the connection has taken all of the body.
    pub fn is_done(&self) -> bool {
        self.0.has_changed().is_err()
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        let frame = Pin::new(&mut self.payload).poll_frame(cx);
        self.is_starved.send_replace(frame.is_pending());
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.payload.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.payload.size_hint()
    }
}
