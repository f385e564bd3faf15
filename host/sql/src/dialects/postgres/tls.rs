//! TLS, with as much checking as `sslmode` asks for.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use tokio_rustls::rustls::crypto::{self, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_rustls::{TlsConnector, rustls};
use wasmcron_connect::tls::{Mode, POSTGRES_ADVICE};

use super::settings::Settings;
use crate::Error;

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> =
    LazyLock::new(|| roots(rustls_native_certs::load_native_certs().certs));

pub async fn connect(stream: TcpStream, settings: &Settings) -> Result<TlsStream<TcpStream>, Error> {
    #[expect(deprecated, reason = "ring has no post-quantum algorithms, and is the one provider here")]
    let config = ClientConfig::builder();
    let verifier = Verifier {
        roots: match &settings.root {
            Some(path) => Some(roots(certificates(path, "sslrootcert")?)),
            None => (settings.mode >= Mode::VerifyCa).then(|| SYSTEM_ROOTS.clone()),
        },
        checks_name: settings.mode == Mode::VerifyFull,
        algorithms: config.crypto_provider().signature_verification_algorithms,
    };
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
    Error::refused(format_args!("TLS failed: {cause}; {POSTGRES_ADVICE}"))
}

fn certificates(path: &Path, key: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(|error| Error::refused(error).after(key))
}

fn roots(certificates: Vec<CertificateDer>) -> Arc<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    Arc::new(roots)
}

#[derive(Debug)]
struct Verifier {
    roots: Option<Arc<RootCertStore>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let certificate = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&certificate, roots, chain, now, self.algorithms.all)?;
            if self.checks_name {
                verify_server_name(&certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
