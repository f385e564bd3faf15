//! What a handshake offers and accepts. The interface `tls` in the WIT package lists the options.

use std::sync::Arc;

use encoding_rs::UTF_8;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, ClientConnection, SupportedProtocolVersion};

use super::authorities::Authorities;
use super::verifier::{Verifier, Verify};
use super::{Trust, server_name};
use crate::Host;

/// A connection keeps what it was given, and that is not charged to the handler. All public authorities take 300 KiB.
const MAX_OPTIONS_BYTES: usize = 1 << 20;
const VERSIONS: [(&str, &SupportedProtocolVersion); 2] = [("1.2", &TLS12), ("1.3", &TLS13)];

/// The client's side of a handshake that has not begun.
#[derive(Debug)]
pub struct Client {
    pub(crate) connection: ClientConnection,
    pub(crate) requires_close_notify: bool,
}

/// The default verifies the server fully, against the host's authorities.
#[derive(Default)]
pub struct Options {
    verify: Verify,
    authorities: Authorities,
    distrusts_host: bool,
    requires_close_notify: bool,
    chain: Vec<CertificateDer<'static>>,
    key: Option<PrivateKeyDer<'static>>,
    protocols: Vec<Vec<u8>>,
    /// Indexes into [`VERSIONS`].
    min_version: Option<usize>,
    max_version: Option<usize>,
}

impl Options {
    /// No error quotes a value, which may be a key.
    pub fn parse(pairs: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<Options, String> {
        let pairs = pairs.iter().map(|(name, value)| (name.as_ref(), value.as_ref()));
        if pairs.clone().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_OPTIONS_BYTES {
            return Err(format!("the TLS options are larger than {} MiB", MAX_OPTIONS_BYTES >> 20));
        }
        let mut options = Options::default();
        for (name, value) in pairs {
            options.set(name, value).map_err(|why| format!("the TLS option {name:.64} {why}"))?;
        }
        Ok(options)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let version = || VERSIONS.iter().position(|(name, _)| *name == value).ok_or("must be 1.2 or 1.3");
        match (name, value) {
            ("verify", "full") => self.verify = Verify::Full,
            ("verify", "chain") => self.verify = Verify::Chain,
            ("verify", "none") => self.verify = Verify::None,
            ("verify", _) => return Err("must be full, chain or none".to_owned()),
            ("ca" | "extra-ca", pem) => {
                self.authorities.add_pem(&UTF_8.decode(pem.as_bytes()).0)?;
                self.distrusts_host |= name == "ca";
            }
            ("cert", pem) => {
                let chain = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>();
                self.chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or("must be certificates in PEM")?;
            }
            ("key", pem) => {
                let key = PrivateKeyDer::from_pem_slice(pem.as_bytes());
                self.key = Some(key.map_err(|_| "must be a private key in PEM, and not encrypted")?);
            }
            ("alpn", protocol) if (1..=255).contains(&protocol.len()) && self.protocols.len() < 16 => {
                self.protocols.push(protocol.into());
            }
            ("alpn", _) => return Err("takes up to 16 protocols, each of 1 to 255 bytes".to_owned()),
            ("close-notify", "required" | "optional") => self.requires_close_notify = value == "required",
            ("close-notify", _) => return Err("must be required or optional".to_owned()),
            ("min-version", _) => self.min_version = Some(version()?),
            ("max-version", _) => self.max_version = Some(version()?),
            _ => return Err("does not exist".to_owned()),
        }
        Ok(())
    }

    pub async fn config(self, trust: &Trust) -> Result<ClientConfig, String> {
        let Options { verify, authorities: mut own, chain, key, protocols, min_version, max_version, .. } = self;
        let authorities = if self.distrusts_host || verify == Verify::None {
            Arc::new(own)
        } else if own.roots.is_empty() {
            trust.authorities().await.clone()
        } else {
            own.roots.roots.extend_from_slice(&trust.authorities().await.roots.roots);
            Arc::new(own)
        };
        let versions = VERSIONS.iter().take(max_version.map_or(usize::MAX, |max| max + 1));
        let versions = Vec::from_iter(versions.skip(min_version.unwrap_or(0)).map(|(_, version)| *version));

        #[expect(deprecated, reason = "ring has no post-quantum algorithms, and is the one provider here")]
        let provider = rustls::crypto::ring::default_provider();
        let verifier = Verifier { verify, authorities, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(Arc::new(provider)).with_protocol_versions(&versions);
        let builder = builder.map_err(|_| "the TLS option min-version is above max-version")?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match key {
            None if chain.is_empty() => builder.with_no_client_auth(),
            Some(key) if !chain.is_empty() => (builder.with_client_auth_cert(chain, key))
                .map_err(|error| format!("the client's certificate and key cannot be used: {error}"))?,
            _ => return Err("the TLS options cert and key go together".to_owned()),
        };
        config.alpn_protocols = protocols;
        Ok(config)
    }

    /// The client's side of a handshake with `server`, which has sent nothing yet.
    pub async fn client(self, trust: &Trust, server: &str) -> Result<Client, String> {
        let host = match server {
            // No name is sent for an address.
            "" if self.verify != Verify::Full => Host::Address([0; 4].into()),
            server => server.parse().map_err(|_| "the server's name must be a name or an IP address")?,
        };
        let (name, requires_close_notify) = (server_name(&host)?, self.requires_close_notify);
        let connection = ClientConnection::new(Arc::new(self.config(trust).await?), name);
        Ok(Client { connection: connection.map_err(|error| error.to_string())?, requires_close_notify })
    }
}

#[cfg(test)]
mod tests {
    use wasmcron_test_kit::limit;

    use super::*;

    #[tokio::test]
    async fn an_option_that_cannot_be_followed_is_refused() {
        let large = "x".repeat(limit("a socket's TLS options"));
        for (pairs, why) in [
            (&[("ciphers", "ALL")][..], "ciphers does not exist"),
            (&[("verify", "no")], "full, chain or none"),
            (&[("close-notify", "no")], "required or optional"),
            (&[("ca", "/etc/ca.pem")], "ca has no certificate"),
            (&[("key", "hunter2")], "a private key in PEM"),
            (&[("alpn", "")], "1 to 255 bytes"),
            (&[("min-version", "1.0")], "1.2 or 1.3"),
            (&[("verify", "none"), ("min-version", "1.3"), ("max-version", "1.2")], "above max-version"),
            (
                &[("verify", "none"), ("cert", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----")],
                "go together",
            ),
            (&[("ca", &large)], "larger than 1 MiB"),
            (&[], "the server's name"),
        ] {
            let error = async { Options::parse(pairs)?.client(&Trust::default(), "").await }.await.unwrap_err();
            assert!(error.contains(why) && !error.contains("hunter2"), "{error}");
        }
    }
}
