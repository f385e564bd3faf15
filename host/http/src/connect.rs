//! From an origin to a connection, directly or through a proxy.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::{self, CertificateError};
use wasmcron_net::tls::{Options, Trust, server_name};
use wasmcron_net::{descriptor_pause, dial, lacks_descriptors, look_up};

use crate::connection::Connection;
use crate::proxy::Proxy;
use crate::socket::{Socket, WriteTimeout};
use crate::{AllowList, Error, Origin, Proxies, Terms};

/// Behind a proxy, a host may have no name server to answer it.
const SCREENING_TIMEOUT: Duration = Duration::from_secs(2);

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

#[derive(Default)]
pub struct Connector {
    pub trust: Trust,
    pub proxies: Proxies,
    tls: OnceCell<TlsConnector>,
}

impl Connector {
    pub fn new(trust: Trust, proxies: Proxies) -> Connector {
        Connector { trust, proxies, tls: OnceCell::new() }
    }

    pub async fn open(&self, origin: &Origin, proxy: Option<&Proxy>, terms: &Terms<'_>) -> Result<Connection, Error> {
        let write_timeout = WriteTimeout::default();
        write_timeout.set(terms.timeouts.connect);
        let stream = match proxy {
            Some(proxy) => {
                screen_for_proxy(origin, terms).await?;
                let opened = self.through(proxy, origin, &write_timeout, terms).await;
                opened.map_err(|cause| Error::Proxy(proxy.origin.clone(), Box::new(cause)))?
            }
            None => socket(origin, terms.allow, &write_timeout, terms).await?,
        };
        Connection::new(origin, self.secure(origin, stream, terms).await?, write_timeout).await
    }

    /// A tunnel to an HTTPS origin. For any other, a stream to the proxy itself.
    async fn through(
        &self,
        proxy: &Proxy,
        origin: &Origin,
        write_timeout: &WriteTimeout,
        terms: &Terms<'_>,
    ) -> Result<Box<dyn Stream>, Error> {
        let allow = AllowList::from_iter([proxy.origin.clone().into()]);
        let stream = socket(&proxy.origin, &allow, write_timeout, terms).await?;
        let stream = self.secure(&proxy.origin, stream, terms).await?;
        if !origin.tls {
            return Ok(stream);
        }
        let limit = terms.timeouts.connect;
        timeout(limit, proxy.tunnel(stream, origin)).await.map_err(|_| Error::ConnectTimeout(limit))?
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

async fn socket(
    origin: &Origin,
    allow: &AllowList,
    write_timeout: &WriteTimeout,
    terms: &Terms<'_>,
) -> Result<Box<dyn Stream>, Error> {
    let limit = terms.timeouts.connect;
    let descriptor = match terms.session {
        Some(session) => session.descriptor().await,
        None => None,
    };
    loop {
        match timeout(limit, connect(origin, allow, terms)).await.map_err(|_| Error::ConnectTimeout(limit))? {
            Err(Error::Lookup(error) | Error::Connect(error)) if lacks_descriptors(&error) => {
                // Attempts that kept theirs while they waited could wait for each other.
                terms.session.inspect(|session| session.close_idle());
                descriptor_pause().await;
            }
            stream => return Ok(Box::new(Socket::new(stream?, terms.gate.clone(), write_timeout.clone(), descriptor))),
        }
    }
}

async fn connect(origin: &Origin, allow: &AllowList, terms: &Terms<'_>) -> Result<TcpStream, Error> {
    let addresses = look_up(&origin.endpoint.host, &terms.gate, &terms.quota()).await.map_err(Error::Lookup)?;
    let addresses = allow.screen(origin, addresses).map_err(Error::Restricted)?;
    dial(addresses, origin.endpoint.port, &terms.gate).await.map_err(Error::Connect)
}

/// The proxy picks the address, so each that the name has must be allowed. HTTPS needs no such check: a server that
/// hands out a machine's credentials has no certificate for the name.
async fn screen_for_proxy(origin: &Origin, terms: &Terms<'_>) -> Result<(), Error> {
    if origin.tls {
        return Ok(());
    }
    let found = timeout(SCREENING_TIMEOUT, look_up(&origin.endpoint.host, &terms.gate, &terms.quota())).await;
    let mut addresses = found.into_iter().flatten().flatten();
    addresses.try_for_each(|address| terms.allow.screen(origin, vec![address]).map(drop)).map_err(Error::Restricted)
}
