//! Who may look, who may act, and from which origin.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Json, extract::Extension};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use url::Url;

/// Kept as a hash, so that comparing takes the same time whatever the lengths.
#[derive(Clone)]
pub struct Token([u8; 32]);

pub struct Access {
    /// Without it, all who reach the port may act.
    pub token: Option<Token>,
    pub read_token: Option<Token>,
    /// The addresses under which people and proxies reach this host.
    pub public_urls: Vec<Url>,
    pub is_loopback: bool,
}

/// Who sent a request that was let in.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub may_act: bool,
    pub address: SocketAddr,
}

impl Token {
    pub fn new(text: &[u8]) -> Token {
        Token(Sha256::digest(text).into())
    }

    pub(super) fn matches(&self, other: &Token) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl Access {
    /// A web page can point a name of its own at this machine, but not an address.
    fn knows(&self, host: &Authority) -> bool {
        let name = host.host().trim_end_matches('.');
        match name.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) if address.to_canonical().is_loopback() || !self.is_loopback => true,
            _ => {
                let mut known = self.public_urls.iter().filter_map(Url::host_str).chain(["localhost"]);
                known.any(|known| known.eq_ignore_ascii_case(name))
            }
        }
    }

    fn is_own(&self, origin: &str, host: &Authority) -> bool {
        origin.eq_ignore_ascii_case(&format!("http://{host}"))
            || self.public_urls.iter().any(|url| url.origin().ascii_serialization() == origin)
    }
}

/// Keeps web pages from driving this host through their visitors' browsers.
pub async fn check_origin(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    match why_foreign(&access, &request) {
        Some(why) => refuse(StatusCode::FORBIDDEN, why),
        None => next.run(request).await,
    }
}

fn why_foreign(access: &Access, request: &Request) -> Option<&'static str> {
    let header = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or("?"));
    let host = header(HOST.as_str()).filter(|host| !host.contains('@')).and_then(|host| host.parse().ok());
    let Some(host) = host.filter(|host| access.knows(host)) else {
        return Some("this host does not go by that name; give it its address with --public-url");
    };
    // A link to a page is harmless. Browsers send no origin with it, nor with an image.
    let is_foreign = matches!(header("sec-fetch-site"), Some("cross-site" | "same-site"));
    let is_link = request.method().is_safe() && header("sec-fetch-dest") == Some("document");
    let is_ping = request.uri().path().starts_with("/ping/");
    (header(ORIGIN.as_str()).is_some_and(|origin| !access.is_own(origin, &host))
        || (is_foreign && (is_ping || !is_link)))
        .then_some("requests from other sites are refused; behind a proxy, set --public-url")
}

pub async fn check_token(
    State(access): State<Arc<Access>>,
    Extension(ConnectInfo(address)): Extension<ConnectInfo<SocketAddr>>,
    mut request: Request,
    next: Next,
) -> Response {
    let offered = offered_token(request.headers());
    let is = |token: &Option<Token>| {
        token.as_ref().zip(offered.as_ref()).is_some_and(|(token, offered)| token.matches(offered))
    };
    let (may_act, may_look) = (access.token.is_none() | is(&access.token), is(&access.read_token));
    if !may_act && !may_look {
        let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="wasmcron", charset="UTF-8""#)];
        let fix = "send the token as `Authorization: Bearer TOKEN`, or in a browser as the password";
        return (challenge, refuse(StatusCode::UNAUTHORIZED, fix)).into_response();
    }
    if !may_act && !request.method().is_safe() {
        return refuse(StatusCode::FORBIDDEN, "this token may only look");
    }
    request.extensions_mut().insert(Caller { may_act, address });
    next.run(request).await
}

fn offered_token(headers: &HeaderMap) -> Option<Token> {
    let (scheme, credentials) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(Token::new(credentials.trim().as_bytes())),
        "basic" => {
            BASE64_STANDARD.decode(credentials.trim()).ok()?.splitn(2, |byte| *byte == b':').nth(1).map(Token::new)
        }
        _ => None,
    }
}

fn refuse(status: StatusCode, why: &str) -> Response {
    (status, Json(serde_json::json!({"error": why}))).into_response()
}
