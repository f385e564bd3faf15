//! Which names and addresses may be reached. Nothing here does I/O.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use crate::Host;

/// What an allow-list is about: a host, and other parts that must match exactly, such as a port.
pub trait Destination: Clone + Ord + fmt::Display {
    fn host(&self) -> &Host;

    fn with_host(&self, host: Host) -> Self;

    /// Reads an entry of a list, with the help of [`Pattern::parse`].
    fn parse_pattern(text: &str) -> Result<Pattern<Self>, String>;
}

/// One destination or, if its name is written `*.example.com`, all those below that name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern<D> {
    destination: D,
    below: bool,
}

/// The patterns are sorted, and have no repeats. The default allows nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AllowList<D>(Vec<Pattern<D>>);

impl<D: Destination> Pattern<D> {
    /// `authority` starts with the host. `parse` gets it without its wildcard, and `example` is a pattern that has one.
    pub fn parse(
        authority: &str,
        example: &str,
        parse: impl FnOnce(&str) -> Result<D, String>,
    ) -> Result<Pattern<D>, String> {
        let parent = authority.strip_prefix("*.");
        let authority = parent.unwrap_or(authority);
        let misplaced = || format!("* stands only for the start of a name, as in {example:?}");
        if authority.contains('*') {
            return Err(misplaced());
        }
        let pattern = Pattern { destination: parse(authority)?, below: parent.is_some() };
        if pattern.below && matches!(pattern.destination.host(), Host::Address(_)) {
            return Err(misplaced());
        }
        Ok(pattern)
    }

    pub fn matches(&self, destination: &D) -> bool {
        self.at(destination.host()).as_ref() == Some(destination)
    }

    /// The destination, with the wildcard in its name. It is fit to show, but not to dial.
    pub fn as_written(&self) -> D {
        let host = self.destination.host();
        self.destination.with_host(if self.below { Host::Name(format!("*.{host}")) } else { host.clone() })
    }

    /// The destination that this allows at `host`, if any.
    fn at(&self, host: &Host) -> Option<D> {
        let host_matches = match (self.destination.host(), host) {
            (Host::Name(parent), Host::Name(name)) if self.below => {
                name.strip_suffix(parent).is_some_and(|labels| labels.ends_with('.'))
            }
            (allowed, host) => allowed == host,
        };
        host_matches.then(|| self.destination.with_host(host.clone()))
    }

    /// Whether this allows all that `wanted` does.
    pub fn covers(&self, wanted: &Pattern<D>) -> bool {
        self == wanted || (self.matches(&wanted.destination) && (self.below || !wanted.below))
    }
}

impl<D> From<D> for Pattern<D> {
    fn from(destination: D) -> Pattern<D> {
        Pattern { destination, below: false }
    }
}

impl<D: Destination> FromStr for Pattern<D> {
    type Err = String;

    fn from_str(text: &str) -> Result<Pattern<D>, String> {
        D::parse_pattern(text)
    }
}

impl<D: Destination> fmt::Display for Pattern<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.as_written(), f)
    }
}

impl<D: Destination> AllowList<D> {
    pub fn patterns(&self) -> &[Pattern<D>] {
        &self.0
    }

    pub fn allows(&self, destination: &D) -> bool {
        self.pattern_for(destination).is_some()
    }

    pub fn pattern_for(&self, destination: &D) -> Option<&Pattern<D>> {
        self.0.iter().find(|pattern| pattern.matches(destination))
    }

    /// All that this allows at `host`.
    pub fn at(&self, host: &Host) -> Vec<D> {
        self.0.iter().filter_map(|pattern| pattern.at(host)).collect()
    }

    /// Whether this allows all that `wanted` does.
    pub fn covers(&self, wanted: &Pattern<D>) -> bool {
        self.0.iter().any(|own| own.covers(wanted))
    }

    /// The entries with one more, as a job file would list them.
    pub fn spelled_with(&self, more: impl fmt::Display) -> String {
        format!("{:?}", Vec::from_iter(self.0.iter().map(Pattern::to_string).chain([more.to_string()])))
    }

