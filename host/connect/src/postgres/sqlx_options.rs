//! The settings as sqlx takes them. For what the URL leaves out, libpq's variables and password file count.

use std::env;

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

use super::{Server, Settings, mode};
use crate::tls::{self, Mode};

impl Settings {
    pub fn sqlx_options(&self, server: &Server) -> sqlx::Result<PgConnectOptions> {
        let options = PgConnectOptions::from_url(&self.login_url(server)?)?;
        let mut tls = self.tls.clone();
        // sqlx takes a misspelt variable for `prefer`, which nobody chose.
        tls.chosen = tls.chosen.or_else(|| mode(&env::var("PGSSLMODE").ok()?));
        if let Some(ca) = env::var("PGSSLROOTCERT").ok().filter(|_| !tls.names_authorities) {
            tls.trust(&ca);
        }
        let address = server.address.or_else(|| env::var("PGHOSTADDR").ok()?.parse().ok());
        let host = options.get_socket().map_or_else(|| options.get_host().to_owned(), |it| it.display().to_string());

        let mode = tls.mode(Server { host, address, port: None }.is_this_machine());
        let options = options.ssl_mode(match mode {
            Mode::Disable => PgSslMode::Disable,
            Mode::Prefer => PgSslMode::Prefer,
            Mode::Require => PgSslMode::Require,
            Mode::VerifyCa => PgSslMode::VerifyCa,
            Mode::VerifyFull => PgSslMode::VerifyFull,
        });
        // A CA from the variable is in the options already.
        Ok(match &self.tls.ca {
            Some(ca) => options.ssl_root_cert(ca),
            None if mode >= Mode::VerifyCa && tls.ca.is_none() => {
                options.ssl_root_cert_from_pem(tls::system_authorities())
            }
            None => options,
        })
    }

    /// Only when it reads a URL does sqlx look into the password file for the right server.
    fn login_url(&self, server: &Server) -> sqlx::Result<Url> {
        let given = [
            ("host", Some(server.host.clone())),
            ("hostaddr", server.address.map(|address| address.to_string())),
            ("port", server.port.map(|port| port.to_string())),
            ("user", Some(self.user.clone())),
            ("password", self.password.clone()),
            ("dbname", Some(self.database.clone())),
            ("application_name", self.application.clone()),
            ("options", self.options.clone()),
            ("sslcert", self.tls.certificate.clone()),
            ("sslkey", self.tls.key.clone()),
        ];
        let given = given.into_iter().filter_map(|(name, value)| Some((name, value.filter(|it| !it.is_empty())?)));
        Url::parse_with_params("postgres://", given).map_err(|error| sqlx::Error::Configuration(error.into()))
    }
}
