//! One request, from its head to its response.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Method, Request, Response, Uri};
use wasmcron_net::tls::Trust;
use wasmcron_net::{CONNECT_TIMEOUT, Gate, Quota};

use crate::connect::Connector;
use crate::connection::{Connection, Failed};
use crate::download::InUse;
use crate::proxy::Proxy;
use crate::unread::Unread;
use crate::upload::{Payload, Progress};
use crate::{AllowList, Download, Error, Origin, Proxies, Session};

/// Some services refuse a request that has none.
const USER_AGENT: &str = concat!("wasmcron/", env!("CARGO_PKG_VERSION"));

// A server may close an idle connection just as a request is sent on it. A request that can be repeated takes that risk.
// Any other takes only a connection that is younger than the shortest timeout that servers commonly have.
const IDLE_IF_REPEATABLE: Duration = Duration::from_secs(60);
const IDLE_OTHERWISE: Duration = Duration::from_secs(1);

/// What one request may do.
pub struct Terms<'a> {
    pub allow: &'a AllowList,
    pub timeouts: Timeouts,
    pub gate: Gate,
    /// Without a session, the request has a connection of its own.
    pub session: Option<&'a Session>,
    pub secret_headers: &'a [SecretHeader],
}

impl Terms<'_> {
    pub(crate) fn quota(&self) -> Quota {
        self.session.map_or_else(Quota::default, Session::quota)
    }
}

/// A header that is added to each request to its origin, and to no other.
pub struct SecretHeader {
    pub origin: Origin,
    pub name: HeaderName,
    pub value: HeaderValue,
}

#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    /// The time for the lookup and the connection, and again for each of a proxy's tunnel and the TLS handshake.
    pub connect: Duration,
    /// The time from the last piece of the request to the response's head.
    pub first_byte: Duration,
    /// The time for each further piece of a body, in either direction.
    pub between_bytes: Duration,
}

impl Default for Timeouts {
    fn default() -> Timeouts {
        let silence = Duration::from_secs(300);
        Timeouts { connect: CONNECT_TIMEOUT, first_byte: silence, between_bytes: silence }
    }
}

/// The default trusts the system's certificate authorities, and has no proxy. Clones share everything.
#[derive(Clone, Default)]
pub struct Client(Arc<Connector>);

impl Client {
    pub fn new(trust: Trust, proxies: Proxies) -> Client {
        Client(Arc::new(Connector::new(trust, proxies)))
    }

    pub fn trust(&self) -> &Trust {
        &self.0.trust
    }

