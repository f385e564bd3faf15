//! The values of the keys that reach outside the sandbox: commands, webhooks, SQL, monitors and alerts.

use std::time::Duration;

use wasmcron_attempt::{Database, Secrets};
use wasmcron_http::{HeaderMap, Method, WebhookRequest};
use wasmcron_model::text::clip;
use wasmcron_native::{CommandLine, Text, Webhook};

use super::{Value, check_total, too_many};

const MAX_HEADERS: usize = 64;
const MAX_ADDRESSES: usize = 32;
const MAX_STATEMENTS: usize = 1_024;
pub(crate) const MAX_COUNT: u64 = 10u64.pow(15);
pub(crate) const METHODS: [Method; 6] =
    [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
pub(crate) const SECRET: &str = "secret:";

impl Value<'_> {
    pub fn long_text(self) -> Result<Option<String>, String> {
        let text = self.verbatim()?;
        check_total(text.len()).map(|()| Some(text.to_owned()))
    }

    pub fn word(self) -> Result<Option<String>, String> {
        Some(self.text()?)
            .filter(|text| !text.is_empty())
            .map(|text| Some(text.to_owned()))
            .ok_or_else(|| "it is empty; give it a value, or remove it".to_owned())
    }

    pub fn command(self) -> Result<Option<CommandLine>, String> {
        let line = match self.toml.get_ref().is_array() {
            true => Some(self.args()?)
                .filter(|words| words.first().is_some_and(|word| !word.is_empty()))
                .map(CommandLine::Words),
            false => self.long_text()?.filter(|text| !text.trim().is_empty()).map(CommandLine::Text),
        };
        line.map(Some).ok_or_else(|| "it is empty; write a command, as in \"backup.sh --all\"".to_owned())
    }

    pub fn secret(self) -> Result<Option<String>, String> {
        let name = self.text()?;
        let name = name.strip_prefix(SECRET).unwrap_or(name);
        if name.starts_with("whsec_") {
            return Err("this looks like the secret itself; put it in --secrets-dir, and write its name here".into());
        }
        Secrets::check_name(name).map(|()| Some(name.to_owned()))
    }

    fn text_or_secret(self) -> Result<Text, String> {
        match self.text()? {
            text if text.starts_with(SECRET) => Ok(Text::Secret(self.secret()?.unwrap_or_default())),
            text => Ok(Text::Plain(text.to_owned())),
        }
    }

    pub fn url(self) -> Result<Option<Text>, String> {
        let url = self.text_or_secret()?;
        if let Text::Plain(text) = &url {
            WebhookRequest::parse_url(text).map_err(|why| format!("{why}; write it as \"https://example.com/run\""))?;
        }
        Ok(Some(url))
    }

    pub fn method(self) -> Result<Method, String> {
        let text = self.text()?;
        let method = METHODS.into_iter().find(|method| method.as_str().eq_ignore_ascii_case(text));
        method.ok_or_else(|| format!("{:?} is not one of GET, HEAD, POST, PUT, PATCH, DELETE", clip(text)))
    }

    /// The headers, sorted by their names, which are in lower case.
    pub fn headers(self) -> Result<Vec<(String, Text)>, String> {
        let table = self.toml.get_ref().as_table();
        let table = table.ok_or("expected a table, as in headers = { Authorization = \"secret:api_auth\" }")?;
        if table.len() > MAX_HEADERS {
            return Err(too_many(table.len(), MAX_HEADERS));
        }
        let mut headers = Vec::new();
        for (name, toml) in table {
            let (name, value) = (name.get_ref().trim().to_ascii_lowercase(), Value { toml, ..self });
            Webhook::add_header(&mut HeaderMap::new(), &name, value.text()?)?;
            if ["host", "content-length", "transfer-encoding", "connection"].contains(&name.as_str()) {
                return Err(format!("{name} is set by the host; remove it"));
            }
            headers.push((name, value.text_or_secret()?));
        }
        headers.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(headers)
    }

    pub fn database(self) -> Result<Option<String>, String> {
        Database::check_name(self.text()?).and_then(|()| self.word())
    }

    pub fn statements(self) -> Result<Vec<String>, String> {
        let texts = self.list(MAX_STATEMENTS)?.into_iter().map(Value::long_text).collect::<Result<Vec<_>, _>>()?;
        let texts: Vec<String> = texts.into_iter().flatten().filter(|text| !text.trim().is_empty()).collect();
        check_total(texts.iter().map(String::len).sum()).map(|()| texts)
    }

    pub fn uuid(self) -> Result<Option<String>, String> {
        Some(self.text()?.to_ascii_lowercase())
            .filter(|text| wasmcron_protocol::is_uuid(text))
            .map(Some)
            .ok_or_else(|| "it is not a UUID with hyphens; make one with `uuidgen`".to_owned())
    }

    pub fn slow(self) -> Result<Option<Duration>, String> {
        if self.is_none() { Ok(None) } else { self.duration().map(Some) }
    }

    /// A number of items, or "none", which no count exceeds.
    pub fn ceiling(self) -> Result<u64, String> {
        if self.is_none() { Ok(u64::MAX) } else { self.count(0, MAX_COUNT) }
    }

    /// `mailto:` with one address each, URLs, and `secret:NAME` for a URL that must stay out of the store.
    pub fn addresses(self) -> Result<Vec<String>, String> {
        let mut addresses = Vec::new();
        for (item, number) in self.list(MAX_ADDRESSES)?.into_iter().zip(1..) {
            addresses.extend(item.address().map_err(|why| format!("item {number}: {why}"))?);
        }
        addresses.sort();
        addresses.dedup();
        if addresses.len() > MAX_ADDRESSES { Err(too_many(addresses.len(), MAX_ADDRESSES)) } else { Ok(addresses) }
    }

    fn address(self) -> Result<Vec<String>, String> {
        let text = match self.text_or_secret()? {
            Text::Secret(name) => return Ok(vec![format!("{SECRET}{name}")]),
            Text::Plain(text) => text,
        };
        let mail = match text.split_once(':') {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("mailto") => rest,
            Some(_) => return WebhookRequest::parse_url(&text).map(|url| vec![url.to_string()]),
            None => &text,
        };
        let mailbox = |address: &str| match address.trim() {
            address if is_mail_address(address) => Ok(format!("mailto:{address}")),
            address => Err(format!("{:?} is neither a mail address nor a URL", clip(address))),
        };
        mail.split(',').map(mailbox).collect()
    }
}

fn is_mail_address(text: &str) -> bool {
    let is_plain = |part: &str| {
        !part.is_empty()
            && !part.contains(|c: char| c.is_whitespace() || c.is_control() || "@<>()[]\\\";:?".contains(c))
    };
    text.split_once('@').is_some_and(|(user, domain)| is_plain(user) && is_plain(domain))
}
