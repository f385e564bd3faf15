//! A [replicated log](crate::replicated_log) on a RabbitMQ stream, over AMQP 0-9-1, which needs no plugin.
//!
//! Nothing is confirmed: a stream delivers a message only once a quorum has it, so its return says more.

mod errors;
mod target;
mod tls;

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::{BoxFuture, ok};
use futures_util::{FutureExt, StreamExt};
use lapin::options::BasicAckOptions;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{BasicProperties, Channel, Connection, Consumer};
use wasmcron_model::Time;

use self::errors::explain;
pub use self::target::Target;
use crate::replicated_log::wire::{Delivery, Feed, Space, Wire, closed};
use crate::{Result, StoreError};

/// How many messages may be on their way to a consumer. It acknowledges a quarter of them at a time.
const PREFETCH: u16 = 256;
/// The server's own notes at the start of a segment take up offsets. A segment that is gone makes a longer step.
const MAX_STEP: u64 = 8;

const NO_CLOCK: &str = "RabbitMQ stamps no time on messages, so slots follow each host's own clock, and a host that is \
    ahead starts them early; on 3.13 or later, set message_interceptors.incoming.set_header_timestamp.overwrite = true";

struct RabbitMq {
    connection: Connection,
    /// That of the current feed, which therefore fails if the server refuses a message.
    channel: Channel,
    queue: ShortString,
}

#[async_trait]
impl Wire for RabbitMq {
    async fn append(&mut self, message: Vec<u8>) -> Result<()> {
        let (exchange, queue, properties) = ("".into(), self.queue.clone(), BasicProperties::default());
        let published = self.channel.basic_publish(exchange, queue, Default::default(), &message, properties).await;
        published.map(drop).map_err(explain)
    }

    async fn follow(&mut self, from: Option<u64>) -> Result<Feed> {
        self.channel = self.connection.create_channel().await.map_err(explain)?;
        self.channel.basic_qos(PREFETCH, Default::default()).await.map_err(explain)?;
        let mut arguments = FieldTable::default();
        let offset = from.map_or(AMQPValue::LongString("next".into()), |from| AMQPValue::LongLongInt(from as i64));
        arguments.insert("x-stream-offset".into(), offset);
        let consumer = self.channel.basic_consume(self.queue.clone(), "".into(), Default::default(), arguments).await;

        let next = |mut consumer: Consumer| async move { Some((receive(&mut consumer).await, consumer)) };
        Ok(Feed::new(futures_util::stream::unfold(consumer.map_err(explain)?, next).boxed(), MAX_STEP))
    }

    async fn trim(&mut self, _: u64, _: bool) -> Result<()> {
        Ok(())
    }

    fn trim_delay(&self) -> Option<Duration> {
        None
    }

    /// At its limit, a stream drops its oldest messages and refuses none.
    fn measure(&self) -> BoxFuture<'static, Result<Option<Space>>> {
        ok(None).boxed()
    }

    fn max_message_bytes(&self) -> usize {
        usize::MAX
    }

    fn warnings(&self, has_clock: bool) -> Vec<String> {
        if has_clock { vec![] } else { vec![NO_CLOCK.to_owned()] }
    }
}

async fn receive(consumer: &mut Consumer) -> Result<Delivery> {
    let message = consumer.next().await.ok_or_else(closed)?.map_err(explain)?;
    if message.delivery_tag.is_multiple_of((PREFETCH / 4).into()) {
        message.ack(BasicAckOptions { multiple: true }).await.map_err(explain)?;
    }
    let number = |name: &str| match message.properties.headers().as_ref()?.inner().get(name)? {
        AMQPValue::LongLongInt(number) => u64::try_from(*number).ok(),
        AMQPValue::Timestamp(number) => Some(*number),
        _ => None,
    };
    let not_a_stream = || StoreError::Refused("the queue with its name is not a stream; delete that queue".into());
    let position = number("x-stream-offset").ok_or_else(not_a_stream)?;
    let time = number("timestamp_in_ms").map(|millis| Time::EPOCH + Duration::from_millis(millis));
    Ok(Delivery { position, time, bytes: message.data })
}
