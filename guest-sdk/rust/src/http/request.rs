//! Building a request, and following its redirects.

use std::fmt::Display;
use std::io::Read;
use std::time::{Duration, Instant};

use super::url::Url;
use super::{Headers, Response, exchange, header};
use crate::{Error, Result};

const MAX_REDIRECTS: usize = 10;
/// Any other header may be a credential, so a redirect does not take it to another origin.
const HARMLESS: [&str; 6] = ["accept", "accept-language", "content-length", "content-type", "range", "user-agent"];

/// A request that has not been sent. A mistake in it comes out of [`send`](Request::send).
#[must_use = "a request does nothing until `send` is called"]
pub struct Request<'a> {
    method: String,
    url: Result<Url, &'static str>,
    headers: Headers,
    body: Body<'a>,
    timeouts: Timeouts,
    follows_redirects: bool,
}

pub(crate) enum Body<'a> {
    Bytes(Vec<u8>),
    Stream(Box<dyn Read + 'a>),
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Timeouts {
    pub total: Option<Duration>,
    pub connect: Option<Duration>,
    pub idle: Option<Duration>,
}

/// All but the body of one exchange with a server.
pub(crate) struct Head {
    pub method: String,
    pub url: Url,
    pub headers: Headers,
    pub timeouts: Timeouts,
}

impl<'a> Request<'a> {
    pub fn new(method: &str, url: impl Into<String>) -> Request<'a> {
        Request {
            method: method.to_ascii_uppercase(),
            url: Url::parse(&url.into()),
            headers: Vec::new(),
            body: Body::Bytes(Vec::new()),
            timeouts: Timeouts::default(),
            follows_redirects: true,
        }
    }

    /// Adds a parameter to the URL, and encodes it.
    pub fn query(mut self, name: &str, value: impl Display) -> Self {
        if let Ok(url) = &mut self.url {
            url.add_query(name, &value.to_string());
        }
        self
    }

    /// Adds a header. A name may be used more than once.
    pub fn header(mut self, name: &str, value: impl Display) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.to_string()));
        self
    }

    /// Adds `Authorization: Bearer TOKEN`.
    pub fn bearer(self, token: impl Display) -> Self {
        self.header("authorization", format_args!("Bearer {token}"))
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Request { body: Body::Bytes(body.into()), ..self }
    }

    /// Streams the body, in chunks unless there is a `Content-Length` header.
    pub fn body_from(self, reader: impl Read + 'a) -> Self {
        Request { body: Body::Stream(Box::new(reader)), ..self }
    }

    /// Limits the whole of it, from [`send`](Request::send) to the response's last byte. The default is no limit.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeouts.total = Some(limit);
        self
    }

    /// Limits the wait for a connection. The default is 30 seconds.
    pub fn connect_timeout(mut self, limit: Duration) -> Self {
        self.timeouts.connect = Some(limit);
        self
    }

    /// Limits each silence of the server. The default is 5 minutes.
    pub fn idle_timeout(mut self, limit: Duration) -> Self {
        self.timeouts.idle = Some(limit);
        self
    }

    /// Makes a redirect the response. Otherwise up to ten are followed, each only if the job file allows its origin.
    pub fn no_redirects(self) -> Self {
        Request { follows_redirects: false, ..self }
    }

    /// Returns once the response's head has come. Any status is `Ok`: see [`Response::error_for_status`].
    pub fn send(self) -> Result<Response> {
        let Request { method, url, headers, mut body, timeouts, follows_redirects } = self;
        let url = url.map_err(|why| Error::new(format_args!("cannot send a {method} request: {why}")))?;
        let mut head = Head { method, url, headers, timeouts };
        if let Body::Bytes(bytes) = &body {
            head.declare_length(bytes.len());
        }
        let began = Instant::now();
        for _ in 0..=MAX_REDIRECTS {
            head.timeouts.total = timeouts.total.map(|total| total.saturating_sub(began.elapsed()));
            let (status, headers, reader) = exchange(&head, &mut body).map_err(|why| head.failure(why))?;
            let becomes_get = match status {
                301 | 302 => head.method == "POST",
                _ => status == 303 && head.method != "HEAD",
            };
            let can_repeat = becomes_get || matches!(body, Body::Bytes(_));
            let follows = follows_redirects && can_repeat && matches!(status, 301..=303 | 307 | 308);
            let Some(location) = header(&headers, "location").filter(|_| follows) else {
                return Ok(Response { request: head.name(), status, headers, body: reader });
            };
            let url = head.url.join(location).map_err(|why| head.failure(format_args!("in its redirect, {why}")))?;
            if url.origin() != head.url.origin() {
                head.headers.retain(|(name, _)| HARMLESS.contains(&name.as_str()));
            }
            if becomes_get {
                head.headers.retain(|(name, _)| !name.starts_with("content-"));
                (head.method, body) = ("GET".to_owned(), Body::Bytes(Vec::new()));
            }
            head.url = url;
        }
        Err(head.failure(format_args!("it was redirected more than {MAX_REDIRECTS} times")))
    }
}

impl Head {
    fn name(&self) -> String {
        format!("{} {}", self.method, self.url.origin())
    }

    fn failure(&self, why: impl Display) -> Error {
        Error::new(format_args!("{} failed: {why}", self.name()))
    }

    /// Some servers refuse a chunked body, even an empty one.
    fn declare_length(&mut self, length: usize) {
        self.headers.retain(|(name, _)| name != "content-length");
        if length > 0 || matches!(self.method.as_str(), "POST" | "PUT" | "PATCH") {
            self.headers.push(("content-length".to_owned(), length.to_string()));
        }
    }
}
