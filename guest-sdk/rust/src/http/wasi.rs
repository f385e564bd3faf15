//! One exchange over `wasi:http`. A resource must be dropped before its parent, so the order of fields matters here.

use std::io::{self, ErrorKind, Read};
use std::time::Duration;

use wasip2::clocks::monotonic_clock;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, FutureIncomingResponse, HeaderError, IncomingBody, IncomingResponse, Method, OutgoingBody,
    OutgoingRequest, RequestOptions, Scheme, http_error_code,
};
use wasip2::io::poll::{Pollable, poll};
use wasip2::io::streams::{InputStream, OutputStream, StreamError};

use super::Headers;
use super::request::{Body, Head};

const CHUNK_BYTES: usize = 64 << 10;

pub fn exchange(head: &Head, body: &mut Body<'_>) -> io::Result<(u16, Headers, Box<dyn Read>)> {
    let request = request(head)?;
    let outgoing = request.body().map_err(taken)?;
    let exchange = Exchange {
        origin: head.url.origin(),
        deadline: head.timeouts.total.map(|left| monotonic_clock::subscribe_duration(nanoseconds(left))),
    };
    let pending = outgoing_handler::handle(request, Some(options(head))).map_err(|code| exchange.error(code))?;
    let mut reply = Reply { pending, response: None };

    let is_sent = match body {
        Body::Bytes(bytes) => exchange.upload(&mut bytes.as_slice(), &outgoing, &mut reply)?,
        Body::Stream(reader) => exchange.upload(reader, &outgoing, &mut reply)?,
    };
    let unfinished = if is_sent {
        OutgoingBody::finish(outgoing, None).map_err(|code| exchange.error(code))?;
        None
    } else {
        Some(outgoing)
    };

    let response = loop {
        match reply.response.take() {
            Some(response) => break response,
            None => exchange.wait(&[&reply.pending.subscribe()])?,
        }
        exchange.look_for(&mut reply)?;
    };
    let headers = response.headers().entries().into_iter();
    let headers = headers.map(|(name, value)| (name, String::from_utf8_lossy(&value).into_owned())).collect();
    let body = response.consume().map_err(taken)?;
    let download = Download { stream: body.stream().map_err(taken)?, _body: body, _unfinished: unfinished, exchange };
    Ok((response.status(), headers, Box::new(download)))
}

fn request(head: &Head) -> io::Result<OutgoingRequest> {
    let fields = Fields::new();
    for (name, value) in &head.headers {
        fields.append(name, value.as_bytes()).map_err(|error| match error {
            HeaderError::Forbidden => io::Error::other(format!("only the host may set the header {name:?}")),
            _ => io::Error::other(format!("the name or the value of the header {name:?} is not valid")),
        })?;
    }
    let request = OutgoingRequest::new(fields);
    let invalid = |part| move |()| io::Error::other(format!("the {part} is not valid"));
    let scheme = if head.url.is_https { Scheme::Https } else { Scheme::Http };
    request.set_method(&Method::Other(head.method.clone())).map_err(invalid("method"))?;
    request.set_scheme(Some(&scheme)).map_err(invalid("scheme"))?;
    request.set_authority(Some(&head.url.authority)).map_err(invalid("host or the port"))?;
    request.set_path_with_query(Some(&head.url.target)).map_err(invalid("path or the query"))?;
    Ok(request)
}

fn options(head: &Head) -> RequestOptions {
    let (options, idle) = (RequestOptions::new(), head.timeouts.idle.map(nanoseconds));
    // These fail only on a host that has no such timeout.
    _ = options.set_connect_timeout(head.timeouts.connect.map(nanoseconds));
    _ = options.set_first_byte_timeout(idle);
    _ = options.set_between_bytes_timeout(idle);
    options
}

