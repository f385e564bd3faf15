//! Store URLs, and how to print them without their secrets.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::str::FromStr;

use wasmcron_model::keywords;

use crate::StoreError;

keywords! {
    /// Spelled as its Cargo feature.
    pub enum BackEnd {
        Sqlite = "sqlite",
        Postgres = "postgres",
        Mysql = "mysql",
        Redis = "redis",
        Libsql = "libsql",
        Nats = "nats",
        RabbitMq = "rabbitmq",
    }
}

impl BackEnd {
    pub fn timeout_advice(self) -> &'static str {
        match self {
            BackEnd::Sqlite => "look for a stalled disk, or a stopped process or open transaction that holds the file",
            _ => "check that the server is up and can be reached",
        }
    }
}

const SCHEMES: &[(&str, BackEnd)] = &[
    ("sqlite", BackEnd::Sqlite),
    ("postgres", BackEnd::Postgres),
    ("postgresql", BackEnd::Postgres),
    ("mysql", BackEnd::Mysql),
    ("mariadb", BackEnd::Mysql),
    ("redis", BackEnd::Redis),
    ("rediss", BackEnd::Redis),
    ("redis+cluster", BackEnd::Redis),
    ("rediss+cluster", BackEnd::Redis),
    ("redis+sentinel", BackEnd::Redis),
    ("rediss+sentinel", BackEnd::Redis),
    ("libsql", BackEnd::Libsql),
    ("libsql+http", BackEnd::Libsql),
    ("nats", BackEnd::Nats),
    ("nats+tls", BackEnd::Nats),
    ("amqp", BackEnd::RabbitMq),
    ("amqps", BackEnd::RabbitMq),
];

/// Other names for the schemes, as consoles print them.
const ALIASES: [(&str, &str); 2] = [("valkey", "redis"), ("tls", "nats+tls")];

/// A URL with a known scheme; its back end judges the rest. `Display` and `Debug` mask secrets.
#[derive(Clone)]
pub struct StoreUrl {
    back_end: BackEnd,
    text: String,
    #[cfg(any(feature = "nats", feature = "rabbitmq"))]
    pub(crate) workers: crate::replicated_log::Workers,
}

impl StoreUrl {
    fn new(back_end: BackEnd, text: String) -> StoreUrl {
        StoreUrl {
            back_end,
            text,
            #[cfg(any(feature = "nats", feature = "rabbitmq"))]
            workers: Default::default(),
        }
    }

    /// Whether the store may charge for every poll, and carries no wake-ups.
    pub fn is_metered(&self) -> bool {
        matches!(self.back_end(), BackEnd::Libsql)
    }

    pub(crate) fn back_end(&self) -> BackEnd {
        self.back_end
    }

    /// The path in a SQLite URL, as it is written.
    pub fn file(&self) -> Option<&Path> {
        self.text.strip_prefix("sqlite://").map(Path::new)
    }

    /// The URL with its secrets, and its scheme in lower case. Never print it.
    pub fn expose(&self) -> &str {
        &self.text
    }
}

impl PartialEq for StoreUrl {
    fn eq(&self, other: &StoreUrl) -> bool {
        self.text == other.text
    }
}

impl Eq for StoreUrl {}

impl Default for StoreUrl {
    fn default() -> StoreUrl {
        StoreUrl::new(BackEnd::Sqlite, "sqlite://./wasmcron.db".to_owned())
    }
}

impl FromStr for StoreUrl {
    type Err = StoreError;

    fn from_str(text: &str) -> Result<StoreUrl, StoreError> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let (written, rest) = split_scheme(text);
        let mut scheme = written.to_ascii_lowercase();
        if let Some((alias, usual)) = ALIASES.into_iter().find(|(alias, _)| scheme.starts_with(alias)) {
            scheme = scheme.replacen(alias, usual, 1);
        }
        // NATS's own clients write the scheme and the login before each server.
        let login = rest.find('@').map_or("", |at| &rest[..=at]);
        let rest = rest.replace(&format!(",{written}://{login}"), ",");
        match SCHEMES.iter().find(|(known, _)| *known == scheme) {
            Some(&(scheme, back_end)) => Ok(StoreUrl::new(back_end, format!("{scheme}://{rest}"))),
            None => {
                let known: Vec<String> = SCHEMES.iter().map(|(scheme, _)| format!("{scheme}://")).collect();
                let (text, known) = (mask(text), known.join(", "));
                Err(StoreError::Invalid(format!("\"{text}\" is not a store URL; start it with one of {known}")))
            }
        }
    }
}

impl fmt::Display for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&mask(&self.text))
    }
}

impl fmt::Debug for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The scheme is empty if the text starts with none.
fn split_scheme(text: &str) -> (&str, &str) {
    let is_scheme = |scheme: &str| scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
    text.split_once("://").filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text))
}

