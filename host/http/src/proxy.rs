//! Which requests go through a proxy, as `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` say, and the tunnel for HTTPS.

use http_body_util::Empty;
use hyper::client::conn::http1;
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Request, Uri, upgrade};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use tokio::task::JoinSet;

use crate::connect::Stream;
use crate::{Error, Origin};

/// The default has no proxy.
#[derive(Default)]
pub struct Proxies(Option<Matcher>);

pub(crate) struct Proxy {
    pub origin: Origin,
    pub authorization: Option<HeaderValue>,
}

impl Proxies {
    /// `variable` reads one of the environment. The error does not quote it, since it may hold a password.
    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Proxies, String> {
        let read = |name: &str| {
            let values = [name.to_owned(), name.to_lowercase()].into_iter().filter_map(|name| variable(&name));
            values.map(|value| value.trim().to_owned()).find(|value| !value.is_empty()).unwrap_or_default()
        };
        // The library would take an unusable URL for none, and send requests past the proxy.
        let checked = |name: &str| {
            let url = read(name);
            let proxy = Matcher::builder().http(&url).build().intercept(&Uri::from_static("http://example.com"));
            let is_usable = url.is_empty() || proxy.is_some_and(|proxy| Origin::of(proxy.uri()).is_ok());
            is_usable.then_some(url).ok_or(format!("{name} must be a URL such as http://proxy.example.com:3128"))
        };
        let (http, https, no) = (checked("HTTP_PROXY")?, checked("HTTPS_PROXY")?, read("NO_PROXY"));
        // The library's `*` covers only names.
        let no = if no.split(',').any(|entry| entry.trim() == "*") { "*,0.0.0.0/0,::/0".to_owned() } else { no };
        let is_set = !(http.is_empty() && https.is_empty());
        Ok(Proxies(is_set.then(|| Matcher::builder().http(http).https(https).no(no).build())))
    }

    pub(crate) fn for_origin(&self, origin: &Origin) -> Option<Proxy> {
        let chosen = self.0.as_ref()?.intercept(&origin.to_string().parse().ok()?)?;
        let proxy = Proxy { origin: Origin::of(chosen.uri()).ok()?, authorization: chosen.basic_auth().cloned() };
        // A proxy on another machine would take a grant of this machine for one of its own.
        (proxy.origin.endpoint.host.is_loopback() || !origin.endpoint.host.is_loopback()).then_some(proxy)
    }
}

impl Proxy {
    /// Turns a stream to the proxy into one to `origin`.
    pub async fn tunnel(&self, stream: Box<dyn Stream>, origin: &Origin) -> Result<Box<dyn Stream>, Error> {
        let target = origin.endpoint.to_string();
        let request = Request::connect(&target).header(HOST, &target).body(Empty::<&[u8]>::new());
        let mut request = request.map_err(|error| Error::BadRequest(error.to_string()))?;
        request.headers_mut().extend(self.authorization.clone().map(|value| (PROXY_AUTHORIZATION, value)));

        let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        let mut task = JoinSet::new();
        task.spawn(connection.with_upgrades());
        let response = sender.send_request(request).await?;
        if !response.status().is_success() {
            return Err(Error::TunnelRefused(response.status()));
        }
        Ok(Box::new(TokioIo::new(upgrade::on(response).await?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxies(variables: &[(&str, &str)]) -> Result<Proxies, String> {
        Proxies::from_variables(|name| variables.iter().find(|(set, _)| *set == name).map(|(_, text)| text.to_string()))
    }

    fn route(variables: &[(&str, &str)], url: &str) -> String {
        let proxy = proxies(variables).unwrap().for_origin(&Origin::of(&url.parse().unwrap()).unwrap());
        proxy.map_or("direct".to_owned(), |proxy| proxy.origin.to_string())
    }

    #[test]
    fn the_variables_choose_the_proxy() {
        let set = [
            ("https_proxy", "me:pw@a.test:3128"),
            ("HTTP_PROXY", "https://b.test"),
            ("no_proxy", ".c.test, 10.0.0.0/8"),
        ];
        for (url, expected) in [
            ("https://example.com", "http://a.test:3128"),
            ("http://example.com", "https://b.test"),
            ("https://X.C.test.:8443", "direct"),
            ("https://myc.test", "http://a.test:3128"),
            ("http://10.1.2.3", "direct"),
            ("http://localhost", "direct"),
            ("http://api.localhost", "direct"),
            ("https://127.0.0.2", "direct"),
            ("https://[::1]", "direct"),
        ] {
            assert_eq!(route(&set, url), expected, "{url}");
        }
        assert_eq!(route(&set[..1], "http://example.com"), "direct");
        assert_eq!(route(&[set[0], ("NO_PROXY", "*")], "https://192.0.2.1"), "direct");
    }

    #[test]
    fn an_unusable_url_is_refused_without_its_password() {
        for url in ["socks5://me:hunter2@a.test", "http://me:hunter2@a test", "ftp://a.test", "http://a.test:99999"] {
            let error = proxies(&[("HTTPS_PROXY", url)]).err().expect(url);
            assert!(error.starts_with("HTTPS_PROXY must be") && !error.contains("hunter2"), "{error}");
        }
    }
}
