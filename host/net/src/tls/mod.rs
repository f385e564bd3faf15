//! Whom to trust, and what a handshake offers.

mod authorities;
mod options;
mod trust;
mod verifier;

use rustls::{CertificateError, Error};

pub use authorities::Authorities;
pub use options::{Client, Options};
pub use trust::Trust;
pub use verifier::{Verifier, Verify};

use crate::{Failure, Host};

pub fn server_name(host: &Host) -> Result<rustls::pki_types::ServerName<'static>, String> {
    match host {
        Host::Name(name) => name.clone().try_into().map_err(|_| format!("{name} cannot name a server in TLS")),
        Host::Address(address) => Ok((*address).into()),
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        use CertificateError::*;
        let kind = match &error {
            Error::InvalidCertificate(UnknownIssuer) => {
                let fix = "give the host that authority's with --ca-file";
                let message = format!("the server's certificate is from an unknown authority; {fix}");
                return Failure { kind: "unknown-authority", message };
            }
            Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => "wrong-name",
            Error::InvalidCertificate(Expired | ExpiredContext { .. }) => "expired",
            Error::InvalidCertificate(NotValidYet | NotValidYetContext { .. }) => "not-yet-valid",
            Error::InvalidCertificate(_) => "certificate",
            _ => "protocol",
        };
        Failure { kind, message: error.to_string() }
    }
}
