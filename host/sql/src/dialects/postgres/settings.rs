//! What a Postgres URL says, in libpq's words.

use std::path::PathBuf;

use url::Url;
use wasmcron_connect::tls::{Mode, is_this_machine};

use crate::Error;
use crate::address::decode;

#[derive(Default)]
pub struct Settings {
    /// A name, an address, or the directory of a socket.
    pub host: String,
    pub port: u16,
    pub password: String,
    /// The parameters of the first message to the server.
    pub startup: Vec<(&'static str, String)>,
    pub user: String,
    pub mode: Mode,
    pub root: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

const KEYS: &str =
    "host, port, user, password, dbname, application_name, options, sslmode, sslrootcert, sslcert and sslkey";

impl Settings {
    pub fn parse(url: &Url) -> Result<Settings, Error> {
        let mut settings = Settings {
            host: decode(url.host_str().unwrap_or_default().trim_matches(['[', ']'])),
            port: url.port().unwrap_or(5432),
            user: decode(url.username()),
            password: decode(url.password().unwrap_or_default()),
            ..Settings::default()
        };
        let mut database = decode(url.path().trim_start_matches('/'));
        let (mut application, mut chosen, mut least_mode) = ("wasmcron".to_owned(), None, Mode::Disable);
        for (key, value) in url.query_pairs() {
            let value = value.into_owned();
            match &*key {
                "host" => settings.host = value,
                "port" => settings.port = value.parse().map_err(|_| Error::refused("the URL's port is no number"))?,
                "user" => settings.user = value,
                "password" => settings.password = value,
                "dbname" => database = value,
                "application_name" => application = value,
                "options" => settings.startup.push(("options", value)),
                "sslmode" => chosen = Some(mode(&value)?),
                "sslrootcert" if value == "system" => least_mode = Mode::VerifyFull,
                "sslrootcert" => settings.root = Some(value.into()),
                "sslcert" => settings.certificate = Some(value.into()),
                "sslkey" => settings.key = Some(value.into()),
                // Hosted services hand out URLs with this. A verified certificate defeats the same impostor.
                "channel_binding" if value == "require" => least_mode = Mode::VerifyFull,
                "channel_binding" | "connect_timeout" => {}
                _ => return Err(Error::refused(format_args!("the URL has an unknown parameter; it may have {KEYS}"))),
            }
        }
        if settings.host.is_empty() || settings.user.is_empty() {
            return Err(Error::refused(
                "the URL needs a user and a host, as in postgres://USER:PASSWORD@HOST/DATABASE",
            ));
        }
        settings.mode = Mode::decide(chosen, settings.root.is_some(), is_this_machine(&settings.host)).max(least_mode);
        settings.startup.extend([("user", settings.user.clone()), ("application_name", application)]);
        settings.startup.extend((!database.is_empty()).then_some(("database", database)));
        let formats = [("client_encoding", "UTF8"), ("DateStyle", "ISO"), ("TimeZone", "UTC")];
        settings.startup.extend(formats.map(|(name, value)| (name, value.to_owned())));
        Ok(settings)
    }
}

fn mode(text: &str) -> Result<Mode, Error> {
    Ok(match text.to_ascii_lowercase().as_str() {
        "disable" => Mode::Disable,
        "allow" | "prefer" => Mode::Prefer,
        "require" => Mode::Require,
        "verify-ca" => Mode::VerifyCa,
        "verify-full" => Mode::VerifyFull,
        _ => {
            return Err(Error::refused("the URL's sslmode must be disable, prefer, require, verify-ca or verify-full"));
        }
    })
}
