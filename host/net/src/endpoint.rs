//! A host and a port. What is compared with an allow-list is also what is dialled, so no spelling can differ.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use crate::{Destination, Pattern};

const MAX_NAME_BYTES: usize = 253;
const BAD_HOST: &str = "the host must be a name, an IPv4 address, or an IPv6 address in [brackets]";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    /// A name is in lower-case ASCII, without a final dot.
    Name(String),
    /// An IPv4 address is never in its IPv6 form.
    Address(IpAddr),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Endpoint {
    pub host: Host,
    pub port: u16,
}

impl Host {
    /// Whether it stands for this machine wherever it is used.
    pub fn is_loopback(&self) -> bool {
        match self {
            Host::Name(name) => name == "localhost" || name.ends_with(".localhost"),
            Host::Address(address) => address.is_loopback(),
        }
    }
}

impl FromStr for Host {
    type Err = &'static str;

    /// Takes an IPv6 address with or without its brackets.
    fn from_str(text: &str) -> Result<Host, Self::Err> {
        let host = text.parse::<Ipv6Addr>().map(url::Host::Ipv6).or_else(|_| url::Host::parse(text));
        match host.map_err(|_| BAD_HOST)? {
            url::Host::Domain(name) => {
                let name = name.strip_suffix('.').unwrap_or(&name);
                let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
                let is_label = |label: &str| !label.is_empty() && label.bytes().all(is_allowed);
                let is_name = name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label);
                is_name.then(|| Host::Name(name.to_owned())).ok_or(BAD_HOST)
            }
            url::Host::Ipv4(address) => Ok(Host::Address(address.into())),
            url::Host::Ipv6(address) => Ok(Host::Address(address.to_canonical())),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Host::Name(name) => f.write_str(name),
            Host::Address(IpAddr::V4(address)) => write!(f, "{address}"),
            Host::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

impl Endpoint {
    /// Reads `HOST:PORT`. The error quotes nothing, since the text may be part of a URL that holds a password.
    pub fn parse(text: &str, default_port: Option<u16>) -> Result<Endpoint, String> {
        let (host, port) = text.rsplit_once(':').filter(|_| !text.ends_with(']')).unwrap_or((text, ""));
        if host.contains(':') && !host.starts_with('[') {
            return Err(BAD_HOST.to_owned());
        }
        let host = host.parse()?;
        let port = match port {
            "" => default_port.ok_or("it needs a port, as in \"db.example.com:5432\"")?,
            port => (port.parse().ok().filter(|number| *number != 0 && !port.starts_with('+')))
                .ok_or("the port must be a number from 1 to 65535")?,
        };
        Ok(Endpoint { host, port })
    }
}

impl From<SocketAddr> for Endpoint {
    fn from(address: SocketAddr) -> Endpoint {
        Endpoint { host: Host::Address(address.ip().to_canonical()), port: address.port() }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl Destination for Endpoint {
    fn host(&self) -> &Host {
        &self.host
    }

    fn with_host(&self, host: Host) -> Endpoint {
        Endpoint { host, port: self.port }
    }

    fn parse_pattern(text: &str) -> Result<Pattern<Endpoint>, String> {
        if text.contains(['/', '@']) {
            return Err("write only a host and a port, as in \"db.example.com:5432\"".to_owned());
        }
        Pattern::parse(text, "*.example.com:5432", |text| Endpoint::parse(text, None))
    }
}
