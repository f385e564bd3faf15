//! Just enough HTTP/1.1.

use std::io::{self, BufRead, ErrorKind, Write};

use serde::Serialize;
use serde_json::json;

pub struct Request {
    /// As in `POST /v3/pipeline`.
    pub route: String,
    pub authorization: Option<String>,
    pub body: Vec<u8>,
}

/// A reply other than 200.
#[derive(Debug)]
pub struct Rejection {
    pub status: u16,
    pub body: String,
}

impl Rejection {
    pub fn error(status: u16, message: &str) -> Rejection {
        Rejection { status, body: json!({ "error": message }).to_string() }
    }

    /// The client broke the protocol.
    pub fn violation(message: impl ToString) -> Rejection {
        Rejection { status: 400, body: message.to_string() }
    }
}

/// A malformed request is an error of the kind `Other`.
pub fn read_request(socket: &mut impl BufRead) -> io::Result<Request> {
    let mut head = vec![];
    loop {
        let more = socket.fill_buf()?;
        let length = more.iter().position(|&byte| byte == b'\n').map_or(more.len(), |end| end + 1);
        if length == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        head.extend_from_slice(&more[..length]);
        socket.consume(length);

        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut request = httparse::Request::new(&mut headers);
        if request.parse(&head).map_err(io::Error::other)?.is_partial() {
            continue;
        }
        let header = |name: &str| {
            let found = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            found.map(|header| String::from_utf8_lossy(header.value).into_owned())
        };
        let mut body = vec![0; header("content-length").map_or(Ok(0), |n| n.parse()).map_err(io::Error::other)?];
        socket.read_exact(&mut body)?;
        let route = format!("{} {}", request.method.unwrap_or_default(), request.path.unwrap_or_default());
        return Ok(Request { route, authorization: header("authorization"), body });
    }
}

pub fn reply(socket: &mut dyn Write, status: u16, body: &str) -> io::Result<()> {
    send(socket, &format!("HTTP/1.1 {status} \r\ncontent-length: {}\r\n\r\n{body}", body.len()))
}

/// A reply that is sent line by line. One that is dropped before its end stays incomplete.
pub struct Lines<'a>(&'a mut dyn Write);

impl Lines<'_> {
    pub fn begin(socket: &mut dyn Write) -> io::Result<Lines<'_>> {
        send(socket, "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n").map(|()| Lines(socket))
    }

    pub fn send(&mut self, value: &impl Serialize) -> io::Result<()> {
        let line = serde_json::to_string(value)?;
        send(self.0, &format!("{:x}\r\n{line}\n\r\n", line.len() + 1))
    }

    pub fn end(self) -> io::Result<()> {
        send(self.0, "0\r\n\r\n")
    }
}

fn send(socket: &mut dyn Write, text: &str) -> io::Result<()> {
    socket.write_all(text.as_bytes()).and_then(|()| socket.flush())
}