    pub async fn send<B>(&self, request: Request<B>, terms: Terms<'_>) -> Result<Response<Download>, Error>
    where
        B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + 'static,
    {
        let origin = Origin::of(request.uri()).map_err(Error::BadRequest)?;
        if !terms.allow.allows(&origin) {
            return Err(Error::Denied(origin));
        }
        let proxy = self.0.proxies.for_origin(&origin);
        let mut request = request.map(|body| body.map_err(Into::into).boxed_unsync());
        address(&mut request, &origin, proxy.as_ref().filter(|_| !origin.tls), &terms)?;

        let permit = match terms.session {
            Some(session) => Some((session.clone(), session.permit(terms.timeouts.first_byte).await?)),
            None => None,
        };
        let (connection, (response, upload)) = self.exchange(request, &origin, proxy.as_ref(), &terms).await?;
        let unread = terms.session.map_or_else(|| Unread::new(usize::MAX), Session::unread);
        let head =
            unread.charge(response.headers().iter().map(|(name, value)| name.as_str().len() + value.len()).sum())?;
        let in_use = InUse { connection, upload, permit };
        Ok(response.map(|body| Download::new(body, terms.timeouts.between_bytes, in_use, unread, head)))
    }

    /// Sends nothing, but leaves the session a connection for its next request to that origin.
    pub async fn preconnect(&self, uri: &Uri, terms: Terms<'_>) -> Result<(), Error> {
        let origin = Origin::of(uri).map_err(Error::BadRequest)?;
        if !terms.allow.allows(&origin) {
            return Err(Error::Denied(origin));
        }
        if let Some(session) = terms.session.filter(|session| !session.has(&origin, IDLE_OTHERWISE)) {
            let _permit = session.permit(terms.timeouts.first_byte).await?;
            session.keep(self.0.open(&origin, self.0.proxies.for_origin(&origin).as_ref(), &terms).await?);
        }
        Ok(())
    }

    /// The request takes an idle connection. If there is none, or the server has closed that, it takes a new one.
    async fn exchange(
        &self,
        mut request: Request<Payload>,
        origin: &Origin,
        proxy: Option<&Proxy>,
        terms: &Terms<'_>,
    ) -> Result<(Connection, (Response<Incoming>, Progress)), Error> {
        let copy = copy_if_repeatable(&request);
        let limit = if copy.is_some() { IDLE_IF_REPEATABLE } else { IDLE_OTHERWISE };
        if let Some(mut connection) = terms.session.and_then(|session| session.take(origin, limit))
            && connection.is_ready().await
        {
            request = match (connection.exchange(request, terms.timeouts).await, copy) {
                (Ok(answer), _) => return Ok((connection, answer)),
                (Err(Failed { unsent: Some(request), .. }), _) => *request,
                (Err(Failed { error: Error::Broken(_), .. }), Some(copy)) => copy,
                (Err(Failed { error, .. }), _) => return Err(error),
            };
        }
        let mut connection = self.0.open(origin, proxy, terms).await?;
        let answer = connection.exchange(request, terms.timeouts).await.map_err(|failed| failed.error)?;
        Ok((connection, answer))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}

/// A GET or HEAD is sent without a body unless it has a length.
fn copy_if_repeatable(request: &Request<Payload>) -> Option<Request<Payload>> {
    let has_length = request.headers().get(header::CONTENT_LENGTH).is_some_and(|length| length != "0");
    let has_body = has_length || request.body().size_hint().lower() > 0;
    (!has_body && [Method::GET, Method::HEAD].contains(request.method())).then(|| {
        let mut copy = Request::<Payload>::default();
        (*copy.method_mut(), *copy.uri_mut()) = (request.method().clone(), request.uri().clone());
        copy.headers_mut().clone_from(request.headers());
        copy
    })
}

/// Leaves the request no way to name another origin to a server that fronts several, or that is a proxy.
/// `reader` is a proxy that gets the request itself, and not a tunnel.
fn address<B>(request: &mut Request<B>, origin: &Origin, reader: Option<&Proxy>, terms: &Terms) -> Result<(), Error> {
    let bad = |why: &str| Error::BadRequest(why.to_owned());
    if request.method() == Method::CONNECT {
        return Err(bad("the method CONNECT is not supported"));
    }
    let (path, query) = (request.uri().path(), request.uri().query());
    let start = if reader.is_some() { origin.to_string() } else { String::new() };
    let target = query.map_or_else(|| format!("{start}{path}"), |query| format!("{start}{path}?{query}"));
    *request.uri_mut() =
        target.parse().ok().filter(|_| path.starts_with('/')).ok_or_else(|| bad("the path must start with /"))?;

    // These methods ask the server, or a proxy, to send the request back.
    let is_echo = ["TRACE", "TRACK"].iter().any(|echo| request.method().as_str().eq_ignore_ascii_case(echo));
    for SecretHeader { name, value, .. } in terms.secret_headers.iter().filter(|header| header.origin == *origin) {
        if is_echo {
            return Err(bad("this method would show a secret header"));
        }
        if reader.is_some() {
            return Err(bad("the proxy could read its secret header; use https, or add the server to NO_PROXY"));
        }
        request.headers_mut().insert(name, value.clone());
    }
    let headers = request.headers_mut();
    headers.insert(header::HOST, origin.authority().try_into().map_err(|_| bad("the host is not valid"))?);
    headers.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(USER_AGENT));
    if let Some(authorization) = reader.and_then(|proxy| proxy.authorization.clone()) {
        if is_echo {
            return Err(bad("this method would show the proxy's password"));
        }
        headers.insert(header::PROXY_AUTHORIZATION, authorization);
    }
    if terms.session.is_none() {
        headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    Ok(())
}
