//! TLS, with as much checking as `sslmode` asks for.

use std::path::Path;
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::ClientConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use wasmcron_connect::tls::{Mode, POSTGRES};
use wasmcron_net::tls::{Authorities, Verifier, Verify};

use super::settings::Settings;
use crate::Error;

pub async fn connect(stream: TcpStream, settings: &Settings) -> Result<TlsStream<TcpStream>, Error> {
    #[expect(deprecated, reason = "ring has no post-quantum algorithms, and is the one provider here")]
    let config = ClientConfig::builder();
    let verify = match settings.mode {
        Mode::VerifyFull => Verify::Full,
        mode if mode == Mode::VerifyCa || settings.root.is_some() => Verify::Chain,
        _ => Verify::None,
    };
    let authorities = match &settings.root {
        Some(path) => Arc::new(Authorities::usable(certificates(path, "sslrootcert")?)),
        None if verify == Verify::None => Arc::default(),
        None => Authorities::system().unwrap_or_default(),
    };
    let verifier =
        Verifier { verify, authorities, algorithms: config.crypto_provider().signature_verification_algorithms };
    let config = config.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let config = match (&settings.certificate, &settings.key) {
        (None, None) => config.with_no_client_auth(),
        (Some(certificate), Some(key)) => {
            let key = PrivateKeyDer::from_pem_file(key).map_err(|error| Error::refused(error).after("sslkey"))?;
            config.with_client_auth_cert(certificates(certificate, "sslcert")?, key).map_err(Error::refused)?
        }
        _ => return Err(Error::refused("the URL needs both sslcert and sslkey, or neither")),
    };
    let name = ServerName::try_from(settings.host.clone()).map_err(Error::refused)?;
    TlsConnector::from(Arc::new(config)).connect(name, stream).await.map_err(failed)
}

pub fn failed(cause: impl std::fmt::Display) -> Error {
    Error::refused(POSTGRES.explain(cause))
}

fn certificates(path: &Path, key: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(|error| Error::refused(error).after(key))
}
