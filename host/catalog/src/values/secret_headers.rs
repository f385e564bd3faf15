//! `secret_headers`: secrets that the host adds to a handler's requests, and that the handler does not get.

use wasmcron_attempt::{BoundSecret, Secrets};
use wasmcron_http::Origin;
use wasmcron_native::Text;

use super::{SECRET, Value, too_many};

const MAX_HEADERS: usize = 64;
const FORM: &str = "\"https://api.example.com\" = { Authorization = \"Bearer secret:api_key\" }";

impl Value<'_> {
    /// The result is sorted by origin and header. No message quotes a value, which may be the secret itself by mistake.
    pub fn secret_headers(self) -> Result<Vec<BoundSecret>, String> {
        let malformed = || format!("expected origins, each with a table of headers, as in {FORM}");
        let mut all = Vec::new();
        for (origin, toml) in self.toml.get_ref().as_table().ok_or_else(malformed)? {
            toml.get_ref().as_table().ok_or_else(malformed)?;
            let origin: Origin = origin.get_ref().parse()?;
            for (header, text) in (Value { toml, ..self }).headers()? {
                let (prefix, secret) = split(&text).map_err(|why| format!("{header}: {why}"))?;
                all.push(BoundSecret { origin: origin.clone(), header, prefix, secret });
            }
            if all.len() > MAX_HEADERS {
                return Err(too_many(all.len(), MAX_HEADERS));
            }
        }
        all.sort_by(|a, b| (&a.origin, &a.header).cmp(&(&b.origin, &b.header)));
        match all.windows(2).find(|pair| (&pair[0].origin, &pair[0].header) == (&pair[1].origin, &pair[1].header)) {
            Some([twice, _]) => Err(format!("{} is set twice for {}; remove one", twice.header, twice.origin)),
            _ => Ok(all),
        }
    }
}

/// The text before the secret, and the secret's name.
fn split(text: &Text) -> Result<(String, String), String> {
    let (prefix, name) = match text {
        Text::Secret(name) => ("", name.as_str()),
        Text::Plain(text) => {
            text.rsplit_once(SECRET).ok_or("it must name a secret, as in \"Bearer secret:api_key\"")?
        }
    };
    Secrets::check_name(name).map(|()| (prefix.to_owned(), name.to_owned()))
}
