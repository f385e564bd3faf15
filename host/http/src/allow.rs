//! Which origins and addresses a request may reach. Nothing here does I/O.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use crate::origin::Host;
use crate::{Error, Origin};

/// An origin, as in `https://api.example.com`, or all those below a name, as in `https://*.example.com:8443`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern {
    origin: Origin,
    below: bool,
}

/// Sorted, and without repeats. The default allows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AllowList(Vec<Pattern>);

impl Pattern {
    fn matches(&self, origin: &Origin) -> bool {
        let host_matches = match (&self.origin.host, &origin.host) {
            (Host::Name(parent), Host::Name(name)) if self.below => {
                name.strip_suffix(parent).is_some_and(|labels| labels.ends_with('.'))
            }
            (allowed, host) => allowed == host,
        };
        host_matches && (self.origin.tls, self.origin.port) == (origin.tls, origin.port)
    }
}

impl From<Origin> for Pattern {
    fn from(origin: Origin) -> Pattern {
        Pattern { origin, below: false }
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Pattern, String> {
        let (scheme, rest) = text.split_once("://").ok_or("it needs a scheme, as in \"https://api.example.com\"")?;
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let parent = authority.strip_prefix("*.");
        let authority = parent.unwrap_or(authority);
        let misplaced = || "* stands only for the start of a name, as in \"https://*.example.com\"".to_owned();
        if authority.contains('*') {
            return Err(misplaced());
        }
        let pattern = Pattern { origin: Origin::parse(scheme, authority)?, below: parent.is_some() };
        if pattern.below && matches!(pattern.origin.host, Host::Address(_)) {
            return Err(misplaced());
        }
        match path {
            "" | "/" => Ok(pattern),
            _ => Err(format!("a grant covers every path; write \"{pattern}\"")),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}{}", self.origin.scheme(), if self.below { "*." } else { "" }, self.origin.authority())
    }
}

impl AllowList {
    pub fn patterns(&self) -> &[Pattern] {
        &self.0
    }

    pub fn allows(&self, origin: &Origin) -> bool {
        self.0.iter().any(|pattern| pattern.matches(origin))
    }

    /// Whether this allows all that `wanted` does.
    pub fn covers(&self, wanted: &Pattern) -> bool {
        self.0.iter().any(|own| own == wanted || (own.matches(&wanted.origin) && (own.below || !wanted.below)))
    }

    /// Of the addresses that an allowed origin resolved to, those that may be dialled.
    pub(crate) fn screen(&self, origin: &Origin, addresses: Vec<IpAddr>) -> Result<Vec<IpAddr>, Error> {
        let direct = |address: IpAddr| Origin { host: Host::Address(address.to_canonical()), ..*origin };
        let (usable, refused): (Vec<_>, Vec<_>) =
            addresses.into_iter().partition(|address| !is_restricted(*address) || self.allows(&direct(*address)));
        match refused.first() {
            Some(address) if usable.is_empty() => Err(Error::Restricted(direct(*address))),
            _ => Ok(usable),
        }
    }
}

impl FromIterator<Pattern> for AllowList {
    fn from_iter<T: IntoIterator<Item = Pattern>>(patterns: T) -> AllowList {
        let mut patterns = Vec::from_iter(patterns);
        patterns.sort_unstable();
        patterns.dedup();
        AllowList(patterns)
    }
}

/// Where clouds hand out a machine's credentials. Whoever controls an allowed name could point it there.
fn is_restricted(address: IpAddr) -> bool {
    const ALIBABA: Ipv4Addr = Ipv4Addr::new(100, 100, 100, 200);
    const AWS: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);
    const NAT64: [u16; 6] = [0x64, 0xff9b, 0, 0, 0, 0];
    match address.to_canonical() {
        IpAddr::V4(v4) => v4.is_link_local() || v4.is_unspecified() || v4 == ALIBABA,
        IpAddr::V6(v6) if v6.segments().starts_with(&NAT64) => {
            is_restricted(Ipv4Addr::from_bits(v6.to_bits() as u32).into())
        }
        IpAddr::V6(v6) => v6.is_unicast_link_local() || v6.is_unspecified() || v6 == AWS,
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

    #[test]
    fn a_name_leads_to_a_link_local_address_only_if_that_is_allowed_too() {
        let name = origin("http://a.example.com").unwrap();
        let screen = |also: &str, addresses: &[&str]| {
            let addresses = addresses.iter().map(|address| address.parse().unwrap()).collect();
            let usable = list(&["http://*.example.com", also]).screen(&name, addresses);
            usable.map(|usable| usable.iter().map(IpAddr::to_string).collect::<Vec<_>>().join(" "))
        };
        for address in ["169.254.7.7", "::ffff:169.254.7.7", "64:ff9b::169.254.7.7", "fe80::7", "0.0.0.0", "::"] {
            let Err(Error::Restricted(needed)) = screen("http://169.254.7.7:81", &[address]) else {
                panic!("{address} got through")
            };
            assert!(screen(&needed.to_string(), &[address]).is_ok(), "{needed} does not allow {address}");
        }
        let mixed = ["169.254.7.7", "10.0.0.1", "127.0.0.1", "2001:db8::1"];
        assert_eq!(screen("https://169.254.7.7", &mixed).unwrap(), "10.0.0.1 127.0.0.1 2001:db8::1");
    }
}
