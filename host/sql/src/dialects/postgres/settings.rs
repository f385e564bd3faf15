//! How to reach one of a URL's servers, and log in to it.

use std::net::IpAddr;
use std::path::PathBuf;

use wasmcron_connect::postgres::{self, Role, Server};
use wasmcron_connect::tls::Mode;

use crate::Error;

pub struct Settings {
    /// A name, an address, or the directory of a socket.
    pub host: String,
    /// What is dialled in place of the host.
    pub address: Option<IpAddr>,
    pub port: u16,
    pub role: Role,
    pub password: String,
    /// The parameters of the first message to the server.
    pub startup: Vec<(&'static str, String)>,
    pub user: String,
    pub mode: Mode,
    pub root: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl Settings {
    /// Unlike the store's, a handler's URL takes nothing from the host's environment.
    pub fn new(url: &postgres::Settings, server: &Server) -> Result<Settings, Error> {
        if server.host.is_empty() || url.user.is_empty() {
            return Err(Error::refused(
                "the URL needs a user and a host, as in postgres://USER:PASSWORD@HOST/DATABASE",
            ));
        }
        let startup = [
            ("options", url.options.as_deref()),
            ("user", Some(url.user.as_str())),
            ("application_name", Some(url.application.as_deref().unwrap_or("wasmcron"))),
            ("database", Some(url.database.as_str()).filter(|database| !database.is_empty())),
            ("search_path", url.schema.as_deref()),
            ("client_encoding", Some("UTF8")),
            ("DateStyle", Some("ISO")),
            ("TimeZone", Some("UTC")),
        ];
        let [root, certificate, key] =
            [&url.tls.ca, &url.tls.certificate, &url.tls.key].map(|file| file.as_ref().map(PathBuf::from));
        Ok(Settings {
            host: server.host.clone(),
            address: server.address,
            port: server.port.unwrap_or(5432),
            role: url.role,
            password: url.password.clone().unwrap_or_default(),
            startup: startup.into_iter().filter_map(|(name, value)| Some((name, value?.to_owned()))).collect(),
            user: url.user.clone(),
            mode: url.tls.mode(server.is_this_machine()),
            root,
            certificate,
            key,
        })
    }
}
