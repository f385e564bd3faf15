//! Who may look, who may act, and from which origin.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{ACCEPT, AUTHORIZATION, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::net::TcpStream;
use url::Url;
use wasmcron_model::text::clip;

use super::applications::{Application, OpenRoutes};
use super::{Fault, pages, peer};

/// Kept as a hash, so that comparing takes the same time whatever the lengths.
#[derive(Clone)]
pub struct Token([u8; 32]);

pub struct Access {
    /// Without it, only the host's own user and root are served.
    pub token: Option<Token>,
    pub read_token: Option<Token>,
    pub app_tokens: Vec<(Token, Application)>,
    /// The key stands in a URL, and may only ping. A monitor's page shows it to those who may act.
    pub ping_key: Option<String>,
    /// The addresses under which people and proxies reach this host.
    pub public_urls: Vec<Url>,
    /// Where a login proxy names the user.
    pub user_header: Option<HeaderName>,
    pub is_loopback: bool,
}

/// The other end of a connection.
#[derive(Clone, Copy, Debug)]
pub struct Peer {
    pub address: SocketAddr,
    /// Whether it may act without showing a token.
    pub is_trusted: bool,
}

/// Who sent a request that was let in.
#[derive(Clone, Debug)]
pub struct Caller {
    /// Whether it may do all that an operator may.
    pub may_act: bool,
    pub application: Option<Application>,
    /// What `actions` calls it: its address, and the user if a proxy names one.
    pub name: String,
}

impl Token {
    pub fn new(text: &[u8]) -> Token {
        Token(Sha256::digest(text).into())
    }
}

impl PartialEq for Token {
    fn eq(&self, other: &Token) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

fn is(known: &Option<Token>, offered: Option<Token>) -> bool {
    known.is_some() && *known == offered
}

impl Access {
    pub(super) fn peer(&self, stream: &TcpStream, address: SocketAddr) -> Peer {
        Peer { address, is_trusted: self.token.is_none() && peer::is_own_user(stream) }
    }

    pub(super) fn may_act(&self, peer: Peer, headers: &HeaderMap) -> bool {
        peer.is_trusted || is(&self.token, offered_token(headers))
    }

    fn application(&self, headers: &HeaderMap) -> Option<Application> {
        let offered = offered_token(headers)?;
        self.app_tokens.iter().find(|(token, _)| *token == offered).map(|(_, application)| application.clone())
    }

    fn user(&self, headers: &HeaderMap) -> Option<String> {
        let user = String::from_utf8_lossy(headers.get(self.user_header.as_ref()?)?.as_bytes());
        Some(clip(user.trim()).into_owned()).filter(|user| !user.is_empty())
    }

    /// What a host without a token tells those whom it does not trust.
    pub(super) fn lacks_token(&self) -> Option<Fault> {
        let why = "this host has no token, so it serves only its own user and root; to let others in, start it with \
                   --token-file FILE or WASMCRON_TOKEN, set for example to the output of `openssl rand -hex 24`, \
                   and send that as `Authorization: Bearer TOKEN`, or in a browser as the password";
        self.token.is_none().then(|| Fault::new(StatusCode::FORBIDDEN, why))
    }

    pub(super) fn is_ping_key(&self, text: &str) -> bool {
        self.ping_key.as_ref().is_some_and(|key| Token::new(key.as_bytes()) == Token::new(text.as_bytes()))
    }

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
        Some(why) => refuse(&request, StatusCode::FORBIDDEN, why),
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
    State((access, open_routes)): State<(Arc<Access>, Arc<OpenRoutes>)>,
    ConnectInfo(peer): ConnectInfo<Peer>,
    mut request: Request,
    next: Next,
) -> Response {
    let (may_act, may_look) =
        (access.may_act(peer, request.headers()), is(&access.read_token, offered_token(request.headers())));
    let application = access.application(request.headers());
    if application.is_some() {
        if let Err(fault) = open_routes.admit(&request) {
            return fault.into_response();
        }
    } else if !may_act && !may_look {
        if let Some(fault) = access.lacks_token() {
            let is_for_programs = request.uri().path().starts_with("/api/");
            return if is_for_programs { fault.into_response() } else { pages::failure(&fault) };
        }
        let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="wasmcron", charset="UTF-8""#)];
        let fix = "send the token as `Authorization: Bearer TOKEN`, or in a browser as the password";
        return (challenge, refuse(&request, StatusCode::UNAUTHORIZED, fix)).into_response();
    } else if !may_act && !request.method().is_safe() {
        return refuse(&request, StatusCode::FORBIDDEN, "this token may only look");
    }
    // An application does not come through the proxy, so it could name anyone.
    let (user, address) = (access.user(request.headers()).filter(|_| application.is_none()), peer.address.ip());
    let name = user.map_or_else(|| address.to_string(), |user| format!("{user} via {address}"));
    request.extensions_mut().insert(Caller { may_act, application, name });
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

/// A person in a browser gets a page, and a program gets JSON.
fn refuse(request: &Request, status: StatusCode, why: &str) -> Response {
    let accepted = request.headers().get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let fault = Fault::new(status, why);
    if accepted.contains("text/html") { pages::failure(&fault) } else { fault.into_response() }
}

/// Even if some text did become markup, it could run no script, and no other site can frame a page.
pub async fn restrict_browsers(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
