//! A [replicated log](crate::replicated_log) on a NATS JetStream stream.

mod consumer;
mod errors;
mod link;
mod login;
mod space;
mod stream;
mod target;

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt};
use serde_json::json;

use self::consumer::Consumer;
use self::link::Link;
pub use self::target::Target;
use crate::Result;
use crate::replicated_log::wire::{Feed, Space, Wire};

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
        // Each try has inboxes of its own, so a consumer that is made twice delivers nothing twice.
        let consumer;
        (consumer, self.acks) = link::insist(|| Consumer::create(&self.link, &self.stream, from)).await?;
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
