//! TLS for sqlx's MySQL client.

use sqlx::ConnectOptions;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use url::Url;

use crate::tls::{self, Mode};

/// What the URL says, with the [mode](Mode::decide) and the authorities that follow from it.
pub fn options(url: &Url) -> sqlx::Result<MySqlConnectOptions> {
    let options = MySqlConnectOptions::from_url(url)?;
    let has = |spellings: [&str; 2]| url.query_pairs().any(|(name, _)| spellings.contains(&&*name));
    let chosen = has(["ssl-mode", "sslmode"]).then(|| match options.get_ssl_mode() {
        MySqlSslMode::Disabled => Mode::Disable,
        MySqlSslMode::Preferred => Mode::Prefer,
        MySqlSslMode::Required => Mode::Require,
        MySqlSslMode::VerifyCa => Mode::VerifyCa,
        MySqlSslMode::VerifyIdentity => Mode::VerifyFull,
    });
    let names_ca = has(["ssl-ca", "sslca"]);
    let is_this_machine = options.get_socket().is_some() || tls::is_this_machine(options.get_host());

    let mode = Mode::decide(chosen, names_ca, is_this_machine);
    let options = options.ssl_mode(match mode {
        Mode::Disable => MySqlSslMode::Disabled,
        Mode::Prefer => MySqlSslMode::Preferred,
        Mode::Require => MySqlSslMode::Required,
        Mode::VerifyCa => MySqlSslMode::VerifyCa,
        Mode::VerifyFull => MySqlSslMode::VerifyIdentity,
    });
    Ok(if mode >= Mode::VerifyCa && !names_ca { options.ssl_ca_from_pem(tls::system_authorities()) } else { options })
}
