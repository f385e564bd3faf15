//! How far a server is verified before it gets a password, and against which authorities.

use std::fmt::Display;
use std::net::IpAddr;

use wasmcron_net::tls::Authorities;

/// The advice for a failure of TLS, in the words of one kind of URL.
pub struct Advice {
    usual: &'static str,
    /// How to go on without a check of the name, and without TLS.
    any_name: &'static str,
    plain: &'static str,
}

pub const POSTGRES: Advice = Advice {
    usual: "check that sslrootcert names the server's CA and that its certificate names this host, or choose an \
            sslmode: verify-full (the default for another machine), verify-ca, or without any check require, prefer \
            or disable",
    any_name: "sslmode=verify-ca&sslrootcert=FILE",
    plain: "sslmode=disable",
};

pub const MYSQL: Advice = Advice {
    usual: "check that ssl-ca names the server's CA and that its certificate names this host, or choose an ssl-mode: \
            verify_identity (the default for another machine), verify_ca, or without any check required, preferred \
            or disabled",
    any_name: "ssl-mode=verify_ca&ssl-ca=FILE",
    plain: "ssl-mode=disabled",
};

impl Advice {
    pub const fn usual(&self) -> &'static str {
        self.usual
    }

    /// One line with the cause and the fix.
    pub fn explain(&self, cause: impl Display) -> String {
        let cause = cause.to_string();
        let fix = match unusable_certificate(&cause) {
            Some(fix) if cause.contains(VERSION_1) => {
                format!("{fix}; no mode of TLS takes this one, so until then only {} connects, unencrypted", self.plain)
            }
            Some(fix) if cause.contains(NO_NAMES) => format!("{fix}; or check only its CA, with {}", self.any_name),
            Some(fix) => fix,
            None => self.usual.to_owned(),
        };
        format!("TLS failed: {cause}; {fix}")
    }
}

// The clients hand on the errors of rustls as text.
const VERSION_1: &str = "UnsupportedCertVersion";
const NO_NAMES: &str = "not valid for any names";
const AUTHORITY: &str = "CaUsedAsEndEntity";

/// The fix for a server's certificate that OpenSSL would take, and rustls does not.
pub fn unusable_certificate(cause: &str) -> Option<String> {
    let flaws = [(VERSION_1, "is of X.509 version 1"), (NO_NAMES, "has only a CN"), (AUTHORITY, "is marked as a CA's")];
    let (_, flaw) = flaws.into_iter().find(|(sign, _)| cause.contains(sign))?;
    Some(format!(
        "the server's certificate {flaw}; issue a new one with subjectAltName=DNS:HOST and basicConstraints=CA:FALSE, \
         as docs/stores.md shows"
    ))
}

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

/// What a URL says about TLS.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub(crate) chosen: Option<Mode>,
    /// What an option other than the mode asks for.
    least: Option<Mode>,
    /// Whether it names any, if only as `system`.
    pub names_authorities: bool,
    /// The file of the only authorities to trust, in place of the system's.
    pub ca: Option<String>,
    /// The files of the client's own certificate and key.
    pub certificate: Option<String>,
    pub key: Option<String>,
}

impl Settings {
    /// Whoever names a CA wants it checked.
    pub fn mode(&self, is_this_machine: bool) -> Mode {
        let mode = match self.chosen {
            None | Some(Mode::Prefer) if self.ca.is_some() => Mode::VerifyFull,
            Some(Mode::Require) if self.ca.is_some() => Mode::VerifyCa,
            Some(mode) => mode,
            None if is_this_machine => Mode::Prefer,
            None => Mode::VerifyFull,
        };
        self.least.map_or(mode, |least| mode.max(least))
    }

    pub(crate) fn demand(&mut self, mode: Mode) {
        self.least = self.least.max(Some(mode));
    }

    /// `ca` is a file, or `system`. Anyone can get a certificate from one of the system's, so the name must be checked.
    pub(crate) fn trust(&mut self, ca: &str) {
        self.names_authorities = true;
        self.ca = (ca != "system").then(|| ca.to_owned());
        if self.ca.is_none() {
            self.demand(Mode::VerifyFull);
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
