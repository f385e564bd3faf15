use std::io;
use std::time::Duration;

use wasmcron_model::duration::format;

use crate::Origin;

/// Why a request failed. No message holds a path, a query or a header, since those may be secret.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    BadRequest(String),
    #[error("it is not allowed")]
    Denied(Origin),
    /// Holds the origin that would have to be allowed too.
    #[error("the name leads to {0}, a link-local or reserved address that is not allowed")]
    Restricted(Origin),
    #[error("cannot look up the name: {0}")]
    Lookup(io::Error),
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("no connection within {}", format(*.0))]
    ConnectTimeout(Duration),
    #[error("no TLS handshake within {}", format(*.0))]
    TlsTimeout(Duration),
    #[error("the server's certificate is from an unknown authority; give the host that authority's with --ca-file")]
    UnknownAuthority,
    #[error("{0}")]
    Certificate(io::Error),
    #[error("the TLS handshake failed: {0}")]
    Tls(io::Error),
    #[error("the proxy {0}: {1}")]
    Proxy(Origin, Box<Error>),
    #[error("it refused a tunnel with {0}")]
    TunnelRefused(hyper::StatusCode),
    #[error("{open} requests are open, and none ended within {}; read or drop some responses first", format(*.waited))]
    Full { open: usize, waited: Duration },
    #[error("responses that are not yet read take too much memory")]
    TooMuchUnread,
    #[error("no response within {}", format(*.0))]
    ResponseTimeout(Duration),
    #[error("the response stalled for {}", format(*.0))]
    BodyTimeout(Duration),
    #[error("the response is not valid HTTP: {0}")]
    Protocol(String),
    #[error("the connection broke: {0}")]
    Broken(String),
}

impl From<hyper::Error> for Error {
    fn from(error: hyper::Error) -> Error {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        if error.is_parse() {
            Error::Protocol(cause)
        } else if error.is_user() {
            Error::BadRequest("the request's body was abandoned, or is not of the length that it declares".to_owned())
        } else {
            Error::Broken(cause)
        }
    }
}
