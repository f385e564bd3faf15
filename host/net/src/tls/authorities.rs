//! A set of certificate authorities, such as the system's.

use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls_native_certs::ErrorKind;

use crate::lacks_descriptors;

#[derive(Clone, Debug)]
pub struct Authorities {
    pub(super) certificates: Vec<CertificateDer<'static>>,
    pub(super) roots: RootCertStore,
}

impl Default for Authorities {
    fn default() -> Authorities {
        Authorities { certificates: Vec::new(), roots: RootCertStore::empty() }
    }
}

impl Authorities {
    /// The system's authorities. The first call blocks to read them. It returns `None` if the process has no
    /// descriptor for that, and the next call tries again.
    pub fn system() -> Option<Arc<Authorities>> {
        static SYSTEM: OnceLock<Arc<Authorities>> = OnceLock::new();
        if let Some(system) = SYSTEM.get() {
            return Some(system.clone());
        }
        let found = rustls_native_certs::load_native_certs();
        let mut causes = found.errors.iter().map(|error| &error.kind);
        if causes.any(|cause| matches!(cause, ErrorKind::Io { inner, .. } if lacks_descriptors(inner))) {
            return None;
        }
        if let Some(error) = found.errors.first() {
            tracing::warn!("cannot read all of the system's certificates: {error}");
        }
        Some(SYSTEM.get_or_init(|| Arc::new(Authorities::usable(found.certs))).clone())
    }

    /// Leaves out what rustls cannot parse, since bundles keep a few certificates that are too old for it.
    pub fn usable(certificates: impl IntoIterator<Item = CertificateDer<'static>>) -> Authorities {
        let mut usable = Authorities::default();
        certificates.into_iter().for_each(|certificate| drop(usable.add(certificate)));
        usable
    }

    pub fn to_pem(&self) -> String {
        let mut pem = String::new();
        for certificate in &self.certificates {
            pem += "-----BEGIN CERTIFICATE-----\n";
            pem.extend(certificate.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n"));
            pem += "-----END CERTIFICATE-----\n";
        }
        pem
    }

    /// The error goes after the name of what held the text.
    pub(super) fn add_pem(&mut self, pem: &str) -> Result<(), String> {
        let before = self.certificates.len();
        let damaged = |error: &dyn std::error::Error| format!("has a damaged certificate: {error}");
        for certificate in CertificateDer::pem_slice_iter(pem.as_bytes()) {
            self.add(certificate.map_err(|error| damaged(&error))?).map_err(|error| damaged(&error))?;
        }
        if self.certificates.len() == before {
            return Err("has no certificate; it must be PEM, with BEGIN CERTIFICATE lines".to_owned());
        }
        Ok(())
    }

    fn add(&mut self, certificate: CertificateDer<'static>) -> Result<(), rustls::Error> {
        self.roots.add(certificate.clone()).map(|()| self.certificates.push(certificate))
    }
}
