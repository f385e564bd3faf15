//! How a request fails, and what that means. The client's errors are private types, so this reads their text.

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

impl From<libsql::Error> for Failure {
    fn from(error: libsql::Error) -> Failure {
        match error {
            libsql::Error::Hrana(cause) => Failure::read(&cause.to_string()),
            other => Failure::Garbled(other.to_string()),
        }
    }
}

impl Failure {
    fn read(text: &str) -> Failure {
        let (kind, detail) = text.split_once(": ").unwrap_or(("", text));
        let detail = detail.trim_matches('`');
        let status = detail.strip_prefix("status=").and_then(|rest| rest.split_once(", body="));
        if let Some((code, body)) = status.and_then(|(code, body)| Some((code.get(..3)?.parse().ok()?, body))) {
            return Failure::Status(code, body.to_owned());
        }
        let after = |start: &str| detail.split_once(start).map(|(_, rest)| rest);
        match kind {
            "http error" => match after("error trying to connect: ") {
                Some(cause) => Failure::Unreachable(cause.to_owned()),
                None if detail.contains("invalid HTTP") => Failure::Garbled(detail.to_owned()),
                None => Failure::Broken(detail.to_owned()),
            },
            "cursor error" if detail.starts_with("error at step") => Failure::Sql(after("`").unwrap_or(detail).into()),
            "stream error" => {
                let message = after("message: \"").and_then(|rest| rest.rsplit_once("\", code"));
                Failure::Sql(message.map_or(detail, |(message, _)| message).to_owned())
            }
            "api error" => Failure::Sql(detail.to_owned()),
            "json error" | "unexpected response" => Failure::Garbled(detail.to_owned()),
            _ => Failure::Broken(detail.to_owned()),
        }
    }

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
