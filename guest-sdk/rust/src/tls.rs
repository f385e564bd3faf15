//! TLS for a [`TcpStream`], done by the host.
//!
//! The stream is secured in place, so it goes on to carry the plain text:
//!
//! ```no_run
//! # use std::io::Write;
//! # fn main() -> std::io::Result<()> {
//! let mut stream = std::net::TcpStream::connect("cache.example.com:6380")?;
//! wasmcron_sdk::tls::Tls::new().secure(&stream, "cache.example.com")?;
//! stream.write_all(b"PING\r\n")?;
//! # Ok(()) }
//! ```

use std::io::{Error, ErrorKind, Result};
use std::net::TcpStream;
use std::time::Duration;

use crate::__bindings::wasmcron::handler::tls as host;

/// What a handshake offers and accepts. By default it verifies the server against the host's authorities, and
/// a read fails if the connection ends without TLS's `close_notify`.
#[derive(Clone)]
pub struct Tls {
    options: Vec<(String, String)>,
    timeout: Duration,
}

/// What a handshake agreed on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Handshake {
    /// `TLSv1.2` or `TLSv1.3`.
    pub version: String,
    pub alpn: Option<String>,
    /// The server's, in DER, its own first.
    pub certificates: Vec<Vec<u8>>,
}

impl Default for Tls {
    fn default() -> Tls {
        Tls { options: Vec::new(), timeout: Duration::from_secs(30) }.option("close-notify", "required")
    }
}

impl Tls {
    pub fn new() -> Tls {
        Tls::default()
    }

    /// Trusts these authorities, in PEM, instead of the host's.
    pub fn authorities(self, pem: impl Into<String>) -> Tls {
        self.option("ca", pem)
    }

    /// The client's certificate chain and its private key, in PEM.
    pub fn identity(self, chain: impl Into<String>, key: impl Into<String>) -> Tls {
        self.option("cert", chain).option("key", key)
    }

    /// Any option of the interface `tls` in the WIT package, such as `alpn` or `min-version`.
    pub fn option(mut self, name: &str, value: impl Into<String>) -> Tls {
        self.options.push((name.to_owned(), value.into()));
        self
    }

    /// How long the handshake may take. The default is 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Tls {
        Tls { timeout, ..self }
    }

    /// Shakes hands with the server, whose name or address its certificate must have. The stream may have been used
    /// before, as for STARTTLS. After an error it is of no use.
    pub fn secure(&self, stream: &TcpStream, server: &str) -> Result<Handshake> {
        if cfg!(not(target_family = "wasm")) {
            return Err(Error::new(ErrorKind::Unsupported, "TLS is done by the host; use `wasmcron try`"));
        }
        let port = stream.local_addr()?.port();
        host::start(port, server, &self.options).map_err(|why| Error::new(ErrorKind::InvalidInput, why))?;
        host::wait(port, self.timeout.as_millis().try_into().unwrap_or(u32::MAX));
        if !host::finish(port).map_err(|(_, message)| Error::new(ErrorKind::InvalidData, message))? {
            return Err(Error::new(ErrorKind::TimedOut, "the TLS handshake timed out"));
        }
        let version = host::agreed(port, "version").unwrap_or_default();
        Ok(Handshake { version, alpn: host::agreed(port, "alpn"), certificates: host::peer_certificates(port) })
    }
}
