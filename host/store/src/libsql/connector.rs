//! How the client gets its sockets.

use std::task::{Context, Poll};

use futures_util::TryFutureExt;
use futures_util::future::MapOk;
use hyper::Uri;
use hyper::client::HttpConnector;
use hyper::service::Service;
use hyper_rustls::HttpsConnectorBuilder;
use libsql::{Builder, Database};

use super::address::Address;
use super::socket::Socket;
use crate::{Result, StoreError};

/// Connects to nothing yet.
pub async fn database(address: &Address) -> Result<Database> {
    let mut tcp = HttpConnector::new();
    tcp.set_nodelay(true);
    tcp.enforce_http(false);
    let builder = Builder::new_remote(address.base.clone(), address.token.clone());
    let builder = if address.base.starts_with("http:") {
        builder.connector(Connector(tcp))
    } else {
        // The line after it would panic on a file that it cannot read.
        rustls_native_certs::load_native_certs().map_err(no_roots)?;
        let tls = HttpsConnectorBuilder::new().with_native_roots().map_err(no_roots)?;
        builder.connector(Connector(tls.https_only().enable_http1().wrap_connector(tcp)))
    };
    builder.build().await.map_err(|error| StoreError::Invalid(error.to_string()))
}

fn no_roots(cause: std::io::Error) -> StoreError {
    StoreError::Refused(format!(
        "cannot load the root certificates ({cause}); install the system's, or name a PEM file in SSL_CERT_FILE"
    ))
}

/// Wraps each of another connector's sockets in a [`Socket`].
#[derive(Clone)]
struct Connector<C>(C);

impl<C: Service<Uri>> Service<Uri> for Connector<C> {
    type Response = Socket<C::Response>;
    type Error = C::Error;
    type Future = MapOk<C::Future, fn(C::Response) -> Self::Response>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), C::Error>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        self.0.call(uri).map_ok(Socket::new)
    }
}