    /// Of the addresses that an allowed destination resolved to, those that may be dialled. If there are none, the
    /// error is the destination that would have to be allowed too.
    pub fn screen(&self, destination: &D, addresses: Vec<IpAddr>) -> Result<Vec<IpAddr>, D> {
        let direct = |address: IpAddr| destination.with_host(Host::Address(address.to_canonical()));
        let (usable, refused): (Vec<_>, Vec<_>) =
            addresses.into_iter().partition(|address| !is_restricted(*address) || self.allows(&direct(*address)));
        match refused.first() {
            Some(address) if usable.is_empty() => Err(direct(*address)),
            _ => Ok(usable),
        }
    }
}

impl<D> Default for AllowList<D> {
    fn default() -> AllowList<D> {
        AllowList(Vec::new())
    }
}

impl<D: Destination> FromIterator<Pattern<D>> for AllowList<D> {
    fn from_iter<T: IntoIterator<Item = Pattern<D>>>(patterns: T) -> AllowList<D> {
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
    use wasmcron_test_kit::mangled;

    use super::*;
    use crate::Endpoint;

    fn list(patterns: &[&str]) -> AllowList<Endpoint> {
        patterns.iter().map(|pattern| pattern.parse().unwrap()).collect()
    }

    #[test]
    fn host_and_port_must_both_match() {
        let list = list(&["DB.example.com.:5432", "*.example.org:25", "*.example.org:587", "[::ffff:7f00:1]:81"]);
        let allows = |text: &&str| list.allows(&Endpoint::parse(text, None).unwrap());
        assert!(["db.example.com:5432", "a.b.example.org:587", "127.1:81"].iter().all(allows));
        let denied = ["db.example.com:25", "a.db.example.com:5432", "example.org:25", "myexample.org:25", "[::1]:81"];
        assert!(!denied.iter().any(allows));
        let ports = list.at(&"mail.example.org".parse().unwrap()).into_iter().map(|endpoint| endpoint.port);
        assert_eq!(Vec::from_iter(ports), [25, 587]);
    }

    #[test]
    fn a_bad_pattern_is_refused_with_the_fix() {
        for (pattern, fix) in [
            ("db.example.com", "it needs a port"),
            ("[::1]", "it needs a port"),
            ("postgres://me:pw@db.example.com:5432", "only a host and a port"),
            ("*:5432", "* stands only"),
            ("db.example.com:*", "* stands only"),
            ("*.10.0.0.1:25", "* stands only"),
            ("db.example.com:0", "from 1 to 65535"),
            ("db.example.com:80-90", "from 1 to 65535"),
            ("::1:25", "[brackets]"),
            (":25", "must be a name"),
        ] {
            let error = pattern.parse::<Pattern<Endpoint>>().unwrap_err();
            assert!(error.contains(fix), "{pattern}: {error}");
        }
    }

    #[test]
    fn arbitrary_text_is_a_pattern_that_survives_its_spelling_or_is_refused() {
        let texts = mangled(&["*.Example.com.:8443", "[::ffff:127.0.0.1]:80", "0x7f.1:25"], 5_000);
        let patterns = Vec::from_iter(texts.into_iter().filter_map(|text| text.parse::<Pattern<Endpoint>>().ok()));
        assert!(patterns.len() > 20, "{}", patterns.len());
        patterns.iter().for_each(|pattern| assert_eq!(pattern.to_string().parse().as_ref(), Ok(pattern)));
    }

    #[test]
    fn a_name_leads_to_a_link_local_address_only_if_that_is_allowed_too() {
        let name = Endpoint::parse("a.example.com:80", None).unwrap();
        let screen = |also: &str, addresses: &[&str]| {
            let addresses = addresses.iter().map(|address| address.parse().unwrap()).collect();
            let usable = list(&["*.example.com:80", also]).screen(&name, addresses);
            usable.map(|usable| usable.iter().map(IpAddr::to_string).collect::<Vec<_>>().join(" "))
        };
        for address in ["169.254.7.7", "::ffff:169.254.7.7", "64:ff9b::169.254.7.7", "fe80::7", "0.0.0.0", "::"] {
            let Err(needed) = screen("169.254.7.7:81", &[address]) else { panic!("{address} got through") };
            assert!(screen(&needed.to_string(), &[address]).is_ok(), "{needed} does not allow {address}");
        }
        let mixed = ["169.254.7.7", "10.0.0.1", "127.0.0.1", "2001:db8::1"];
        assert_eq!(screen("169.254.7.7:443", &mixed).unwrap(), "10.0.0.1 127.0.0.1 2001:db8::1");
    }
}
