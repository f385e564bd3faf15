use std::fmt;
use std::io::{self, Read};
use std::time::Duration;

use super::{Headers, header};
use crate::{Error, Result};

/// A longer body is not quoted at all: the host could not mask a secret that was cut in two.
const QUOTED_BYTES: usize = 4 << 10;
/// A server must not be able to park a run for days.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// A response's head, and its body as a stream to [`Read`]. Dropping it closes the connection.
pub struct Response {
    /// The method and the origin, for errors.
    pub(super) request: String,
    pub(super) status: u16,
    pub(super) headers: Headers,
    pub(super) body: Box<dyn Read>,
}

impl Response {
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The first value of that name, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }

    /// Every header, with its name in lower case.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Makes an error of any status but 2xx, and quotes the body if it is short text.
    ///
    /// A `Retry-After` header in seconds becomes the error's [delay](Error::retry_after), up to an hour.
    pub fn error_for_status(mut self) -> Result<Response> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        let mut message = format!("{} answered {}", self.request, self.status);
        let mut body = String::new();
        let read = (&mut self.body).take(QUOTED_BYTES as u64 + 1).read_to_string(&mut body);
        if read.is_ok_and(|length| length <= QUOTED_BYTES) && !body.trim().is_empty() {
            message += &format!(": {}", body.trim());
        }
        Err(match self.header("retry-after").and_then(|seconds| seconds.parse().ok()) {
            Some(seconds) => Error::retry_after(Duration::from_secs(seconds).min(MAX_RETRY_AFTER), message),
            None => Error::new(message),
        })
    }

    /// The rest of the body, which must fit in the job's `limits.memory`.
    pub fn bytes(mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The same, as UTF-8 without a byte order mark.
    pub fn text(self) -> Result<String> {
        let not_text = format!("the response to {} is not UTF-8; read it with `bytes`", self.request);
        let mut text = String::from_utf8(self.bytes()?).map_err(|_| Error::new(not_text))?;
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Ok(text)
    }
}

impl Read for Response {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.body.read(buffer).map_err(|why| io::Error::new(why.kind(), format!("{} failed: {why}", self.request)))
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Response").field("request", &self.request).field("status", &self.status).finish_non_exhaustive()
    }
}
