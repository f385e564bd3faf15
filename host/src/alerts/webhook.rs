//! An alert as a POST, which a program can verify.

use url::Url;
use wasmcron_http::{Client, HeaderMap, Method, SigningKeys, Timeouts, WebhookRequest, header};

use super::Undelivered;
use super::body::Receiver;
use super::message::Message;

const MAX_REASON_CHARACTERS: usize = 300;
/// A shorter part of an address is no password, and may well be a word of the reply.
const MIN_SECRET_BYTES: usize = 6;

pub async fn send(http: &Client, url: &str, keys: Option<&SigningKeys>, message: &Message) -> Result<(), Undelivered> {
    let address = Url::parse(url.trim()).map_err(|error| format!("it is not a URL ({error})"))?;
    let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"))]);
    let body = Receiver::of(&address).body(message).to_string().into();
    let mut call =
        WebhookRequest { method: Method::POST, url: WebhookRequest::target(address.clone())?, headers, body };
    call.stamp(&message.id, keys);
    let answer = http.call(call, Timeouts::default(), None).await.map_err(|error| error.to_string())?;
    if answer.status.is_success() {
        return Ok(());
    }
    Err(Undelivered {
        why: format!("the answer was {} {}", answer.status, reason(&answer.excerpt, &address)).trim_end().to_owned(),
        retry_after: answer.retry_after.unwrap_or_default(),
    })
}

/// The start of a reply, on one line. It may repeat the address, whose path and query are often its password.
fn reason(reply: &[u8], address: &Url) -> String {
    let query = address.query().unwrap_or_default();
    let decoded = address.query_pairs().map(|(_, value)| value.into_owned());
    let parts = address.path().split('/').chain(query.split(['&', '='])).map(str::to_owned).chain(decoded);
    let secrets = parts.filter(|part| part.len() >= MIN_SECRET_BYTES);
    let masked = secrets.fold(String::from_utf8_lossy(reply).into_owned(), |text, secret| text.replace(&secret, "…"));
    Vec::from_iter(masked.split_whitespace()).join(" ").chars().take(MAX_REASON_CHARACTERS).collect()
}
