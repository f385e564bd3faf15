//! Reads a stream through a push consumer that needs no acknowledgements.

use std::time::{Duration, Instant};

use async_nats::{Message, StatusCode, Subscriber};
use futures_util::StreamExt;
use serde_json::json;
use wasmcron_model::Time;

use super::errors;
use super::link::Link;
use crate::replicated_log::wire::{Delivery, closed};
use crate::{Result, StoreError};

const SECOND_IN_NANOS: u64 = 1_000_000_000;
/// A consumer lives on one server of a cluster, and dies with it in silence. It counts as dead if it delivers nothing
/// while the stream goes on storing messages for this long.
const LONGEST_LAG: Duration = Duration::from_secs(1);

pub struct Consumer {
    link: Link,
    messages: Subscriber,
    /// The server's answers to what this process publishes.
    acks: Subscriber,
    delivered: u64,
    /// When the stream first told of a message that is yet to be delivered.
    lags_since: Option<Instant>,
}

impl Consumer {
    /// Also returns the subject of its `acks`.
    pub async fn create(link: &Link, stream: &str, from: Option<u64>) -> Result<(Consumer, String)> {
        let ((inbox, messages), (ack_subject, acks)) = (link.inbox().await?, link.inbox().await?);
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
        let request = json!({"stream_name": stream, "config": config});
        errors::check(link.ask_once(&format!("CONSUMER.CREATE.{stream}"), &request).await?)?;
        Ok((Consumer { link: link.clone(), messages, acks, delivered: 0, lags_since: None }, ack_subject))
    }

    pub async fn next(&mut self) -> Result<Delivery> {
        loop {
            tokio::select! {
                biased;
                failure = self.link.failure() => return Err(failure),
                message = self.messages.next() => match message.ok_or_else(closed)? {
                    message @ Message { status: None, .. } => {
                        let delivery = delivery(message)?;
                        (self.delivered, self.lags_since) = (delivery.position + 1, None);
                        return Ok(delivery);
                    }
                    // The server sends no more until its question is answered.
                    Message { status: Some(StatusCode::IDLE_HEARTBEAT), reply: Some(subject), .. } => {
                        self.link.client.publish(subject, Default::default()).await.map_err(|_| closed())?;
                    }
                    Message { status: Some(StatusCode::IDLE_HEARTBEAT), .. } => {}
                    _ => return Err(errors::no_stream()),
                },
                ack = self.acks.next() => self.acknowledged(ack.ok_or_else(closed)?)?,
            }
        }
    }

    fn acknowledged(&mut self, ack: Message) -> Result<()> {
        if ack.status.is_some() {
            return Err(errors::no_stream());
        }
        let stored = errors::check(errors::parse(&ack.payload)?)?["seq"].as_u64();
        if stored > Some(self.delivered) && self.lags_since.get_or_insert_with(Instant::now).elapsed() > LONGEST_LAG {
            return Err(StoreError::Unavailable("the server that delivered its stream has stopped; try again".into()));
        }
        Ok(())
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
