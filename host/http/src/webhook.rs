//! Calls to a URL that the operator named, signed as Standard Webhooks 1.0 specifies.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use hmac::{Hmac, Mac};
use http_body_util::{BodyExt, Full};
use hyper::header::{HeaderMap, RETRY_AFTER};
use hyper::{Method, Request, StatusCode, Uri};
use sha2::Sha256;

use crate::{Client, Error, Gate, Origin, Pattern, Terms, Timeouts};

/// How much of a reply's body is read.
const EXCERPT_BYTES: usize = 1 << 10;

/// One or, while a secret is being rotated, several.
pub struct SigningKeys(Vec<Hmac<Sha256>>);

pub struct WebhookRequest {
    pub method: Method,
    pub url: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub struct WebhookResponse {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    /// The start of the body. It may end in the middle of a character, or of a secret that the receiver echoes.
    pub excerpt: Vec<u8>,
}

impl SigningKeys {
    /// The error holds no part of the secret.
    pub fn parse(secret: &str) -> Result<SigningKeys, String> {
        let key = |text: &str| {
            let bytes = BASE64_STANDARD.decode(text.strip_prefix("whsec_").unwrap_or(text)).ok();
            Hmac::new_from_slice(&bytes.filter(|bytes| !bytes.is_empty())?).ok()
        };
        let keys: Option<Vec<_>> = secret.split_whitespace().map(key).collect();
        keys.filter(|keys| !keys.is_empty())
            .map(SigningKeys)
            .ok_or_else(|| "it is no signing secret; make one with `echo whsec_$(openssl rand -base64 32)`".to_owned())
    }

    fn sign(&self, id: &str, timestamp: u64, body: &[u8]) -> String {
        let signature = |key: &Hmac<Sha256>| {
            let digest = key.clone().chain_update(format!("{id}.{timestamp}.")).chain_update(body).finalize();
            format!("v1,{}", BASE64_STANDARD.encode(digest.into_bytes()))
        };
        self.0.iter().map(signature).collect::<Vec<_>>().join(" ")
    }
}

impl WebhookRequest {
    /// Reads a URL as people write it. The error holds no part of its path, which may be secret.
    pub fn parse_url(text: &str) -> Result<Uri, String> {
        WebhookRequest::target(url::Url::parse(text.trim()).map_err(|error| format!("it is not a URL ({error})"))?)
    }

    /// Where a call to this URL goes.
    pub fn target(mut url: url::Url) -> Result<Uri, String> {
        url.set_fragment(None);
        let url = url.as_str().parse().map_err(|error| format!("it is not a URL ({error})"))?;
        Origin::of(&url).map(|_| url)
    }

    /// Adds the message's id, which must be the same in each try, the time, and with keys the signature.
    pub fn stamp(&mut self, id: &str, keys: Option<&SigningKeys>) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let signature = keys.map(|keys| keys.sign(id, now, &self.body));
        let (id, now) = (Some(id.to_owned()), Some(now.to_string()));
        for (name, value) in [("webhook-id", id), ("webhook-timestamp", now), ("webhook-signature", signature)] {
            value.and_then(|value| value.try_into().ok()).and_then(|value| self.headers.insert(name, value));
        }
    }
}

impl Client {
    /// It may reach the URL's own origin, and follows no redirect.
    pub async fn call(
        &self,
        call: WebhookRequest,
        timeouts: Timeouts,
        gate: Option<Gate>,
    ) -> Result<WebhookResponse, Error> {
        let allow = [Pattern::from(Origin::of(&call.url).map_err(Error::BadRequest)?)].into_iter().collect();
        let mut request = Request::new(Full::new(call.body));
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (call.method, call.url, call.headers);
        let gate = gate.unwrap_or_else(|| Arc::new(|| true));
        let terms = Terms { allow: &allow, timeouts, gate, session: None, secret_headers: &[] };
        let (head, mut body) = self.send(request, terms).await?.into_parts();

        // The status is the verdict, so a body that breaks off or dawdles is no failure.
        let mut excerpt = Vec::new();
        let read = async {
            while excerpt.len() < EXCERPT_BYTES
                && let Some(Ok(frame)) = body.frame().await
            {
                excerpt.extend(frame.data_ref().into_iter().flatten().take(EXCERPT_BYTES - excerpt.len()));
            }
        };
        let _ = tokio::time::timeout(Duration::from_secs(2), read).await;
        let retry_after = head.headers.get(RETRY_AFTER).and_then(|value| wait(value.to_str().ok()?, SystemTime::now()));
        Ok(WebhookResponse { status: head.status, retry_after, excerpt })
    }
}

/// `Retry-After` is a number of seconds, or a date.
fn wait(text: &str, now: SystemTime) -> Option<Duration> {
    let until = || Some(httpdate::parse_http_date(text).ok()?.duration_since(now).unwrap_or_default());
    text.trim().parse().ok().map(Duration::from_secs).or_else(until)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX";

    #[test]
    fn each_key_signs() {
        let signature = "v1,MBS94/ii81Z9lXL4KxbSSL586ihag/DqnjwSGqwnde0=";
        let sign = |secret: &str| SigningKeys::parse(secret).unwrap().sign("run_1", 1_700_000_000, br#"{"a":1}"#);
        assert_eq!(sign(SECRET), signature);
        assert!(sign(&format!("whsec_b3RoZXI=\r\n{SECRET}\r\n")).ends_with(&format!("= {signature}")));
    }

    #[test]
    fn what_is_not_base64_is_no_secret() {
        assert!(["", "whsec_", "hunter2!"].into_iter().all(|secret| SigningKeys::parse(secret).is_err()));
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let waits =
            ["120", "Thu, 01 Jan 1970 00:01:00 GMT", "soon", "-1"].map(|text| wait(text, SystemTime::UNIX_EPOCH));
        assert_eq!(waits.map(|wait| wait.map(|wait| wait.as_secs())), [Some(120), Some(60), None, None]);
    }
}