fn nanoseconds(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

fn taken((): ()) -> io::Error {
    io::Error::other("the host withheld a body")
}

struct Exchange {
    origin: String,
    deadline: Option<Pollable>,
}

/// A server may answer before it has read the whole request.
struct Reply {
    pending: FutureIncomingResponse,
    response: Option<IncomingResponse>,
}

impl Exchange {
    /// Returns whether the server took all of it.
    fn upload(&self, reader: &mut dyn Read, body: &OutgoingBody, reply: &mut Reply) -> io::Result<bool> {
        let (stream, mut buffer) = (body.write().map_err(taken)?, vec![0; CHUNK_BYTES]);
        loop {
            let mut chunk = match reader.read(&mut buffer) {
                Ok(0) => return Ok(true),
                Ok(length) => &buffer[..length],
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Err(io::Error::other(format!("cannot read the body to send: {error}"))),
            };
            while !chunk.is_empty() {
                let Some(room) = self.room(&stream, reply)? else { return Ok(false) };
                let (now, later) = chunk.split_at(room.min(chunk.len()));
                match stream.write(now) {
                    Ok(()) => chunk = later,
                    Err(StreamError::Closed) => return Ok(false),
                    Err(StreamError::LastOperationFailed(error)) => return Err(self.stream_error(&error)),
                }
            }
        }
    }

    /// Waits until some bytes may be written. `None` if the server wants no more.
    fn room(&self, stream: &OutputStream, reply: &mut Reply) -> io::Result<Option<usize>> {
        match &reply.response {
            None => self.wait(&[&stream.subscribe(), &reply.pending.subscribe()])?,
            Some(_) => self.wait(&[&stream.subscribe()])?,
        }
        self.look_for(reply)?;
        let is_refused = reply.response.as_ref().is_some_and(|response| response.status() >= 300);
        Ok(stream.check_write().ok().filter(|_| !is_refused).map(|room| usize::try_from(room).unwrap_or(usize::MAX)))
    }

    fn look_for(&self, reply: &mut Reply) -> io::Result<()> {
        if let Some(Ok(response)) = reply.pending.get() {
            reply.response = Some(response.map_err(|code| self.error(code))?);
        }
        Ok(())
    }

    /// Until one of them is ready.
    fn wait(&self, events: &[&Pollable]) -> io::Result<()> {
        poll(&Vec::from_iter(events.iter().copied().chain(&self.deadline)));
        if self.deadline.as_ref().is_some_and(Pollable::ready) {
            return Err(io::Error::new(ErrorKind::TimedOut, "it took longer than its timeout"));
        }
        Ok(())
    }

    /// wasmtime gives only words, and no code, for a response's body that fails.
    fn stream_error(&self, error: &wasip2::io::error::Error) -> io::Error {
        http_error_code(error).map_or_else(|| io::Error::other(error.to_debug_string()), |code| self.error(code))
    }

    /// A code holds no detail. The host logs that.
    fn error(&self, code: ErrorCode) -> io::Error {
        let timed_out = |why| io::Error::new(ErrorKind::TimedOut, why);
        io::Error::other(match code {
            ErrorCode::ConnectionTimeout => return timed_out("the connection timed out"),
            ErrorCode::HttpResponseTimeout => return timed_out("no response came in time"),
            ErrorCode::ConnectionReadTimeout => return timed_out("the response stalled"),
            ErrorCode::InternalError(Some(why)) => return io::Error::other(why),
            ErrorCode::HttpRequestDenied => {
                return io::Error::other(format!("add \"{}\" to `http` under [allow] in the job file", self.origin));
            }
            ErrorCode::DestinationIpProhibited => "the name leads to an address that is not allowed; see the log",
            ErrorCode::DnsError(_) => "cannot look up the name",
            ErrorCode::ConnectionRefused => "the connection was refused",
            ErrorCode::DestinationUnavailable => "cannot connect",
            ErrorCode::ConnectionLimitReached => "too many requests are open; read or drop some responses first",
            ErrorCode::ConnectionTerminated => "the connection broke",
            ErrorCode::TlsCertificateError => "the server's certificate is not trusted; see the log",
            ErrorCode::TlsProtocolError => "the TLS handshake failed; see the log",
            ErrorCode::HttpRequestBodySize(_) => "the body is not of the length that Content-Length declares",
            ErrorCode::HttpProtocolError => "the response is not valid HTTP",
            other => return io::Error::other(format!("{other:?}")),
        })
    }
}

struct Download {
    stream: InputStream,
    _body: IncomingBody,
    /// Dropping it would break the connection before the response has been read.
    _unfinished: Option<OutgoingBody>,
    exchange: Exchange,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() {
            self.exchange.wait(&[&self.stream.subscribe()])?;
            match self.stream.read(buffer.len() as u64) {
                Ok(bytes) if bytes.is_empty() => {}
                Ok(bytes) => return bytes.as_slice().read(buffer),
                Err(StreamError::Closed) => break,
                Err(StreamError::LastOperationFailed(error)) => return Err(self.exchange.stream_error(&error)),
            }
        }
        Ok(0)
    }
}
