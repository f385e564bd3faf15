//! One request, from its head to its response.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hyper::body::Body;
use hyper::client::conn::http1;
use hyper::header::{self, HeaderValue};
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use tokio::task::JoinSet;
use wasmcron_net::tls::Trust;
use wasmcron_net::{CONNECT_TIMEOUT, Gate};

use crate::body::Upload;
use crate::connect::Connector;
use crate::{AllowList, Download, Error, Origin};

/// For each direction of a connection. It also bounds a response's head.
const BUFFER_BYTES: usize = 128 << 10;
const MAX_HEADERS: usize = 256;
/// Some services refuse a request that has none.
const USER_AGENT: &str = concat!("wasmcron/", env!("CARGO_PKG_VERSION"));

/// What one request may do.
pub struct Terms<'a> {
    pub allow: &'a AllowList,
    pub timeouts: Timeouts,
    pub gate: Gate,
}

#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    /// For the lookup and the connection, and again for the TLS handshake.
    pub connect: Duration,
    /// From the last piece of the request to the response's head.
    pub first_byte: Duration,
    /// For each further piece of a body, in either direction.
    pub between_bytes: Duration,
}

impl Default for Timeouts {
    fn default() -> Timeouts {
        let silence = Duration::from_secs(300);
        Timeouts { connect: CONNECT_TIMEOUT, first_byte: silence, between_bytes: silence }
    }
}

/// The default trusts the system's certificate authorities. Clones share everything.
#[derive(Clone, Default)]
pub struct Client(Arc<Connector>);

impl Client {
    /// Also trusts the authorities in a PEM file.
    pub fn with_ca_file(path: &Path) -> Result<Client, String> {
        Trust::with_ca_file(path).map(|trust| Client(Arc::new(Connector::new(trust))))
    }

    pub fn trust(&self) -> &Trust {
        &self.0.trust
    }

    pub async fn send<B>(&self, mut request: Request<B>, terms: Terms<'_>) -> Result<Response<Download>, Error>
    where
        B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + Unpin + 'static,
    {
        let origin = Origin::of(request.uri()).map_err(Error::BadRequest)?;
        if !terms.allow.allows(&origin) {
            return Err(Error::Denied(origin));
        }
        address(&mut request, &origin)?;
        let stream = TokioIo::new(self.0.open(&origin, &terms).await?);

        let (mut sender, connection) =
            http1::Builder::new().max_buf_size(BUFFER_BYTES).max_headers(MAX_HEADERS).handshake(stream).await?;
        // A set aborts its tasks when it is dropped. The connection's errors reach the response, or its body.
        let mut tasks = JoinSet::new();
        tasks.spawn(async { _ = connection.await });

        let Timeouts { first_byte, between_bytes, .. } = terms.timeouts;
        let (head, body) = request.into_parts();
        let (body, silence) = Upload::new(body, first_byte);
        tokio::select! {
            biased;
            response = sender.send_request(Request::from_parts(head, body)) => {
                Ok(response?.map(|body| Download::new(body, between_bytes, tasks)))
            }
            () = silence => Err(Error::ResponseTimeout(first_byte)),
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}

/// Leaves the request no way to name another origin to a server that fronts several, or that is a proxy.
fn address<B>(request: &mut Request<B>, origin: &Origin) -> Result<(), Error> {
    let bad = |why: &str| Error::BadRequest(why.to_owned());
    if request.method() == Method::CONNECT {
        return Err(bad("the method CONNECT is not supported"));
    }
    let (path, query) = (request.uri().path(), request.uri().query());
    let target = query.map_or_else(|| path.to_owned(), |query| format!("{path}?{query}"));
    *request.uri_mut() =
        target.parse().ok().filter(|_| target.starts_with('/')).ok_or_else(|| bad("the path must start with /"))?;

    let headers = request.headers_mut();
    headers.insert(header::HOST, origin.authority().try_into().map_err(|_| bad("the host is not valid"))?);
    headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
    headers.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(USER_AGENT));
    Ok(())
}
