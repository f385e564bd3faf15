//! `wasmcron:handler/tls`.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use wasmcron_net::tls::Options;
use wasmcron_net::{Connection, Failure};

use crate::interfaces::{Guest, wit};

impl Guest {
    fn connection_at(&self, port: u16) -> Result<Arc<Connection>, Failure> {
        let connection = self.sockets.connections.get(&port).and_then(Weak::upgrade);
        connection.ok_or_else(|| io::Error::other(format!("no connected socket has the local port {port}")).into())
    }
}

impl wit::tls::Host for Guest {
    async fn start(&mut self, port: u16, server_name: String, options: Vec<(String, String)>) -> Result<(), String> {
        let connection = self.connection_at(port).map_err(|failure| failure.message)?;
        connection.secure(Options::parse(&options)?.client(self.sockets.client.trust(), &server_name).await?)
    }

    async fn wait(&mut self, port: u16, milliseconds: u32) {
        if let Ok(connection) = self.connection_at(port) {
            let _ = tokio::time::timeout(Duration::from_millis(milliseconds.into()), connection.flushed()).await;
        }
    }

    async fn finish(&mut self, port: u16) -> Result<bool, (String, String)> {
        let is_secure = self.connection_at(port).and_then(|connection| connection.is_secure());
        is_secure.map_err(|Failure { kind, message }| (kind.to_owned(), message))
    }

    async fn agreed(&mut self, port: u16, what: String) -> Option<String> {
        self.connection_at(port).ok()?.agreed(&what)
    }

    async fn peer_certificates(&mut self, port: u16) -> Vec<Vec<u8>> {
        self.connection_at(port).map(|connection| connection.peer_certificates()).unwrap_or_default()
    }

    async fn authorities(&mut self) -> String {
        self.sockets.client.trust().pem().await
    }
}
