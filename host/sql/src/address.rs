//! A database's URL. No message here quotes any part of it.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    MySql,
    Sqlite,
}

impl Dialect {
    /// Its name in OpenTelemetry's conventions.
    pub(crate) fn system(self) -> &'static str {
        match self {
            Dialect::Postgres => "postgresql",
            Dialect::MySql => "mysql",
            Dialect::Sqlite => "sqlite",
        }
    }

    pub fn placeholder(self, number: usize) -> String {
        if self == Dialect::Postgres { format!("${number}") } else { "?".to_owned() }
    }
}

pub enum Address {
    Postgres(Url),
    MySql(Url),
    Sqlite(PathBuf),
}

impl Address {
    pub fn parse(text: &str) -> Result<Address, Error> {
        let text = text.trim();
        let (scheme, rest) = text.split_once(':').unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            "postgres" | "postgresql" => server(text).map(Address::Postgres),
            "mysql" | "mariadb" => server(text).map(Address::MySql),
            "sqlite" => match rest.strip_prefix("//").unwrap_or(rest) {
                path if path.is_empty() || path == ":memory:" || path.contains('?') => {
                    Err(Error::refused("its URL must name a file and nothing more, as in sqlite:///srv/billing.db"))
                }
                path => Ok(Address::Sqlite(path.into())),
            },
            _ => Err(Error::refused("its URL must start with postgres://, mysql:// or sqlite://")),
        }
    }

    pub fn dialect(&self) -> Dialect {
        match self {
            Address::Postgres(_) => Dialect::Postgres,
            Address::MySql(_) => Dialect::MySql,
            Address::Sqlite(_) => Dialect::Sqlite,
        }
    }

    /// Hides the password in an error from connecting, in case a client library or a server repeats it.
    pub fn mask(&self, mut error: Error) -> Error {
        if let Address::Postgres(url) | Address::MySql(url) = self {
            let in_query = url.query_pairs().filter(|(key, _)| key == "password").map(|(_, value)| value.into_owned());
            let passwords = url.password().into_iter().flat_map(|raw| [raw.to_owned(), decode(raw)]).chain(in_query);
            for password in passwords.filter(|password| !password.is_empty()) {
                error.message = error.message.replace(&password, "***");
            }
        }
        error
    }
}

fn server(text: &str) -> Result<Url, Error> {
    // A password with a bare `/` or `?` can parse, and its parts would then pass for a host and a database.
    let is_whole = |url: &Url| !url.cannot_be_a_base() && !url[url::Position::BeforePath..].contains(['@', '#']);
    Url::parse(text).ok().filter(is_whole).ok_or_else(|| {
        Error::refused(
            "its URL is not SCHEME://USER:PASSWORD@HOST:PORT/DATABASE; \
             within a part, write / ? # @ as %2F %3F %23 %40",
        )
    })
}

pub fn decode(part: &str) -> String {
    percent_decode_str(part).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_url_is_refused_without_quoting_it() {
        let urls =
            ["hunter2", "http://u:hunter2@h", "mysql://u:1/hunter2@h/d", "mysql://u:#hunter2@h", "mysql:hunter2"];
        for url in urls.into_iter().chain(["sqlite://", "sqlite::memory:", "sqlite://a?key=hunter2"]) {
            let message = Address::parse(url).err().expect(url).message;
            assert!(message.starts_with("its URL") && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn every_spelling_of_the_password_is_masked() {
        let address = Address::parse(" PostgreSQL://u:a%2Fb@h/d?password=cd\n").unwrap();
        assert_eq!(address.mask(Error::refused("a%2Fb a/b cd")).message, "*** *** ***");
    }
}
