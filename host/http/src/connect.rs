//! From an origin to a stream that requests can be written to.

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::{self, CertificateError};
use wasmcron_net::tls::{Options, Trust, server_name};
use wasmcron_net::{descriptor_pause, dial, lacks_descriptors, look_up};

use crate::socket::Socket;
use crate::{Error, Origin, Terms};

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

#[derive(Default)]
pub struct Connector {
    pub trust: Trust,
    tls: OnceCell<TlsConnector>,
}

impl Connector {
    pub fn new(trust: Trust) -> Connector {
        Connector { trust, tls: OnceCell::new() }
    }

    pub async fn open(&self, origin: &Origin, terms: &Terms<'_>) -> Result<Box<dyn Stream>, Error> {
        let limit = terms.timeouts.connect;
        let stream = loop {
            match timeout(limit, connect(origin, terms)).await.map_err(|_| Error::ConnectTimeout(limit))? {
                Err(Error::Lookup(error) | Error::Connect(error)) if lacks_descriptors(&error) => {
                    descriptor_pause().await;
                }
                connected => break connected?,
            }
        };
        self.secure(origin, Box::new(Socket::new(stream, terms)), terms).await
    }

    /// Adds TLS if the origin has it.
    async fn secure(
        &self,
        origin: &Origin,
        stream: Box<dyn Stream>,
        terms: &Terms<'_>,
    ) -> Result<Box<dyn Stream>, Error> {
        if !origin.tls {
            return Ok(stream);
        }
        let unusable = |why: String| Error::Tls(io::Error::other(why));
        let make = async || {
            let config = Options::parse(&[("alpn", "http/1.1")])?.config(&self.trust).await?;
            Ok(TlsConnector::from(Arc::new(config)))
        };
        let tls = self.tls.get_or_try_init(make).await.map_err(unusable)?;
        let (name, limit) = (server_name(&origin.endpoint.host).map_err(unusable)?, terms.timeouts.connect);
        let secured = timeout(limit, tls.connect(name, stream)).await.map_err(|_| Error::TlsTimeout(limit))?;
        Ok(Box::new(secured.map_err(|error| match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => Error::UnknownAuthority,
            Some(rustls::Error::InvalidCertificate(_)) => Error::Certificate(error),
            _ => Error::Tls(error),
        })?))
    }
}

async fn connect(origin: &Origin, terms: &Terms<'_>) -> Result<TcpStream, Error> {
    let addresses = look_up(&origin.endpoint.host, &terms.gate).await.map_err(Error::Lookup)?;
    let addresses = terms.allow.screen(origin, addresses).map_err(Error::Restricted)?;
    dial(addresses, origin.endpoint.port, &terms.gate).await.map_err(Error::Connect)
}
