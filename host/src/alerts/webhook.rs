//! An alert as a POST that Slack shows and that a program can verify.

use serde_json::json;
use wasmcron_http::{Client, HeaderMap, Method, SigningKeys, Timeouts, WebhookRequest, header};

use super::Undelivered;
use super::message::Message;

pub async fn send(http: &Client, url: &str, keys: Option<&SigningKeys>, message: &Message) -> Result<(), Undelivered> {
    let Message { id, at, kind, headline, details, data } = message;
    let body =
        json!({"type": kind, "timestamp": at, "text": as_slack_text(&format!("{headline}. {details}")), "data": data});
    let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"))]);
    let mut call = WebhookRequest {
        method: Method::POST,
        url: WebhookRequest::parse_url(url)?,
        headers,
        body: body.to_string().into(),
    };
    call.stamp(id, keys);
    let answer = http.call(call, Timeouts::default(), None).await.map_err(|error| error.to_string())?;
    if answer.status.is_success() {
        return Ok(());
    }
    Err(Undelivered {
        why: format!("the answer was {}", answer.status),
        retry_after: answer.retry_after.unwrap_or_default(),
    })
}

/// Or a handler's error could mention the whole channel, or forge a link.
fn as_slack_text(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
