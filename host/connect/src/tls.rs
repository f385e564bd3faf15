//! How far a server is verified before it gets a password, and against which authorities.

use std::net::IpAddr;

use wasmcron_net::tls::Authorities;

/// What to do when TLS with Postgres fails.
pub const POSTGRES_ADVICE: &str = "check that sslrootcert names the server's CA and that its certificate names this \
    host, or choose an sslmode: verify-full (the default for another machine), verify-ca, or without any check \
    require, prefer or disable";

/// What to do when TLS with MySQL fails.
pub const MYSQL_ADVICE: &str = "check that ssl-ca names the server's CA and that its certificate names this host, \
    or choose an ssl-mode: verify_identity (the default for another machine), verify_ca, or without any check \
    required, preferred or disabled";

/// How far a server is verified, in libpq's words, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    #[default]
    VerifyFull,
}

impl Mode {
    /// The mode for a URL that has `chosen` one or not. Whoever names a CA wants it checked.
    pub fn decide(chosen: Option<Mode>, names_ca: bool, is_this_machine: bool) -> Mode {
        match chosen {
            None | Some(Mode::Prefer) if names_ca => Mode::VerifyFull,
            Some(Mode::Require) if names_ca => Mode::VerifyCa,
            Some(mode) => mode,
            None if is_this_machine => Mode::Prefer,
            None => Mode::VerifyFull,
        }
    }
}

/// Whether a host is `localhost`, a loopback address or the path of a socket. No other name is looked up, since
/// whoever could pose as the server could also forge the answer.
pub fn is_this_machine(host: &str) -> bool {
    let is_loopback = |address: IpAddr| address.to_canonical().is_loopback();
    host.starts_with('/')
        || host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(is_loopback)
}

/// The system's authorities as PEM, which is how sqlx takes them.
pub fn system_authorities() -> Vec<u8> {
    Authorities::system().unwrap_or_default().to_pem().into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_cannot_lead_elsewhere_is_this_machine() {
        for host in ["localhost", "LocalHost", "127.0.0.1", "127.8.9.1", "[::1]", "::ffff:127.0.0.1", "/run/postgresql"]
        {
            assert!(is_this_machine(host), "{host}");
        }
        for host in ["db", "localhost.example.com", "db.localhost", "127.0.0.1.example.com", "10.0.0.1", "[::2]", ""] {
            assert!(!is_this_machine(host), "{host}");
        }
    }

    /// Cargo lets a patch stand beside the crate that it should replace, and sqlx would then trust that one's list.
    #[test]
    fn no_authority_is_built_in() {
        let copies = include_str!("../../../Cargo.lock").split("name = \"webpki-roots\"\nversion = \"1.").skip(1);
        assert_eq!(Vec::from_iter(copies.map(|rest| &rest[..3])), ["999"], "only no-roots/ may be webpki-roots 1");
    }
}
