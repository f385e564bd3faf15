//! A test's side of an HTTP exchange.

use std::io::{self, Cursor, Read};

use super::with;
use crate::Result;
use crate::http::{Body, Head, Headers, header};

pub(crate) type Server = dyn Fn(&SentRequest) -> Result<Reply>;

/// A request that the handler made.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SentRequest {
    pub method: String,
    /// With its query, percent-encoded.
    pub url: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl SentRequest {
    /// The first value of that name, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }
}

/// What a test answers.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reply {
    status: u16,
    headers: Headers,
    body: Vec<u8>,
}

impl Reply {
    pub fn new(status: u16) -> Reply {
        Reply { status, headers: Vec::new(), body: Vec::new() }
    }

    pub fn header(mut self, name: &str, value: &str) -> Reply {
        self.headers.push((name.to_ascii_lowercase(), value.to_owned()));
        self
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Reply {
        Reply { body: body.into(), ..self }
    }
}

pub(crate) fn exchange(head: &Head, body: &mut Body<'_>) -> io::Result<(u16, Headers, Box<dyn Read>)> {
    let url = head.url.origin() + &head.url.target;
    let mut request = SentRequest { method: head.method.clone(), url, headers: head.headers.clone(), body: Vec::new() };
    match body {
        Body::Bytes(bytes) => request.body.clone_from(bytes),
        Body::Stream(reader) => _ = reader.read_to_end(&mut request.body)?,
    }
    let server = with(|world| {
        world.requests.push(request.clone());
        world.server.clone()
    });
    let server = server.ok_or_else(|| io::Error::other("the test's host has no server; add one with `with_http`"))?;
    let reply = server(&request).map_err(|error| io::Error::other(error.message))?;
    Ok((reply.status, reply.headers, Box::new(Cursor::new(reply.body))))
}
