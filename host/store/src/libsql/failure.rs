//! How a request fails, and what that means.

use std::error::Error;

use hyper_util::client::legacy;
use wasmcron_connect::tls::unusable_certificate;

use crate::StoreError;

/// Of what a server or gateway said, this many characters go into a message.
const MAX_QUOTED: usize = 200;

#[derive(Debug)]
pub enum Failure {
    /// The request never left.
    Unreachable(String),
    /// The reply did not arrive whole.
    Broken(String),
    /// The reply is not in the Hrana protocol.
    Garbled(String),
    /// An HTTP status other than 200, with its body.
    Status(u16, String),
    /// The server turned the statement down.
    Sql(String),
}

impl From<legacy::Error> for Failure {
    fn from(error: legacy::Error) -> Failure {
        let causes = || std::iter::successors(Some(&error as &(dyn Error + 'static)), |error| (*error).source());
        let cause = causes().last().map(ToString::to_string).unwrap_or_default();
        if error.is_connect() {
            Failure::Unreachable(cause)
        } else if causes().any(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_parse)) {
            Failure::Garbled(cause)
        } else {
            Failure::Broken(cause)
        }
    }
}

impl Failure {
    /// Whether the server ran nothing because it no longer knows the stream, as after a restart.
    pub fn is_stale_stream(&self) -> bool {
        matches!(self, Failure::Status(400 | 404, body) if mentions(body, &["baton", "stream"]))
    }

    /// Whether the connection is of no further use.
    pub fn is_fatal(&self) -> bool {
        !matches!(self, Failure::Status(..) | Failure::Sql(_))
    }

    pub fn explain(self, token: &str) -> StoreError {
        use Failure::{Broken, Garbled, Sql, Status, Unreachable};
        use StoreError::{Absent, Full, Refused, Rejected, Unavailable};

        let (Unreachable(text) | Broken(text) | Garbled(text) | Status(_, text) | Sql(text)) = &self;
        let says = |words: &[&str]| mentions(text, words);
        let cause = quote(text, token);
        match self {
            Unreachable(_) if let Some(fix) = unusable_certificate(text) => Refused(format!("{cause}: {fix}")),
            Unreachable(_) if says(&["certificate"]) => Refused(format!(
                "{cause}; use the host name that the certificate has, and name a private CA's PEM file in SSL_CERT_FILE"
            )),
            Unreachable(_) if says(&["corrupt message"]) => {
                Refused("the server does not speak TLS; check the port, or use libsql+http://".to_owned())
            }
            Unreachable(_) | Broken(_) => {
                Unavailable(format!("{cause}; check that the server is up and can be reached"))
            }
            Garbled(_) => Refused(format!(
                "the reply is not that of a libSQL server ({cause}); check the address, and use libsql:// for TLS"
            )),

            Status(401, _) => Refused(format!("the token was rejected ({cause}); put a valid one in authToken=")),
            Status(403, _) => {
                Refused(format!("permission denied ({cause}); use a token that may write to this database"))
            }
            Status(413, _) => {
                Rejected(format!("a request is too large ({cause}); raise the limit of the server or gateway"))
            }
            Status(code @ (408 | 409 | 425 | 429 | 500..), _) => {
                Unavailable(format!("HTTP {code} ({cause}); try again"))
            }
            Status(..) if self.is_stale_stream() => Unavailable(format!("{cause}; try again")),
            Status(404, _) => Refused(format!(
                "there is no such database ({cause}); create it, or check the address and that the server speaks Hrana 3"
            )),
            Status(code, _) => Refused(format!("HTTP {code} ({cause}); check the address and the token")),

            Sql(_) if says(&["no such table"]) => Absent(cause),
            Sql(_) if says(&["blocked", "readonly"]) => {
                Refused(format!("{cause}; use a database that takes writes, and check its quota"))
            }
            Sql(_) if says(&["too big"]) => Rejected(
                "a write is larger than the database's max_row_size, by default 5 MB; raise that or write less".into(),
            ),
            Sql(_) if says(&["constraint"]) => Rejected(format!("{cause}; check what was added to wasmcron's tables")),
            Sql(_) if says(&["disk is full"]) => {
                Full(format!("{cause}; check the server's disk and size limit, or keep less history"))
            }
            Sql(_) if says(&["disk i/o", "out of memory"]) => {
                Unavailable(format!("{cause}; check the server's disk and memory"))
            }
            Sql(_) if says(&["locked", "timed out", "cannot handle", "interrupted", "on the primary"]) => {
                Unavailable(format!("{cause}; try again"))
            }
            Sql(_) => Refused(format!(
                "{cause}; the server needs SQLite 3.42 or later with triggers, and wasmcron's tables as it made them"
            )),
        }
    }
}

fn mentions(text: &str, words: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    words.iter().any(|word| text.contains(word))
}

/// Short, out of its JSON wrapping, and without the token even if the server repeats it.
fn quote(text: &str, token: &str) -> String {
    let json: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
    let text = json["error"].as_str().or(json["message"].as_str()).unwrap_or(text).trim();
    let text = if token.is_empty() { text.to_owned() } else { text.replace(token, "***") };
    if text.is_empty() { "no reason given".to_owned() } else { text.chars().take(MAX_QUOTED).collect() }
}
