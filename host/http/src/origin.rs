//! A scheme, host and port. What is compared with the allow-list is also what is dialled, so no spelling can differ.

use std::fmt;
use std::net::IpAddr;

use hyper::Uri;
use url::Url;

const MAX_NAME_BYTES: usize = 253;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub(crate) host: Host,
    pub(crate) port: u16,
    pub(crate) tls: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Host {
    /// In lower-case ASCII, without a final dot.
    Name(String),
    /// An IPv4 address is never in its IPv6 form.
    Address(IpAddr),
}

impl Origin {
    pub fn of(uri: &Uri) -> Result<Origin, String> {
        let (scheme, authority) = uri.scheme().zip(uri.authority()).ok_or("the URL has no scheme or no host")?;
        Origin::parse(scheme.as_str(), authority.as_str())
    }

    /// The error quotes nothing, since a URL may hold a password.
    pub(crate) fn parse(scheme: &str, authority: &str) -> Result<Origin, String> {
        let tls = scheme.eq_ignore_ascii_case("https");
        if !tls && !scheme.eq_ignore_ascii_case("http") {
            return Err("the scheme must be https or http".to_owned());
        }
        if authority.contains('@') {
            return Err("a URL must hold no user or password; send them in an Authorization header".to_owned());
        }
        let invalid = || "the host must be a name, an IPv4 address, or an IPv6 address in [brackets]".to_owned();
        // The URL parser would skip over these.
        if authority.contains(|c: char| c == '\\' || c.is_whitespace() || c.is_control()) {
            return Err(invalid());
        }
        let bad_port = || "the port must be a number from 1 to 65535".to_owned();
        let url = Url::parse(&format!("{scheme}://{authority}")).map_err(|error| match error {
            url::ParseError::InvalidPort if authority.starts_with('[') || authority.matches(':').count() == 1 => {
                bad_port()
            }
            _ => invalid(),
        })?;
        let host = match url.host().ok_or_else(invalid)? {
            url::Host::Domain(name) => Host::name(name).ok_or_else(invalid)?,
            url::Host::Ipv4(address) => Host::Address(address.into()),
            url::Host::Ipv6(address) => Host::Address(address.to_canonical()),
        };
        Ok(Origin { host, port: url.port_or_known_default().filter(|port| *port != 0).ok_or_else(bad_port)?, tls })
    }

    pub(crate) fn scheme(&self) -> &'static str {
        if self.tls { "https" } else { "http" }
    }

    /// As in a `Host` header.
    pub(crate) fn authority(&self) -> String {
        let host = match &self.host {
            Host::Name(name) => name.clone(),
            Host::Address(IpAddr::V4(address)) => address.to_string(),
            Host::Address(IpAddr::V6(address)) => format!("[{address}]"),
        };
        if self.port == if self.tls { 443 } else { 80 } { host } else { format!("{host}:{}", self.port) }
    }
}

impl Host {
    fn name(name: &str) -> Option<Host> {
        let name = name.strip_suffix('.').unwrap_or(name);
        let is_label =
            |label: &str| !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
        (name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label)).then(|| Host::Name(name.to_owned()))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme(), self.authority())
    }
}
