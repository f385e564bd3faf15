//! Which servers and stream a URL and a namespace name, and how to get there.

use async_rs::TokioRuntime;
use async_trait::async_trait;
use lapin::options::QueueDeclareOptions;
use lapin::tcp::AsyncTcpStream;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::uri::{AMQPAuthority, AMQPQueryString, AMQPScheme, AMQPUri, AMQPUserInfo};
use lapin::{Channel, Connection, ConnectionProperties};

use super::errors::{explain, is_not_found};
use super::{RabbitMq, tls};
use crate::replicated_log::address::{Address, Grammar, invalid};
use crate::replicated_log::wire::{Server, Wire};
use crate::{Result, StoreError};

const GRAMMAR: Grammar = Grammar {
    synopsis: "amqp://[USER:PASSWORD@]HOST[:PORT][,HOST[:PORT]][/VHOST]",
    tls_scheme: "amqps",
    port: 5672,
    tls_port: 5671,
    has_path: true,
    // Consoles print the last three to tune other clients, and they are ignored.
    options: &["heartbeat", "connection_timeout", "channel_max", "frame_max"],
};

/// A client cannot trim a stream, and a limit on age would empty it while no host runs. This holds two snapshots of
/// the largest size and all that may be written between them.
const RETAINED_BYTES: i64 = 2 << 30;
/// The server drops a segment at a time, and reads through the last one to find an offset.
const SEGMENT_BYTES: i64 = 16 << 20;

pub struct Target {
    address: Address,
    user: AMQPUserInfo,
    heartbeat: Option<u16>,
    namespace: String,
}

#[async_trait]
impl Server for Target {
    fn new(url: &str, namespace: &str) -> Result<Target> {
        let address = GRAMMAR.parse(url)?;
        let user = match address.login.clone() {
            Some((username, Some(password))) => AMQPUserInfo { username, password },
            Some((_, None)) => return Err(invalid("write the login as USER:PASSWORD@")),
            None => AMQPUserInfo::default(),
        };
        if address.path.len() > u8::MAX.into() {
            return Err(invalid("the name of a virtual host has at most 255 bytes"));
        }
        let heartbeat = address.option("heartbeat", "a number of seconds", |text| text.parse().ok())?;
        Ok(Target { address, user, heartbeat, namespace: namespace.to_owned() })
    }

    async fn connect(&mut self, create: bool) -> Result<Box<dyn Wire>> {
        let mut untried = self.address.hosts.len();
        let connection = loop {
            // A server that hangs must not be the first choice each time.
            self.address.hosts.rotate_left(1);
            untried -= 1;
            match self.dial().await {
                Err(StoreError::Unavailable(_)) if untried > 0 => {}
                connected => break connected?,
            }
        };
        let queue = ShortString::from(format!("wasmcron.{}", self.namespace));
        let channel = self.ensure_stream(&connection, &queue, create).await?;
        Ok(Box::new(RabbitMq { connection, channel, queue }))
    }
}

impl Target {
    async fn dial(&self) -> Result<Connection> {
        let Address { hosts, path, tls, .. } = &self.address;
        let (host, port) = &hosts[0];
        let host = host.trim_matches(['[', ']']).to_owned();
        let uri = AMQPUri {
            scheme: if tls.is_some() { AMQPScheme::AMQPS } else { AMQPScheme::AMQP },
            authority: AMQPAuthority { userinfo: self.user.clone(), host, port: *port },
            vhost: if path.is_empty() { "/".to_owned() } else { path.clone() },
            query: AMQPQueryString { heartbeat: self.heartbeat, ..Default::default() },
        };
        let connector = tls.as_ref().map(tls::connector).transpose()?;
        let properties = ConnectionProperties::default().with_connection_name("wasmcron".into());
        let runtime = lapin::runtime::default_runtime().map_err(explain)?;
        let connect = async move |uri: AMQPUri, runtime: TokioRuntime| {
            let AMQPAuthority { host, port, .. } = uri.authority;
            let stream = AsyncTcpStream::connect(&runtime, runtime.to_socket_addrs((host.clone(), port))).await?;
            Ok(match &connector {
                Some(connector) => stream.into_rustls(connector, &host).await?,
                None => stream,
            })
        };
        Connection::connector(uri, runtime, connect, properties).await.map_err(explain)
    }

    /// Looks first, so that a stream that an operator has declared keeps its own settings.
    async fn ensure_stream(&self, connection: &Connection, queue: &ShortString, create: bool) -> Result<Channel> {
        let channel = connection.create_channel().await.map_err(explain)?;
        let look = QueueDeclareOptions { passive: true, ..Default::default() };
        match channel.queue_declare(queue.clone(), look, FieldTable::default()).await {
            Ok(_) => return Ok(channel),
            Err(error) if !is_not_found(&error) => return Err(explain(error)),
            Err(_) if !create => return Err(StoreError::absent(&self.namespace)),
            Err(_) => {}
        }
        let mut arguments = FieldTable::default();
        arguments.insert("x-queue-type".into(), AMQPValue::LongString("stream".into()));
        arguments.insert("x-max-length-bytes".into(), AMQPValue::LongLongInt(RETAINED_BYTES));
        arguments.insert("x-stream-max-segment-size-bytes".into(), AMQPValue::LongLongInt(SEGMENT_BYTES));
        // The refusal has closed the first channel.
        let channel = connection.create_channel().await.map_err(explain)?;
        let durable = QueueDeclareOptions { durable: true, ..Default::default() };
        channel.queue_declare(queue.clone(), durable, arguments).await.map_err(explain)?;
        Ok(channel)
    }
}
