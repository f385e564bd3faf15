//! The span of a request, which its `traceparent` header names.

use hyper::{HeaderMap, Method, StatusCode};
use wasmcron_trace::{AttemptSpan, CallSpan};

use crate::{Error, Pattern};

pub struct RequestSpan(CallSpan);

impl RequestSpan {
    /// The span names the server by its `grant`, since the URL may come from a secret or an input. A request that has a
    /// `traceparent` already keeps it.
    pub fn start(
        attempt: &AttemptSpan,
        method: &Method,
        headers: &mut HeaderMap,
        grant: impl FnOnce() -> Option<Pattern>,
    ) -> RequestSpan {
        let server = || grant().map(|grant| grant.as_written().endpoint).map(|it| (it.host.to_string(), it.port));
        let span = attempt.http(method.as_str(), server);
        if let Some(value) = span.as_parent().and_then(|parent| parent.to_string().try_into().ok()) {
            // A request whose headers are full goes without.
            let _ = headers.try_entry("traceparent").map(|entry| entry.or_try_insert(value).is_ok());
        }
        RequestSpan(span)
    }

    pub fn end(self, answer: Result<StatusCode, &Error>) {
        match answer {
            Ok(status) => self.0.end_with_status(status.as_u16()),
            Err(error) => self.0.end(Some(kind(error))),
        }
    }
}

fn kind(error: &Error) -> &'static str {
    match error {
        Error::BadRequest(_) => "bad-request",
        Error::Denied(_) | Error::Restricted(_) => "denied",
        Error::Lookup(_) => "lookup",
        Error::Connect(_) | Error::Broken(_) => "connection",
        Error::ConnectTimeout(_) | Error::TlsTimeout(_) | Error::ResponseTimeout(_) | Error::BodyTimeout(_) => {
            "timeout"
        }
        Error::UnknownAuthority | Error::Certificate(_) | Error::Tls(_) => "tls",
        Error::Proxy(..) | Error::TunnelRefused(_) => "proxy",
        Error::Full { .. } | Error::TooMuchUnread => "limit",
        Error::Protocol(_) => "protocol",
    }
}
