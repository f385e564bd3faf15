//! A database's URL. No message here quotes a value from it.

use std::path::PathBuf;

use wasmcron_connect::{mysql, postgres};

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
    Postgres(Box<postgres::Settings>),
    MySql(Box<mysql::Settings>),
    Sqlite(PathBuf),
}

impl Address {
    pub fn parse(text: &str) -> Result<Address, Error> {
        let text = text.trim();
        let (scheme, rest) = text.split_once(':').unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            "postgres" | "postgresql" => {
                postgres::Settings::parse(text).map(Box::new).map(Address::Postgres).map_err(Error::refused)
            }
            "mysql" | "mariadb" => {
                mysql::Settings::parse(text).map(Box::new).map(Address::MySql).map_err(Error::refused)
            }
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
        let password = match self {
            Address::Postgres(settings) => settings.password.as_ref(),
            Address::MySql(settings) => settings.password.as_ref(),
            Address::Sqlite(_) => None,
        };
        if let Some(password) = password.filter(|password| !password.is_empty()) {
            error.message = error.message.replace(password, "***");
        }
        error
    }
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
    fn the_password_that_is_sent_is_masked() {
        for url in [" PostgreSQL://u:a%2Fb@h/d\n", "postgres://u@h/d?password=a%2Fb", "mysql://u:a%2Fb@h/d"] {
            assert_eq!(Address::parse(url).unwrap().mask(Error::refused("not a/b")).message, "not ***");
        }
    }
}
