//! Snapshots, retention, and queues that a host cannot use.

use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{Channel, Connection};
use wasmcron_store::StoreError;
use wasmcron_store::conformance::Site;

use super::{shared, url};
use crate::harness::Proxy;
use crate::stores::replicated_log::{self, NEWER_FORMAT, format_1_messages, open};
use crate::stores::upgrading::{assert_readable, assert_upgrades};

/// A namespace's queue, as another client sees it.
struct Queue {
    site: Site,
    name: ShortString,
    channel: Channel,
}

impl Queue {
    async fn fresh() -> Queue {
        let url = url(shared().address);
        let channel = Connection::connect(&url, Default::default()).await.unwrap().create_channel().await.unwrap();
        let site = Site::new(&url);
        Queue { name: format!("wasmcron.{}", site.options.namespace).into(), site, channel }
    }

    async fn declare(&self, arguments: FieldTable) {
        let durable = QueueDeclareOptions { durable: true, ..Default::default() };
        self.channel.queue_declare(self.name.clone(), durable, arguments).await.unwrap();
    }

    async fn publish(&self, message: &[u8]) {
        self.channel.confirm_select(Default::default()).await.unwrap();
        let sent =
            self.channel.basic_publish("".into(), self.name.clone(), Default::default(), message, Default::default());
        assert!(sent.await.unwrap().await.unwrap().is_ack());
    }

    async fn first_offset(&self) -> i64 {
        let (channel, from_first) =
            (&self.channel, table([("x-stream-offset", AMQPValue::LongString("first".into()))]));
        channel.basic_qos(1, Default::default()).await.unwrap();
        let mut consumer = channel.basic_consume(self.name.clone(), "".into(), Default::default(), from_first).await;
        let first = futures_util::StreamExt::next(consumer.as_mut().unwrap()).await.unwrap().unwrap();
        first.properties.headers().as_ref().unwrap().inner()["x-stream-offset"].as_long_long_int().unwrap()
    }

    async fn assert_refused(&self, words: &str) {
        let refusal = open(&self.site.options).await.err();
        assert!(matches!(&refusal, Some(StoreError::Refused(why)) if why.contains(words)), "{refusal:?}");
    }
}

fn table<const N: usize>(fields: [(&str, AMQPValue); N]) -> FieldTable {
    let mut table = FieldTable::default();
    for (name, value) in fields {
        table.insert(name.into(), value);
    }
    table
}

#[tokio::test]
async fn a_snapshot_replaces_what_retention_drops() {
    let (queue, proxy) = (Queue::fresh().await, Proxy::to(shared().address));
    let small = table([
        ("x-queue-type", AMQPValue::LongString("stream".into())),
        ("x-max-length-bytes", AMQPValue::LongLongInt(8 << 20)),
        ("x-stream-max-segment-size-bytes", AMQPValue::LongLongInt(1 << 20)),
    ]);
    queue.declare(small).await;
    let is_trimmed = async || queue.first_offset().await > 20;
    replicated_log::a_snapshot_replaces_the_start(&queue.site, &proxy, &url(proxy.address()), is_trimmed).await;
}

#[tokio::test]
async fn the_largest_bodies_race() {
    replicated_log::the_largest_bodies_race(&Site::new(&url(shared().address))).await;
}

#[tokio::test]
async fn a_connection_that_hung_is_replaced() {
    let (site, proxy) = (Site::new(&url(shared().address)), Proxy::to(shared().address));
    replicated_log::a_connection_that_hung_is_replaced(&site, &proxy, &url(proxy.address())).await;
}

#[tokio::test]
async fn a_deleted_stream_is_forgotten() {
    let Queue { site, name, channel } = Queue::fresh().await;
    let delete = async || assert!(channel.queue_delete(name, Default::default()).await.is_ok());
    replicated_log::a_deleted_stream_is_forgotten(&site, delete).await;
}

#[tokio::test]
async fn format_1_can_be_read_and_the_upgrade_keeps_all() {
    let queue = Queue::fresh().await;
    queue.declare(table([("x-queue-type", AMQPValue::LongString("stream".into()))])).await;
    for message in format_1_messages() {
        queue.publish(&message).await;
    }
    assert_upgrades(&queue.site, &assert_readable(&queue.site).await).await;
}

#[tokio::test]
async fn a_newer_format_is_refused() {
    let queue = Queue::fresh().await;
    queue.site.open().await;
    queue.publish(NEWER_FORMAT).await;
    queue.assert_refused("it has format 3").await;
}

#[tokio::test]
async fn a_queue_that_is_no_stream_is_refused() {
    let queue = Queue::fresh().await;
    queue.declare(FieldTable::default()).await;
    queue.assert_refused("is not a stream").await;
}
