//! TLS for sqlx's Postgres client.

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

use crate::tls::{self, Mode};

/// What the URL and libpq's variables say, with the [mode](Mode::decide) and the authorities that follow from them.
pub fn options(url: &Url) -> sqlx::Result<PgConnectOptions> {
    let options = PgConnectOptions::from_url(url)?;
    let setting = |option: &str, variable: &str| {
        let last = url.query_pairs().filter(|(name, _)| name == option).last();
        last.map(|(_, value)| value.into_owned()).or_else(|| std::env::var(variable).ok())
    };
    // sqlx takes a misspelt variable for `prefer`, which nobody chose.
    let chosen = setting("sslmode", "PGSSLMODE").and_then(|mode| mode.parse().ok()).map(|mode| match mode {
        PgSslMode::Disable => Mode::Disable,
        PgSslMode::Allow | PgSslMode::Prefer => Mode::Prefer,
        PgSslMode::Require => Mode::Require,
        PgSslMode::VerifyCa => Mode::VerifyCa,
        PgSslMode::VerifyFull => Mode::VerifyFull,
    });
    let names_ca = setting("sslrootcert", "PGSSLROOTCERT").is_some();
    let is_this_machine =
        match setting("hostaddr", "PGHOSTADDR").filter(|text| text.parse::<std::net::IpAddr>().is_ok()) {
            Some(address) => tls::is_this_machine(&address),
            None => options.get_socket().is_some() || tls::is_this_machine(options.get_host()),
        };

    let mode = Mode::decide(chosen, names_ca, is_this_machine);
    let options = options.ssl_mode(match mode {
        Mode::Disable => PgSslMode::Disable,
        Mode::Prefer => PgSslMode::Prefer,
        Mode::Require => PgSslMode::Require,
        Mode::VerifyCa => PgSslMode::VerifyCa,
        Mode::VerifyFull => PgSslMode::VerifyFull,
    });
    let uses_system = mode >= Mode::VerifyCa && !names_ca;
    Ok(if uses_system { options.ssl_root_cert_from_pem(tls::system_authorities()) } else { options })
}
