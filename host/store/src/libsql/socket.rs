//! A socket that hands the client each chunked reply whole, as one chunk.
//!
//! This mends two habits of the client. It stops reading just before a cursor's reply ends, which would cost it
//! the connection, and so a TCP and TLS handshake for each statement. And it takes a cursor that a gateway cut short
//! for a complete one, although a write's rows are sent before it commits.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use httparse::Status::{Complete, Partial};
use hyper::client::connect::{Connected, Connection};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

const MAX_REPLY_BYTES: usize = 1 << 30;

pub struct Socket<S> {
    inner: S,
    replies: Replies,
}

impl<S> Socket<S> {
    pub fn new(inner: S) -> Socket<S> {
        Socket { inner, replies: Replies::default() }
    }
}

#[derive(Default)]
struct Replies {
    stage: Stage,
    unread: Vec<u8>,
    /// What the client may have.
    ready: VecDeque<u8>,
}

#[derive(Default)]
enum Stage {
    #[default]
    Head,
    Chunks {
        head: Vec<u8>,
        body: Vec<u8>,
    },
    /// Any other reply is the client's to judge. This lasts until the next request.
    Verbatim,
}

impl Replies {
    fn receive(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.unread.extend_from_slice(bytes);
        while self.advance()? {}
        Ok(())
    }

    /// Returns false when it needs more bytes.
    fn advance(&mut self) -> io::Result<bool> {
        match &mut self.stage {
            Stage::Head => {
                let mut headers = [httparse::EMPTY_HEADER; 100];
                let mut reply = httparse::Response::new(&mut headers);
                let is_chunked = |header: &httparse::Header| {
                    header.name.eq_ignore_ascii_case("transfer-encoding")
                        && header.value.eq_ignore_ascii_case(b"chunked")
                };
                self.stage = match reply.parse(&self.unread) {
                    Ok(Partial) if self.unread.len() < 1 << 16 => return Ok(false),
                    Ok(Complete(length)) if reply.headers.iter().any(is_chunked) => {
                        Stage::Chunks { head: self.unread.drain(..length).collect(), body: vec![] }
                    }
                    _ => Stage::Verbatim,
                };
            }
            Stage::Chunks { head, body } => {
                let size = httparse::parse_chunk_size(&self.unread).map_err(|_| io::Error::other("bad chunk size"))?;
                if body.len() + self.unread.len() > MAX_REPLY_BYTES {
                    return Err(io::Error::other("the reply is larger than 1 GiB"));
                }
                match size {
                    Complete((start, 0)) => {
                        // Trailers may follow, up to an empty line.
                        let end = self.unread[start - 2..].windows(4).position(|bytes| bytes == b"\r\n\r\n");
                        let Some(end) = end else { return Ok(false) };
                        if is_cut_short(body) {
                            return Err(io::Error::other("the reply ended before its statement did"));
                        }
                        self.ready.extend(&*head);
                        if !body.is_empty() {
                            self.ready.extend(format!("{:x}\r\n", body.len()).as_bytes());
                            self.ready.extend(&*body);
                            self.ready.extend(b"\r\n");
                        }
                        self.ready.extend(b"0\r\n\r\n");
                        self.unread.drain(..start + end + 2);
                        self.stage = Stage::Head;
                    }
                    Complete((start, size)) if size.saturating_add(2) <= (self.unread.len() - start) as u64 => {
                        let end = start + size as usize;
                        body.extend_from_slice(&self.unread[start..end]);
                        self.unread.drain(..end + 2);
                    }
                    _ => return Ok(false),
                }
            }
            Stage::Verbatim => {
                self.ready.extend(&std::mem::take(&mut self.unread));
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Whether this is a cursor, a line of JSON for each entry, that stops in the middle of its statement.
fn is_cut_short(body: &[u8]) -> bool {
    #[derive(serde::Deserialize)]
    struct Entry<'a> {
        r#type: &'a str,
    }
    let last = body.trim_ascii_end().rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    serde_json::from_slice(last).is_ok_and(|entry: Entry| matches!(entry.r#type, "step_begin" | "row"))
}

impl<S: AsyncRead + Unpin> AsyncRead for Socket<S> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, output: &mut ReadBuf) -> Poll<io::Result<()>> {
        let Socket { inner, replies } = self.get_mut();
        while replies.ready.is_empty() {
            let mut bytes = [0; 16 << 10];
            let mut input = ReadBuf::new(&mut bytes);
            ready!(Pin::new(&mut *inner).poll_read(context, &mut input))?;
            if input.filled().is_empty() {
                return Poll::Ready(Ok(()));
            }
            replies.receive(input.filled())?;
        }
        let length = io::Read::read(&mut replies.ready, output.initialize_unfilled())?;
        output.advance(length);
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Socket<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if matches!(self.replies.stage, Stage::Verbatim) {
            self.replies.stage = Stage::Head;
        }
        Pin::new(&mut self.inner).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}

impl<S: Connection> Connection for Socket<S> {
    fn connected(&self) -> Connected {
        self.inner.connected()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

    /// What the client gets if the reply arrives in pieces of this size.
    fn handed_over(reply: &str, size: usize) -> io::Result<String> {
        let mut replies = Replies::default();
        reply.as_bytes().chunks(size).try_for_each(|piece| replies.receive(piece))?;
        Ok(String::from_utf8(replies.ready.into()).unwrap())
    }

    #[test]
    fn chunks_are_joined_however_they_arrive() {
        let plain = "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n0\r\n";
        for (reply, expected) in [
            (
                format!("{HEAD}1\r\na\r\n5;x\r\n0\r\n\r\n\r\n0\r\nA: b\r\n\r\n"),
                format!("{HEAD}6\r\na0\r\n\r\n\r\n0\r\n\r\n"),
            ),
            (format!("{HEAD}0\r\n\r\n{plain}"), format!("{HEAD}0\r\n\r\n{plain}")),
            (format!("{HEAD}1\r\na\r\n0\r\n"), String::new()),
            (format!("{HEAD}ffffffffffffffff\r\na\r\n"), String::new()),
        ] {
            for size in 1..=reply.len() {
                assert_eq!(handed_over(&reply, size).unwrap(), expected);
            }
        }
    }

    #[test]
    fn a_cursor_must_reach_the_end_of_its_statement() {
        for (last, is_whole) in [("step_begin", false), ("row", false), ("step_end", true), ("step_error", true)] {
            let body = format!("{{\"baton\":null}}\n{{\"type\":\"{last}\"}}\n");
            assert_eq!(handed_over(&format!("{HEAD}{:x}\r\n{body}\r\n0\r\n\r\n", body.len()), 7).is_ok(), is_whole);
        }
    }
}
