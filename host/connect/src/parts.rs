//! The parts of a database's URL.
//!
//! No error quotes a value: in a malformed URL, any part may be a piece of the password.

use percent_encoding::percent_decode_str;
use url::Url;

const MAX_OPTION_NAME: usize = 64;

/// All parts are decoded. Those that the URL leaves out are empty.
pub struct Parts {
    pub user: String,
    pub password: Option<String>,
    /// There is at least one. An IPv6 address has no brackets.
    pub hosts: Vec<(String, Option<u16>)>,
    pub database: String,
    pub options: Vec<(String, String)>,
    query: String,
}

impl Parts {
    pub fn parse(text: &str) -> Result<Parts, String> {
        Parts::split(text).ok_or_else(|| {
            "its URL is not SCHEME://USER:PASSWORD@HOST:PORT/DATABASE; to percent-encode a password, \
             write / ? # @ as %2F %3F %23 %40"
                .to_owned()
        })
    }

    fn split(text: &str) -> Option<Parts> {
        let (_, rest) = text.split_once("://").filter(|_| !text.contains('#'))?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
        // A password with a bare `/` or `?` would otherwise pass for a port and a database, or for an option.
        let is_cut_password = !authority.contains('@') && authority.contains(':') && database.is_empty();
        if database.contains('@') || (is_cut_password && query.contains('@')) {
            return None;
        }
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        Some(Parts {
            user: decode(user)?,
            password: Some(decode(password)?).filter(|password| !password.is_empty()),
            hosts: hosts.split(',').map(host_and_port).collect::<Option<_>>()?,
            database: decode(database.trim_start_matches('/'))?,
            options: url::form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            query: query.to_owned(),
        })
    }

    pub(crate) fn unknown(&self, name: &str, known: &str) -> String {
        unknown_option(&self.query, name, known)
    }
}

fn decode(part: &str) -> Option<String> {
    percent_decode_str(part).decode_utf8().ok().map(String::from)
}

fn host_and_port(text: &str) -> Option<(String, Option<u16>)> {
    match text.trim() {
        "" => Some((String::new(), None)),
        text if text.starts_with(':') => Some((String::new(), Some(text[1..].parse().ok()?))),
        text => {
            let url = Url::parse(&format!("tcp://{text}")).ok()?;
            Some((decode(url.host_str()?.trim_matches(['[', ']']))?, url.port()))
        }
    }
}

/// Refuses an option of this `query`, by its name unless that may be the tail of a secret with a bare `?` or `&`.
pub fn unknown_option(query: &str, name: &str, known: &str) -> String {
    let is_word =
        name.len() <= MAX_OPTION_NAME && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it));
    let before = format!("&{query}").split_once(&format!("&{name}=")).map(|(before, _)| before.to_ascii_lowercase());
    let is_apart = before.is_some_and(|before| !["pass", "token", "secret"].iter().any(|word| before.contains(word)));
    if is_word && is_apart && !query.contains('@') {
        format!("its URL has the unknown option {name}; take that out, or use one of {known}")
    } else {
        format!("its URL has an unknown option; use only {known}, and write ? and & in a password as %3F and %26")
    }
}

/// The store reads its files once at start, so that a wrong path is no outage.
pub fn check_files<'a>(files: impl IntoIterator<Item = (&'a str, &'a Option<String>)>) -> Result<(), String> {
    let unreadable = |(name, path): (&str, &Option<String>)| {
        std::fs::read(path.as_ref()?).err().map(|error| format!("cannot read the file in {name}: {error}"))
    };
    files.into_iter().find_map(unreadable).map_or(Ok(()), Err)
}
