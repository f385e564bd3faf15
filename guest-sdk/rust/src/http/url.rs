//! As much of a URL as a request and a redirect need. The host judges the name and the port.

#[derive(Clone, Debug)]
pub(crate) struct Url {
    pub is_https: bool,
    pub authority: String,
    /// The path and the query, percent-encoded.
    pub target: String,
}

impl Url {
    /// The error quotes nothing, since a URL may hold a password.
    pub fn parse(text: &str) -> Result<Url, &'static str> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let is_https = scheme.eq_ignore_ascii_case("https");
        if !is_https && !scheme.eq_ignore_ascii_case("http") {
            return Err("a URL must start with https:// or http://");
        }
        let (authority, target) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        if authority.contains('@') {
            return Err("a URL must hold no user or password; send them in an Authorization header");
        }
        if authority.is_empty() || !authority.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.:[]".contains(&b)) {
            return Err("a URL's host must be an address or a name in ASCII, then perhaps a port");
        }
        let authority = authority.to_ascii_lowercase();
        let authority = authority.strip_suffix(if is_https { ":443" } else { ":80" }).unwrap_or(&authority).to_owned();
        let target = encode(target.split('#').next().unwrap_or_default(), b"!$%&'()*+,/:;=?@[]");
        Ok(Url { is_https, authority, target: if target.starts_with('/') { target } else { format!("/{target}") } })
    }

    pub fn origin(&self) -> String {
        format!("{}://{}", self.scheme(), self.authority)
    }

    pub fn add_query(&mut self, name: &str, value: &str) {
        let separator = if self.target.contains('?') { '&' } else { '?' };
        self.target += &format!("{separator}{}={}", encode(name, b""), encode(value, b""));
    }

    /// Where a `Location` header leads from here.
    pub fn join(&self, location: &str) -> Result<Url, &'static str> {
        let (origin, path) = (self.origin(), self.target.split('?').next().unwrap_or_default());
        let has_scheme = location.split(['/', '?', '#']).next().is_some_and(|first| first.contains(':'));
        let mut url = Url::parse(&match location.as_bytes() {
            _ if has_scheme => location.to_owned(),
            [b'/', b'/', ..] => format!("{}:{location}", self.scheme()),
            [b'/', ..] => format!("{origin}{location}"),
            [b'?', ..] => format!("{origin}{path}{location}"),
            [] | [b'#', ..] => format!("{origin}{}", self.target),
            _ => format!("{origin}{}/{location}", path.rsplit_once('/').unwrap_or_default().0),
        })?;
        url.target = without_dots(&url.target);
        Ok(url)
    }

    fn scheme(&self) -> &'static str {
        if self.is_https { "https" } else { "http" }
    }
}

fn encode(text: &str, kept: &[u8]) -> String {
    let mut encoded = String::new();
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) || kept.contains(&byte) {
            encoded.push(byte.into());
        } else {
            encoded += &format!("%{byte:02X}");
        }
    }
    encoded
}

fn without_dots(target: &str) -> String {
    let (path, query) = target.split_at(target.find('?').unwrap_or(target.len()));
    let mut segments = Vec::new();
    for segment in path.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => _ = segments.pop(),
            _ => segments.push(segment),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        segments.push("");
    }
    format!("/{}{query}", segments.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn whole(url: Url) -> String {
        url.origin() + &url.target
    }

    #[test]
    fn a_url_is_sent_in_one_spelling() {
        let mut url = Url::parse(" HTTPS://Example.COM:443?a=%20 é\r\nx#part\n").unwrap();
        url.add_query("b c", "1&d=2#+%");
        assert_eq!(whole(url), "https://example.com/?a=%20%20%C3%A9%0D%0Ax&b%20c=1%26d%3D2%23%2B%25");
    }

    #[test]
    fn a_bad_url_is_refused() {
        for bad in ["example.com", "ftp://a.test", "https://", "https://me:pw@a.test", "https://a\\b", "https://é.test"]
        {
            assert!(Url::parse(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_location_may_be_relative() {
        let base = Url::parse("https://a.test/one/two?x=/y").unwrap();
        for (location, expected) in [
            ("http://b.test:81", "http://b.test:81/"),
            ("//b.test/p", "https://b.test/p"),
            ("/p?next=http://c.test/../", "https://a.test/p?next=http://c.test/../"),
            ("three", "https://a.test/one/three"),
            ("../../../three/.", "https://a.test/three/"),
            ("?z", "https://a.test/one/two?z"),
            ("#part", "https://a.test/one/two?x=/y"),
        ] {
            assert_eq!(whole(base.join(location).unwrap()), expected);
        }
        assert!(base.join("mailto:me").is_err());
    }
}
