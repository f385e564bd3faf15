//! A scheme, host and port, and the allow-list of those.

use std::fmt;
use std::str::FromStr;

use hyper::Uri;
use wasmcron_net::{Destination, Endpoint, Host};

/// An origin, as in `https://api.example.com`, or all those below a name, as in `https://*.example.com:8443`.
pub type Pattern = wasmcron_net::Pattern<Origin>;
pub type AllowList = wasmcron_net::AllowList<Origin>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub(crate) endpoint: Endpoint,
    pub(crate) tls: bool,
}

impl Origin {
    pub fn of(uri: &Uri) -> Result<Origin, String> {
        let (scheme, authority) = uri.scheme().zip(uri.authority()).ok_or("the URL has no scheme or no host")?;
        Origin::parse(scheme.as_str(), authority.as_str())
    }

    /// The error quotes nothing, since a URL may hold a password.
    fn parse(scheme: &str, authority: &str) -> Result<Origin, String> {
        let tls = scheme.eq_ignore_ascii_case("https");
        if !tls && !scheme.eq_ignore_ascii_case("http") {
            return Err("the scheme must be https or http".to_owned());
        }
        if authority.contains('@') {
            return Err("a URL must hold no user or password; send them in an Authorization header".to_owned());
        }
        Ok(Origin { endpoint: Endpoint::parse(authority, Some(default_port(tls)))?, tls })
    }

    /// The origin as a `Host` header spells it.
    pub(crate) fn authority(&self) -> String {
        let Origin { endpoint, tls } = self;
        if endpoint.port == default_port(*tls) { endpoint.host.to_string() } else { endpoint.to_string() }
    }
}

impl FromStr for Origin {
    type Err = String;

    /// An origin is spelled like an entry of an allow-list, but with no wildcard.
    fn from_str(text: &str) -> Result<Origin, String> {
        if text.contains('*') {
            return Err("it must be one origin, with no *".to_owned());
        }
        Origin::of(&Origin::parse_pattern(text)?.to_string().parse::<Uri>().map_err(|error| error.to_string())?)
    }
}

fn default_port(tls: bool) -> u16 {
    if tls { 443 } else { 80 }
}

impl Destination for Origin {
    fn host(&self) -> &Host {
        &self.endpoint.host
    }

    fn with_host(&self, host: Host) -> Origin {
        Origin { endpoint: self.endpoint.with_host(host), tls: self.tls }
    }

    fn parse_pattern(text: &str) -> Result<Pattern, String> {
        let (scheme, rest) = text.split_once("://").ok_or("it needs a scheme, as in \"https://api.example.com\"")?;
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let pattern = Pattern::parse(authority, "https://*.example.com", |text| Origin::parse(scheme, text))?;
        match path {
            "" | "/" => Ok(pattern),
            _ => Err(format!("a grant covers every path; write \"{pattern}\"")),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.tls { "https" } else { "http" }, self.authority())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(patterns: &[&str]) -> AllowList {
        patterns.iter().map(|pattern| pattern.parse().unwrap()).collect()
    }

    fn origin(url: &str) -> Result<Origin, String> {
        Origin::of(&url.parse().unwrap())
    }

    #[track_caller]
    fn assert_matches(pattern: &str, allowed: &[&str], denied: &[&str]) {
        let allows = |url: &&&str| origin(url).is_ok_and(|origin| list(&[pattern]).allows(&origin));
        assert_eq!(allowed.iter().find(|url| !allows(url)), None);
        assert_eq!(denied.iter().find(allows), None);
    }

    #[test]
    fn scheme_host_and_port_must_all_match() {
        assert_matches(
            "https://api.example.com",
            &["https://api.example.com/v1?a=b", "HTTPS://API.Example.COM:443", "https://api.example.com./"],
            &[
                "http://api.example.com",
                "http://api.example.com:443",
                "https://api.example.com:8443",
                "https://api.example.com:65979",
                "https://api.example.com..",
                "https://api.example.com.other.test",
                "https://eu.api.example.com",
                "https://api.example.com@other.test",
                "https://other.test@api.example.com",
                "https://other.test/https://api.example.com",
            ],
        );
    }

    #[test]
    fn a_wildcard_stands_for_one_label_or_more() {
        assert_matches(
            "https://*.example.com",
            &["https://a.example.com", "https://a.b.EXAMPLE.com."],
            &["https://example.com", "https://.example.com", "https://badexample.com", "https://*.example.com"],
        );
    }

    #[test]
    fn an_address_matches_in_any_spelling() {
        let same = ["http://127.0.0.1:81", "http://2130706433:81", "http://127.1:81", "http://[::ffff:7f00:1]:81"];
        assert_matches("http://127.0.0.1:81", &same, &["http://localhost:81", "http://[::1]:81"]);
        assert_matches("http://[2001:DB8::1]", &["http://[2001:db8:0:0::1]:80"], &["http://[2001:db8::1]:81"]);
    }

    #[test]
    fn a_list_has_one_spelling() {
        let list = list(&["HTTPS://*.Bücher.example.:443/", "http://[0::1]:81", "https://*.xn--bcher-kva.example"]);
        let shown: Vec<_> = list.patterns().iter().map(Pattern::to_string).collect();
        assert_eq!(shown, ["https://*.xn--bcher-kva.example", "http://[::1]:81"]);
    }

    #[test]
    fn a_bad_pattern_is_refused_with_the_fix() {
        for (pattern, fix) in [
            ("example.com", "it needs a scheme"),
            ("ftp://example.com", "https or http"),
            ("https://example.com/v1", "write \"https://example.com\""),
            ("https://*", "* stands only"),
            ("https://a.*.com", "* stands only"),
            ("https://example.com:*", "* stands only"),
            ("https://*.10.0.0.1", "* stands only"),
            ("https://me:pw@example.com", "no user or password"),
            ("https://example.com:0", "from 1 to 65535"),
            ("https://example.com:70000", "from 1 to 65535"),
            ("https://2001:db8::1", "[brackets]"),
            ("https://a.test,b.test", "must be a name"),
            ("https://a.test\\b", "must be a name"),
            ("https://", "must be a name"),
        ] {
            let error = pattern.parse::<Pattern>().unwrap_err();
            assert!(error.contains(fix), "{pattern}: {error}");
        }
    }
}
