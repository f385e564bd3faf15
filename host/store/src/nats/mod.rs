//! A [replicated log](crate::replicated_log) on a NATS JetStream stream, read through a push consumer that needs no acknowledgements.

mod errors;
mod link;
mod space;
mod stream;
mod target;

use std::time::Duration;

use async_nats::{Message, StatusCode, Subscriber};
use async_trait::async_trait;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt};
use serde_json::json;
use wasmcron_model::Time;

use self::link::Link;
pub use self::target::Target;
use crate::Result;
use crate::replicated_log::wire::{Delivery, Feed, Space, Wire, closed};

const SECOND_IN_NANOS: u64 = 1_000_000_000;

struct Nats {
    link: Link,
    stream: String,
    subject: String,
    trim_delay: Duration,
    warnings: Vec<String>,
    /// Where the server answers what was published, so that the current feed can report a failure.
    acks: String,
}

#[async_trait]
impl Wire for Nats {
    async fn append(&mut self, message: Vec<u8>) -> Result<()> {
        self.link.publish(self.subject.clone(), &self.acks, message).await
    }

    async fn follow(&mut self, from: Option<u64>) -> Result<Feed> {
        let (inbox, messages) = self.link.inbox().await?;
        let acks;
        (self.acks, acks) = self.link.inbox().await?;
        let config = json!({
            "deliver_subject": inbox,
            "deliver_policy": if from.is_some() { "by_start_sequence" } else { "new" },
            "opt_start_seq": from.map_or(0, |position| position.saturating_add(1)),
            "ack_policy": "none",
            "flow_control": true,
            "idle_heartbeat": 5 * SECOND_IN_NANOS,
            "inactive_threshold": 5 * SECOND_IN_NANOS,
            "num_replicas": 1,
            "mem_storage": true,
        });
        let request = json!({"stream_name": self.stream, "config": config});
        errors::check(self.link.ask(&format!("CONSUMER.CREATE.{}", self.stream), &request).await?)?;

        let consumer = Consumer { link: self.link.clone(), messages, acks };
        let next = |mut consumer: Consumer| async move { Some((consumer.next().await, consumer)) };
        Ok(Feed::new(futures_util::stream::unfold(consumer, next).boxed(), 1))
    }

    async fn trim(&mut self, before: u64, is_urgent: bool) -> Result<()> {
        let (verb, request) = (format!("STREAM.PURGE.{}", self.stream), json!({"seq": before.saturating_add(1)}));
        if is_urgent {
            return errors::check(self.link.ask(&verb, &request).await?).map(drop);
        }
        self.link.publish(format!("$JS.API.{verb}"), &self.acks, request.to_string().into_bytes()).await
    }

    fn trim_delay(&self) -> Option<Duration> {
        Some(self.trim_delay)
    }

    fn measure(&self) -> BoxFuture<'static, Result<Option<Space>>> {
        space::measure(self.link.clone(), self.stream.clone()).boxed()
    }

    fn max_message_bytes(&self) -> usize {
        self.link.client.max_payload()
    }

    fn warnings(&self, _: bool) -> Vec<String> {
        self.warnings.iter().cloned().chain(self.link.is_account_hidden().then(|| space::HIDDEN.to_owned())).collect()
    }
}

struct Consumer {
    link: Link,
    messages: Subscriber,
    acks: Subscriber,
}

impl Consumer {
    async fn next(&mut self) -> Result<Delivery> {
        loop {
            tokio::select! {
                message = self.messages.next() => match message.ok_or_else(closed)? {
                    message @ Message { status: None, .. } => return delivery(message),
                    // The server sends no more until its question is answered.
                    Message { status: Some(StatusCode::IDLE_HEARTBEAT), reply: Some(subject), .. } => {
                        self.link.client.publish(subject, Default::default()).await.map_err(|_| closed())?;
                    }
                    Message { status: Some(StatusCode::IDLE_HEARTBEAT), .. } => {}
                    _ => return Err(errors::no_stream()),
                },
                ack = self.acks.next() => match ack.ok_or_else(closed)? {
                    Message { status: Some(_), .. } => return Err(errors::no_stream()),
                    Message { payload, .. } => drop(errors::check(errors::parse(&payload)?)?),
                },
                failure = self.link.failure() => return Err(failure),
            }
        }
    }
}

/// The subject for a message's acknowledgement tells its place in the stream and when it was stored.
fn delivery(message: Message) -> Result<Delivery> {
    let tokens: Vec<&str> = message.reply.iter().flat_map(|subject| subject.split('.')).collect();
    // The subject's longer form has a domain and an account in front.
    let sequence_at = if tokens.len() > 9 { 7 } else { 5 };
    let number = |at: usize| tokens.get(at)?.parse::<u64>().ok();
    let position = number(sequence_at).and_then(|sequence| sequence.checked_sub(1));
    let (position, nanos) = position.zip(number(sequence_at + 2)).ok_or_else(errors::not_nats)?;
    Ok(Delivery { position, time: Some(Time::EPOCH + Duration::from_nanos(nanos)), bytes: message.payload.into() })
}
