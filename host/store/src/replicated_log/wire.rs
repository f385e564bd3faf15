//! What a replicated log needs of a server.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use wasmcron_model::Time;

use super::frame::{Frame, HEADER_BYTES};
use crate::{Result, StoreError};

/// How long one step of joining, or one piece of a snapshot, may take.
pub const STALL: Duration = Duration::from_secs(5);
/// A cluster that is electing a leader drops requests without a word, so silence for this long is met with another.
pub const RESEND_AFTER: Duration = Duration::from_millis(500);

/// A server stores at most this much beside each message.
const ENVELOPE_BYTES: usize = 128;

/// The place of one namespace's stream.
#[async_trait]
pub trait Server: Send + Sized + 'static {
    fn new(url: &str, namespace: &str) -> Result<Self>;

    /// A missing stream is created, or is [`StoreError::Absent`].
    async fn connect(&mut self, create: bool) -> Result<Box<dyn Wire>>;
}

/// One connection. It never reconnects: any error is its end.
#[async_trait]
pub trait Wire: Send {
    /// Needs an open feed, in which either the message or the reason for its failure shows up.
    async fn append(&mut self, message: Vec<u8>) -> Result<()>;

    /// Reads from this position, or from the first after it that is left. `None` is the stream's end.
    async fn follow(&mut self, from: Option<u64>) -> Result<Feed>;

    /// Drops what lies before this position. An urgent trim is waited for, since later messages could overtake it and
    /// find the stream full.
    async fn trim(&mut self, before: u64, is_urgent: bool) -> Result<()>;

    /// How old a snapshot must be for [`Wire::trim`]. `None` where the server trims by itself.
    fn trim_delay(&self) -> Option<Duration>;

    /// Asks how full the stream is. `None` is a stream that has no known limit at which it refuses messages.
    fn measure(&self) -> BoxFuture<'static, Result<Option<Space>>>;

    fn max_message_bytes(&self) -> usize;

    fn warnings(&self, has_clock: bool) -> Vec<String>;
}

/// A stream's size and its limit, in bytes.
#[derive(Clone, Copy)]
pub struct Space {
    pub used: u64,
    pub limit: u64,
}

pub struct Delivery {
    /// The first message that a stream ever had is at 0.
    pub position: u64,
    /// When the server took it, if the server tells.
    pub time: Option<Time>,
    pub bytes: Vec<u8>,
}

pub struct Message {
    pub position: u64,
    pub time: Option<Time>,
    /// `None` if another program published it.
    pub frame: Option<Frame>,
    /// Whether messages are missing between the feed's previous one and this.
    pub follows_gap: bool,
}

impl Message {
    pub fn body_bytes(&self) -> u64 {
        self.frame.as_ref().map_or(0, |frame| frame.body().len() as u64)
    }

    /// What it takes on the server, at most.
    pub fn stored_bytes(&self) -> u64 {
        self.body_bytes() + (HEADER_BYTES + ENVELOPE_BYTES) as u64
    }
}

pub struct Feed {
    deliveries: BoxStream<'static, Result<Delivery>>,
    max_step: u64,
    last: Option<u64>,
}

impl Feed {
    /// The positions of neighbours differ by at most `max_step`.
    pub fn new(deliveries: BoxStream<'static, Result<Delivery>>, max_step: u64) -> Feed {
        Feed { deliveries, max_step, last: None }
    }

    /// Loses nothing when it is dropped.
    pub async fn next(&mut self) -> Result<Message> {
        let Delivery { position, time, bytes } = self.deliveries.next().await.ok_or_else(closed)??;
        let step = self.last.replace(position).map_or(1, |last| position.saturating_sub(last));
        Ok(Message { position, time, frame: Frame::decode(bytes)?, follows_gap: !(1..=self.max_step).contains(&step) })
    }
}

pub fn closed() -> StoreError {
    StoreError::Unavailable("the connection was closed; check that the server is up".into())
}

pub fn stalled() -> StoreError {
    StoreError::Unavailable("the server stopped answering; check that it is up, and has memory and disk left".into())
}

pub async fn unless_stalled<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(STALL, step).await.unwrap_or_else(|_| Err(stalled()))
}
