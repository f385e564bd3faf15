//! The parts that the URLs of NATS and RabbitMQ share.
//!
//! No error quotes the URL: in a malformed one, any part may be a piece of the password.

use std::collections::BTreeMap;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use wasmcron_connect::parts::unknown_option;
use wasmcron_connect::tls::unusable_certificate;

use crate::{Result, StoreError};

pub struct Address {
    /// A name, and perhaps a password.
    pub login: Option<(String, Option<String>)>,
    /// With their ports, and never empty. An IPv6 address keeps its brackets.
    pub hosts: Vec<(String, u16)>,
    pub path: String,
    pub tls: Option<Tls>,
    options: BTreeMap<String, String>,
}

pub struct Tls {
    pub ca: Option<Pem>,
    /// A certificate and its key.
    pub identity: Option<(Pem, Pem)>,
}

pub struct Pem {
    #[cfg_attr(not(feature = "nats"), expect(dead_code, reason = "one client takes paths, the other text"))]
    pub path: PathBuf,
    #[cfg_attr(not(feature = "rabbitmq"), expect(dead_code, reason = "one client takes paths, the other text"))]
    pub text: String,
}

/// How one server's URLs are written.
pub struct Grammar {
    pub synopsis: &'static str,
    pub tls_scheme: &'static str,
    pub port: u16,
    pub tls_port: u16,
    pub has_path: bool,
    /// Besides those for TLS.
    pub options: &'static [&'static str],
}

impl Grammar {
    pub fn parse(&self, url: &str) -> Result<Address> {
        let malformed = || invalid(format!("write it as {}, and percent-encode / ? # in a password", self.synopsis));
        let decode = |text: &str| percent_decode_str(text).decode_utf8().map(String::from).map_err(|_| malformed());
        let (scheme, rest) = url.split_once("://").filter(|_| !url.contains('#')).ok_or_else(malformed)?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        if path.contains(['/', '@']) || !(self.has_path || path.is_empty()) {
            return Err(malformed());
        }
        let (login, hosts) =
            authority.rsplit_once('@').map_or((None, authority), |(login, hosts)| (Some(login), hosts));
        let login = match login.map(|login| login.split_once(':').ok_or(login)) {
            Some(Ok((name, password))) => Some((decode(name)?, Some(decode(password)?))),
            Some(Err(name)) => Some((decode(name)?, None)),
            None => None,
        };
        let is_tls = scheme == self.tls_scheme;
        let host = |host: &str| {
            let url = url::Url::parse(&format!("tcp://{}", host.trim())).ok()?;
            Some((url.host_str()?.to_owned(), url.port().unwrap_or(if is_tls { self.tls_port } else { self.port })))
        };
        let hosts = hosts.split(',').map(host).collect::<Option<_>>().ok_or_else(malformed)?;

        let known = [&["ca", "cert", "key"], self.options].concat();
        let mut options = BTreeMap::new();
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            if !known.contains(&&*name.to_ascii_lowercase()) {
                return Err(invalid(unknown_option(query, name, &known.join(", "))));
            }
            options.insert(name.to_ascii_lowercase(), decode(value)?);
        }
        Ok(Address { login, hosts, path: decode(path)?, tls: self.tls(&options, is_tls)?, options })
    }

    fn tls(&self, options: &BTreeMap<String, String>, is_tls: bool) -> Result<Option<Tls>> {
        let file = |name: &str, label: &str| {
            let Some(path) = options.get(name) else { return Ok(None) };
            if !is_tls {
                return Err(invalid(format!("the option {name} needs TLS; use {}://", self.tls_scheme)));
            }
            Ok(Some(Pem { path: path.into(), text: crate::pem::read(name, path, label).map_err(invalid)? }))
        };
        let (ca, cert, key) = (file("ca", "CERTIFICATE")?, file("cert", "CERTIFICATE")?, file("key", "PRIVATE KEY")?);
        if cert.is_some() != key.is_some() {
            return Err(invalid("the options cert and key go together; give both or neither"));
        }
        Ok(is_tls.then(|| Tls { ca, identity: cert.zip(key) }))
    }
}

impl Address {
    pub fn text(&self, option: &str) -> Option<&str> {
        self.options.get(option).map(String::as_str)
    }

    /// `expected` says what `parse` takes.
    pub fn option<T>(&self, name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let parse = |text: &str| parse(text).ok_or_else(|| invalid(format!("the option {name} takes {expected}")));
        self.text(name).map(parse).transpose()
    }
}

pub fn invalid(text: impl Into<String>) -> StoreError {
    StoreError::Invalid(text.into())
}

/// The TLS library's errors arrive as text.
pub fn explain_connection(text: &str) -> StoreError {
    if let Some(fix) = unusable_certificate(text) {
        return StoreError::Refused(format!("{text}: {fix}"));
    }
    let says = |words: &str| text.contains(words);
    let fix = if says("invalid peer certificate") || says("is not valid for") {
        "the server's certificate is not trusted; use a host name that it lists, and name a private CA with ?ca=FILE"
    } else if says("fatal alert") && (says("Certificate") || says("UnknownCA") || says("DecryptError")) {
        "the server wants a client certificate that it trusts; add ?cert=FILE&key=FILE"
    } else if says("corrupt message") || says("fatal alert") || says("peer is incompatible") {
        "TLS failed; check that this port speaks TLS 1.2 or 1.3"
    } else if says("could not load") {
        "check the files in the URL, SSL_CERT_FILE and SSL_CERT_DIR"
    } else {
        return StoreError::Unavailable(format!("{text}; check that the server is up, and whether it expects TLS"));
    };
    StoreError::Refused(format!("{text}: {fix}"))
}
