//! One HTTP connection, and one Hrana stream on it. The stream stays open, which spares the server opening the
//! database for each statement.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http_body_util::{BodyExt, Full, Limited};
use hyper::StatusCode;
use hyper::body::Bytes;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rustls::{ClientConfig, RootCertStore};

use super::address::Address;
use super::failure::Failure;
use super::hrana::{Reply, Request, Stream};
use crate::StoreError;
use crate::sqlite::row::Row;

/// The server closes a stream that has been idle for ten seconds.
const STREAM_LIFE: Duration = Duration::from_secs(9);
const CLOSE_PATIENCE: Duration = Duration::from_secs(2);
const MAX_REPLY_BYTES: usize = 1 << 30;

/// What the sessions of one handle share.
pub struct Server {
    pub address: Address,
    connector: HttpsConnector<HttpConnector>,
}

impl Server {
    /// Connects to nothing yet.
    pub fn new(address: Address) -> Result<Server, StoreError> {
        #[expect(deprecated, reason = "ring has no post-quantum algorithms, and is the one provider here")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = if address.base.starts_with("http:") {
            let config = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
            let config = config.map_err(|error| StoreError::Refused(error.to_string()))?;
            let trusts_nobody = config.with_root_certificates(RootCertStore::empty()).with_no_client_auth();
            HttpsConnectorBuilder::new().with_tls_config(trusts_nobody).https_or_http()
        } else {
            HttpsConnectorBuilder::new().with_provider_and_native_roots(provider).map_err(no_roots)?.https_only()
        };
        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        tcp.enforce_http(false);
        Ok(Server { address, connector: tls.enable_http1().wrap_connector(tcp) })
    }
}

fn no_roots(cause: std::io::Error) -> StoreError {
    StoreError::Refused(format!(
        "cannot load the root certificates ({cause}); install the system's, or name a PEM file in SSL_CERT_FILE"
    ))
}

#[derive(Clone)]
struct Connection {
    server: Arc<Server>,
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
}

impl Connection {
    async fn exchange(&self, stream: Stream, request: Request<'_>) -> Result<Reply, Failure> {
        let Address { base, token } = &self.server.address;
        let base = stream.base_url.as_deref().unwrap_or(base).trim_end_matches('/');
        let mut head =
            hyper::Request::post(format!("{base}{}", request.path())).header(CONTENT_TYPE, "application/json");
        if !token.is_empty() {
            head = head.header(AUTHORIZATION, format!("Bearer {token}"));
        }
        let message = head.body(request.encode(stream.baton.as_deref()).into());
        let message = message.map_err(|error| Failure::Garbled(error.to_string()))?;
        let (head, body) = self.client.request(message).await?.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
        let body = body.map_err(|error| Failure::Broken(error.to_string()))?.to_bytes();
        match head.status {
            StatusCode::OK => request.decode(&body),
            status => Err(Failure::Status(status.as_u16(), String::from_utf8_lossy(&body).into_owned())),
        }
    }
}

pub struct Session {
    connection: Connection,
    /// With the time of its last reply.
    stream: Option<(Stream, Instant)>,
}

impl Session {
    pub fn new(server: Arc<Server>) -> Session {
        let client = Client::builder(TokioExecutor::new()).build(server.connector.clone());
        Session { connection: Connection { server, client }, stream: None }
    }

    pub async fn send(&mut self, request: Request<'_>) -> Result<Vec<Row>, Failure> {
        let stream = self.take_stream().unwrap_or_default();
        let Reply { stream, rows } = match self.connection.exchange(stream, request).await {
            Err(failure) if failure.is_stale_stream() => self.connection.exchange(Stream::default(), request).await?,
            reply => reply?,
        };
        self.stream = stream.baton.is_some().then(|| (stream, Instant::now()));
        rows
    }

    fn take_stream(&mut self) -> Option<Stream> {
        self.stream.take().filter(|(_, answered)| answered.elapsed() < STREAM_LIFE).map(|(stream, _)| stream)
    }
}

impl Drop for Session {
    /// The server has only so many streams, and short commands in a loop would use them up.
    fn drop(&mut self) {
        if let Some((stream, runtime)) = self.take_stream().zip(tokio::runtime::Handle::try_current().ok()) {
            let connection = self.connection.clone();
            runtime.spawn(async move {
                let _ = tokio::time::timeout(CLOSE_PATIENCE, connection.exchange(stream, Request::Close)).await;
            });
        }
    }
}
