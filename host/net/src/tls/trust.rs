//! The authorities that a host trusts.

use std::io;
use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls_native_certs::ErrorKind;
use tokio::sync::OnceCell;

use crate::{descriptor_pause, lacks_descriptors};

const MAX_CA_FILE_BYTES: u64 = 8 << 20;

/// The system's authorities, and any private ones.
#[derive(Default)]
pub struct Trust {
    private: Authorities,
    /// Read for the first handshake: reading the system's certificates would slow every start.
    all: OnceCell<Arc<Authorities>>,
}

#[derive(Clone, Debug)]
pub(super) struct Authorities {
    pub certificates: Vec<CertificateDer<'static>>,
    pub roots: RootCertStore,
}

impl Trust {
    pub fn with_ca_file(path: &Path) -> Result<Trust, String> {
        let pem = read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let mut trust = Trust::default();
        trust.private.add_pem(&pem).map_err(|why| format!("{} {why}", path.display()))?;
        Ok(trust)
    }

    pub(super) async fn authorities(&self) -> &Arc<Authorities> {
        let load = async || loop {
            let private = self.private.clone();
            match tokio::task::spawn_blocking(|| private.with_system()).await {
                Ok(Some(all)) => return Arc::new(all),
                Ok(None) => descriptor_pause().await,
                Err(_) => return Arc::new(self.private.clone()),
            }
        };
        self.all.get_or_init(load).await
    }

    /// Every authority's certificate.
    pub async fn pem(&self) -> String {
        let mut pem = String::new();
        for certificate in &self.authorities().await.certificates {
            pem += "-----BEGIN CERTIFICATE-----\n";
            pem.extend(certificate.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n"));
            pem += "-----END CERTIFICATE-----\n";
        }
        pem
    }
}

impl Default for Authorities {
    fn default() -> Authorities {
        Authorities { certificates: Vec::new(), roots: RootCertStore::empty() }
    }
}

impl Authorities {
    /// The error goes after the name of what held the text.
    pub fn add_pem(&mut self, pem: &[u8]) -> Result<(), String> {
        let before = self.certificates.len();
        let damaged = |error: &dyn std::error::Error| format!("has a damaged certificate: {error}");
        for certificate in CertificateDer::pem_slice_iter(pem.strip_prefix(b"\xef\xbb\xbf").unwrap_or(pem)) {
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

    /// `None` if there were no descriptors to read them with.
    fn with_system(mut self) -> Option<Authorities> {
        let system = rustls_native_certs::load_native_certs();
        let mut causes = system.errors.iter().map(|error| &error.kind);
        if causes.any(|cause| matches!(cause, ErrorKind::Io { inner, .. } if lacks_descriptors(inner))) {
            return None;
        }
        if let Some(error) = system.errors.first() {
            tracing::warn!("cannot read all of the system's certificates: {error}");
        }
        for certificate in system.certs {
            // Systems keep a few certificates that are too old to parse.
            let _ = self.add(certificate);
        }
        if self.roots.is_empty() {
            tracing::warn!(
                "this system trusts no authority; install ca-certificates, set SSL_CERT_FILE or pass --ca-file"
            );
        }
        Some(self)
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::Read::read_to_end(&mut io::Read::take(std::fs::File::open(path)?, MAX_CA_FILE_BYTES + 1), &mut bytes)?;
    if bytes.len() as u64 > MAX_CA_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_CA_FILE_BYTES >> 20)));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unusable_ca_file_is_refused_with_the_cause() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("ca.pem");
        let error = || Trust::with_ca_file(&path).err().unwrap();
        assert!(error().starts_with("cannot read"));
        std::fs::write(&path, b"\x30\x82\x01\x0a").unwrap();
        assert!(error().contains("it must be PEM"));
        std::fs::write(&path, "\u{feff}-----BEGIN CERTIFICATE-----\r\nAAAA\r\n-----END CERTIFICATE-----\r\n").unwrap();
        assert!(error().contains("a damaged certificate"));
    }
}
