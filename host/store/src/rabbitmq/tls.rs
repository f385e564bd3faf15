//! TLS. The client's own set-up would trust the system's authorities beside the one that the URL names.

use lapin::tcp::{RustlsConnector, RustlsConnectorConfig};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::replicated_log::address::{Pem, Tls};
use crate::{Result, StoreError};

pub fn connector(tls: &Tls) -> Result<RustlsConnector> {
    let config = match &tls.ca {
        Some(ca) => RustlsConnectorConfig::default().with_parsable_certificates(certificates(ca)?),
        None => RustlsConnectorConfig::new_with_native_certs().map_err(unusable)?,
    };
    match &tls.identity {
        Some((cert, key)) => {
            let key = PrivateKeyDer::from_pem_slice(key.text.as_bytes()).map_err(unusable)?;
            config.connector_with_single_cert(certificates(cert)?, key)
        }
        None => config.connector_with_no_client_auth(),
    }
    .map_err(unusable)
}

fn certificates(file: &Pem) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_slice_iter(file.text.as_bytes()).map(|certificate| certificate.map_err(unusable)).collect()
}

fn unusable(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Refused(format!(
        "cannot set TLS up ({cause}); check the files in the URL, SSL_CERT_FILE and SSL_CERT_DIR"
    ))
}
