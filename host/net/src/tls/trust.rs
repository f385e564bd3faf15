//! The authorities that a host trusts.

use std::io;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::UTF_8;
use tokio::sync::OnceCell;

use super::authorities::Authorities;
use crate::descriptor_pause;

const MAX_CA_FILE_BYTES: u64 = 8 << 20;

/// The system's authorities, and any private ones.
#[derive(Default)]
pub struct Trust {
    private: Authorities,
    /// These are read for the first handshake, since reading the system's certificates would slow every start.
    all: OnceCell<Arc<Authorities>>,
}

impl Trust {
    pub fn with_ca_file(path: &Path) -> Result<Trust, String> {
        let pem = read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let mut trust = Trust::default();
        trust.private.add_pem(&UTF_8.decode(&pem).0).map_err(|why| format!("{} {why}", path.display()))?;
        Ok(trust)
    }

    pub(super) async fn authorities(&self) -> &Arc<Authorities> {
        let load = async || loop {
            match tokio::task::spawn_blocking(Authorities::system).await {
                Ok(Some(system)) => return Arc::new(self.with(&system)),
                Ok(None) => descriptor_pause().await,
                Err(_) => return Arc::new(self.private.clone()),
            }
        };
        self.all.get_or_init(load).await
    }

    fn with(&self, system: &Authorities) -> Authorities {
        let all = Authorities::usable(self.private.certificates.iter().chain(&system.certificates).cloned());
        if all.roots.is_empty() {
            tracing::warn!(
                "this system trusts no authority; install ca-certificates, set SSL_CERT_FILE or pass --ca-file"
            );
        }
        all
    }

    /// Every authority's certificate.
    pub async fn pem(&self) -> String {
        self.authorities().await.to_pem()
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
