//! Whom to trust, and the handshake.

use std::io;
use std::path::Path;
use std::sync::Arc;

use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{self, CertificateError, ClientConfig, RootCertStore};

use crate::Error;
use crate::connect::Socket;
use crate::origin::Host;

const MAX_CA_FILE_BYTES: u64 = 8 << 20;

/// The system's authorities, and any private ones.
pub struct Trust {
    private: RootCertStore,
    /// Made for the first handshake: reading the system's certificates would slow every start.
    config: OnceCell<Arc<ClientConfig>>,
}

impl Default for Trust {
    fn default() -> Trust {
        Trust { private: RootCertStore::empty(), config: OnceCell::new() }
    }
}

impl Trust {
    pub fn with_ca_file(path: &Path) -> Result<Trust, String> {
        let pem = read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let mut trust = Trust::default();
        let damaged = |error: &dyn std::error::Error| format!("{} has a damaged certificate: {error}", path.display());
        for certificate in CertificateDer::pem_slice_iter(pem.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&pem)) {
            trust.private.add(certificate.map_err(|error| damaged(&error))?).map_err(|error| damaged(&error))?;
        }
        if trust.private.is_empty() {
            return Err(format!("{} has no certificate; it must be PEM, with BEGIN CERTIFICATE lines", path.display()));
        }
        Ok(trust)
    }

    pub async fn connector(&self) -> Result<TlsConnector, Error> {
        let load = || {
            let private = self.private.clone();
            tokio::task::spawn_blocking(|| config(private))
        };
        let config = self.config.get_or_try_init(load).await.map_err(|error| Error::Tls(error.into()))?;
        Ok(config.clone().into())
    }
}

pub async fn handshake(connector: TlsConnector, host: &Host, socket: Socket) -> Result<TlsStream<Socket>, Error> {
    let name = match host {
        Host::Name(name) => ServerName::try_from(name.clone()).map_err(|error| Error::Tls(io::Error::other(error)))?,
        Host::Address(address) => ServerName::from(*address),
    };
    connector.connect(name, socket).await.map_err(|error| match error.get_ref().and_then(|e| e.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => Error::UnknownAuthority,
        Some(rustls::Error::InvalidCertificate(_)) => Error::Certificate(error),
        _ => Error::Tls(error),
    })
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::Read::read_to_end(&mut io::Read::take(std::fs::File::open(path)?, MAX_CA_FILE_BYTES + 1), &mut bytes)?;
    if bytes.len() as u64 > MAX_CA_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_CA_FILE_BYTES >> 20)));
    }
    Ok(bytes)
}

fn config(mut roots: RootCertStore) -> Arc<ClientConfig> {
    let system = rustls_native_certs::load_native_certs();
    if let Some(error) = system.errors.first() {
        tracing::warn!("cannot read all of the system's certificates: {error}");
    }
    roots.add_parsable_certificates(system.certs);
    if roots.is_empty() {
        tracing::warn!("this system trusts no authority; install ca-certificates, set SSL_CERT_FILE or pass --ca-file");
    }
    #[expect(deprecated, reason = "ring has no post-quantum algorithms, and is the one provider here")]
    let mut config = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Arc::new(config)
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