/// Works on the text, not on a parsed URL: a password with a bare `/`, `#` or `@` is just what makes
/// a URL parse wrongly or not at all. In doubt it hides too much.
fn mask(text: &str) -> String {
    let (scheme, rest) = split_scheme(text);
    let login = if scheme == "sqlite" { None } else { login_secret(scheme, rest) };
    let secrets = [login, option_secret(rest)];
    let is_secret = |at: usize| secrets.iter().flatten().any(|secret| secret.contains(&at));

    let mut masked = text[..text.len() - rest.len()].to_owned();
    for (at, char) in rest.char_indices() {
        if !is_secret(at) {
            masked.push(if char.is_control() { ' ' } else { char });
        } else if at == 0 || !is_secret(at - 1) {
            masked.push_str("***");
        }
    }
    masked
}

/// The secret in `user:secret@host`, in `secret@host`, or in a `user:secret` that lacks its host.
fn login_secret(scheme: &str, rest: &str) -> Option<Range<usize>> {
    if let Some(end) = rest.rfind('@') {
        let after_user = rest[..end].find(':').map(|colon| colon + 1);
        let is_user = ["postgres", "mysql", "mariadb"].iter().any(|name| scheme.starts_with(name));
        return after_user.or((!is_user).then_some(0)).map(|start| start..end);
    }
    let has_bad_port = |host: &str| {
        let after_ipv6 = host.strip_prefix('[').and_then(|host| host.split_once(']')).map_or(host, |(_, port)| port);
        after_ipv6.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err())
    };
    let hosts = rest.split(['/', '?']).next()?;
    hosts.find(':').filter(|_| hosts.split(',').any(has_bad_port)).map(|colon| colon + 1..rest.len())
}

/// Everything after the first option that is named like a secret, whose value may hold a bare `&`.
fn option_secret(rest: &str) -> Option<Range<usize>> {
    let mut end = 0;
    rest.split_inclusive('=').find_map(|piece| {
        end += piece.len();
        let name = piece.strip_suffix('=')?.trim_end().rsplit(['?', '&', ';', '/', ' ']).next()?.to_ascii_lowercase();
        let words = ["pass", "pwd", "token", "secret", "key", "auth", "jwt", "credential", "%"];
        words.iter().any(|word| name.contains(word)).then_some(end..rest.len())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_however_they_are_written() {
        for (text, masked) in [
            ("postgres://ann:hunter2@db:5432/cron?sslmode=require", "postgres://ann:***@db:5432/cron?sslmode=require"),
            ("postgres://ann:h/u#n?t@é:r2@db/cron", "postgres://ann:***@db/cron"),
            ("postgres://ann@corp:hunter2@db", "postgres://ann@corp:***@db"),
            ("postgres://ann:hunter2", "postgres://ann:***"),
            ("postgres://db/cron?user=ann&PassWord=hun&ter2", "postgres://db/cron?user=ann&PassWord=***"),
            ("postgres://db/cron?%70assword=hunter2", "postgres://db/cron?%70assword=***"),
            ("postgres://db:1/cron?password=hun@ter2", "postgres://db:***"),
            ("redis://:hunter2@[::1", "redis://:***@[::1"),
            ("redis://hunter2@cache", "redis://***@cache"),
            ("libsql://db.example?authToken=hunter2==", "libsql://db.example?authToken=***"),
            ("sqlite://a.db?key=hunter2", "sqlite://a.db?key=***"),
            ("mongo://ann:hunter2@db", "mongo://ann:***@db"),
            ("ann:hun://ter2@db", "ann:***@db"),
            ("host=db password = hunter2", "host=db password =***"),
        ] {
            assert_eq!(mask(text), masked);
            let printed = match text.parse::<StoreUrl>() {
                Ok(url) => format!("{url} {url:?}"),
                Err(error) => format!("{error} {error:?}"),
            };
            assert!(printed.contains(masked) && !printed.contains("r2"), "{printed}");
        }
    }

    #[test]
    fn a_url_without_secrets_is_printed_whole() {
        for text in [
            "sqlite://./wasmcron.db",
            "sqlite:///home/ann@corp/a:b@c/my jobs.db",
            "postgres://ann@[::1]:5432/cron?sslmode=verify-full",
            "redis://[::1]:6379/0",
            "redis+cluster://a:7000,b:7001",
        ] {
            assert_eq!(text.parse::<StoreUrl>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn blanks_and_the_case_of_the_scheme_do_not_matter() {
        assert_eq!(" SQLite://./wasmcron.db\r\n".parse(), Ok(StoreUrl::default()));
    }

    #[test]
    fn other_spellings_mean_the_usual_ones() {
        for (text, usual) in [
            ("valkey://a", "redis://a"),
            ("Valkeys+cluster://a,b", "rediss+cluster://a,b"),
            ("tls://a:1,tls://b:2", "nats+tls://a:1,b:2"),
            ("nats://ann:pw@a,nats://ann:pw@b", "nats://ann:pw@a,b"),
        ] {
            assert_eq!(text.parse::<StoreUrl>().unwrap().expose(), usual);
        }
    }

    #[test]
    fn an_unknown_scheme_is_told_the_known_ones_on_one_line() {
        for text in ["mongo://db\n/x", "./wasmcron.db", "sqlite:a.db", ""] {
            let Err(StoreError::Invalid(line)) = text.parse::<StoreUrl>() else { panic!("{text:?} was accepted") };
            assert!(line.contains("sqlite://, postgres://") && !line.contains('\n'), "{line}");
        }
    }
}
