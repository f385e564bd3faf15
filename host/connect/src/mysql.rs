//! What a MySQL URL says.

use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};

use crate::parts::Parts;
use crate::tls::{self, Mode};

const OPTIONS: &str = "ssl-mode, ssl-ca, ssl-cert, ssl-key, socket, collation";
/// Consoles print these to tune other clients. A host has its own timeouts and pools, and always speaks utf8mb4.
const IGNORED: &str = "charset connect_timeout connection_limit pool_timeout reconnect parseTime";

#[derive(Clone)]
pub struct Settings {
    login: MySqlConnectOptions,
    pub password: Option<String>,
    pub collation: Option<String>,
    pub tls: tls::Settings,
}

impl Settings {
    pub fn parse(text: &str) -> Result<Settings, String> {
        let parts = Parts::parse(text)?;
        let (mut login, mut collation, mut tls) = (login(&parts)?, None, tls::Settings::default());
        for (name, value) in &parts.options {
            match (name.as_str(), value.as_str()) {
                ("socket" | "unix_socket", _) => login = login.socket(value),
                ("collation", _) => collation = Some(value.clone()),
                ("ssl-mode" | "sslmode", _) => tls.chosen = Some(mode(value)?),
                ("ssl-ca" | "sslca", _) => tls.trust(value),
                ("ssl-cert" | "sslcert", _) => tls.certificate = Some(value.clone()),
                ("ssl-key" | "sslkey", _) => tls.key = Some(value.clone()),
                // These are the words of Prisma, and of the usual drivers for Go and Node.
                ("sslaccept", "strict") | ("tls", "true") | ("ssl", "true" | r#"{"rejectUnauthorized":true}"#) => {
                    tls.demand(Mode::VerifyFull);
                }
                _ if IGNORED.split(' ').any(|ignored| ignored == name) => {}
                _ => return Err(parts.unknown(name, OPTIONS)),
            }
        }
        Ok(Settings { login, password: parts.password, collation, tls })
    }

    /// All but the collation, which the store has no use for.
    pub fn sqlx_options(&self) -> MySqlConnectOptions {
        let mode = self.tls.mode(self.login.get_socket().is_some() || tls::is_this_machine(self.login.get_host()));
        let mut options = self.login.clone().ssl_mode(match mode {
            Mode::Disable => MySqlSslMode::Disabled,
            Mode::Prefer => MySqlSslMode::Preferred,
            Mode::Require => MySqlSslMode::Required,
            Mode::VerifyCa => MySqlSslMode::VerifyCa,
            Mode::VerifyFull => MySqlSslMode::VerifyIdentity,
        });
        if let Some(certificate) = &self.tls.certificate {
            options = options.ssl_client_cert(certificate);
        }
        if let Some(key) = &self.tls.key {
            options = options.ssl_client_key(key);
        }
        match &self.tls.ca {
            Some(ca) => options.ssl_ca(ca),
            None if mode >= Mode::VerifyCa => options.ssl_ca_from_pem(tls::system_authorities()),
            None => options,
        }
    }
}

fn login(Parts { user, password, hosts, database, .. }: &Parts) -> Result<MySqlConnectOptions, String> {
    let [(host, port)] = &hosts[..] else { return Err("its URL names several hosts; name the primary".to_owned()) };
    let mut login = MySqlConnectOptions::new();
    if !host.is_empty() {
        login = login.host(host);
    }
    if let Some(port) = port {
        login = login.port(*port);
    }
    if !user.is_empty() {
        login = login.username(user);
    }
    if let Some(password) = password {
        login = login.password(password);
    }
    Ok(if database.is_empty() { login } else { login.database(database) })
}

fn mode(text: &str) -> Result<Mode, String> {
    let modes = "disabled, preferred, required, verify_ca or verify_identity";
    Ok(match text.parse().map_err(|_| format!("its URL has a bad value; ssl-mode takes {modes}"))? {
        MySqlSslMode::Disabled => Mode::Disable,
        MySqlSslMode::Preferred => Mode::Prefer,
        MySqlSslMode::Required => Mode::Require,
        MySqlSslMode::VerifyCa => Mode::VerifyCa,
        MySqlSslMode::VerifyIdentity => Mode::VerifyFull,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_read_as_consoles_print_them() {
        for (rest, mode) in [
            ("db.example:25060/d?ssl-mode=REQUIRED&charset=utf8&reconnect=true", "Required"),
            ("localhost/d?sslaccept=strict", "VerifyIdentity"),
            (r#"localhost/d?ssl={"rejectUnauthorized":true}"#, "VerifyIdentity"),
            ("/d?unix_socket=/cloudsql/shop:eu:main", "Preferred"),
        ] {
            let read = Settings::parse(&format!("mysql://ann:pw@{rest}")).expect(rest).sqlx_options();
            assert_eq!((read.get_username(), read.get_database(), read.get_charset()), ("ann", Some("d"), "utf8mb4"));
            assert_eq!(format!("{:?}", read.get_ssl_mode()), mode);
        }
    }
}
