//! Messages to and from a server.

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::{ErrorResponseBody, Header, Message};
use postgres_protocol::message::frontend;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use wasmcron_connect::tls::Mode;

use super::settings::Settings;
use super::tls;
use crate::Error;
use crate::bounds::ROW_BYTES;
use crate::reply::row_too_large;

/// Bytes arrive as two hex digits each.
const MESSAGE_BYTES: usize = 2 * ROW_BYTES;
const READ_BYTES: usize = 16 << 10;

pub trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

pub struct Wire {
    pub stream: Box<dyn Stream>,
    pub outbox: BytesMut,
    inbox: BytesMut,
}

impl Wire {
    pub async fn open(settings: &Settings) -> Result<Wire, Error> {
        let stream = if settings.host.starts_with('/') && settings.address.is_none() {
            let path = format!("{}/.s.PGSQL.{}", settings.host, settings.port);
            Box::new(UnixStream::connect(path).await.map_err(Error::refused)?)
        } else {
            let host = settings.address.map_or_else(|| settings.host.clone(), |address| address.to_string());
            let stream = TcpStream::connect((host.as_str(), settings.port)).await.map_err(Error::refused)?;
            stream.set_nodelay(true)?;
            secure(stream, settings).await?
        };
        Ok(Wire { stream, outbox: BytesMut::new(), inbox: BytesMut::new() })
    }

    pub async fn send(&mut self) -> Result<(), Error> {
        self.stream.write_all(&std::mem::take(&mut self.outbox)).await?;
        Ok(self.stream.flush().await?)
    }

    pub async fn receive(&mut self) -> Result<Message, Error> {
        loop {
            if Header::parse(&self.inbox)?.is_some_and(|header| header.len() as usize > MESSAGE_BYTES) {
                return Err(row_too_large());
            }
            if let Some(message) = Message::parse(&mut self.inbox)? {
                if self.inbox.is_empty() {
                    // One large row must not stay with the connection.
                    self.inbox = BytesMut::new();
                }
                return Ok(message);
            }
            if self.inbox.capacity() - self.inbox.len() < 64 {
                self.inbox.reserve(READ_BYTES);
            }
            if self.stream.read_buf(&mut self.inbox).await? == 0 {
                return Err(Error::lost("the server closed it"));
            }
        }
    }
}

async fn secure(mut stream: TcpStream, settings: &Settings) -> Result<Box<dyn Stream>, Error> {
    if settings.mode == Mode::Disable {
        return Ok(Box::new(stream));
    }
    let mut request = BytesMut::new();
    frontend::ssl_request(&mut request);
    stream.write_all(&request).await?;
    match stream.read_u8().await? {
        b'S' => Ok(Box::new(tls::connect(stream, settings).await?)),
        b'N' if settings.mode == Mode::Prefer => Ok(Box::new(stream)),
        b'N' => Err(tls::failed("server does not support TLS")),
        _ => Err(Error::refused("the server does not answer as Postgres does")),
    }
}

pub fn error(body: &ErrorResponseBody) -> Error {
    let field = |code| {
        let found = body.fields().find(|field| Ok(field.type_() == code)).ok().flatten();
        found.map(|field| String::from_utf8_lossy(field.value_bytes()).into_owned())
    };
    let sentences: Vec<_> = b"MDH".iter().copied().filter_map(field).collect();
    Error::refused(format_args!("{} (SQLSTATE {})", sentences.join("; "), field(b'C').unwrap_or_default()))
}
