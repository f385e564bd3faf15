//! A store server that each host reaches through a proxy of its own.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::{Backend, Cut, Proxy};

/// A server of one case's own, on a loopback port.
pub trait Server: 'static {
    /// See [`Backend::has_clock`].
    const HAS_CLOCK: bool = true;

    /// Returns once it answers.
    fn start(dir: &Path) -> Self;

    fn address(&self) -> SocketAddr;

    /// The store URL for a client that reaches the server at `address`.
    fn url(&self, address: SocketAddr) -> String;

    /// Returns once it answers again, on the same port and with its data.
    fn restart(&mut self);
}

pub struct Networked<S, const ROUND_TRIP_MS: u64 = 0> {
    server: S,
    proxies: BTreeMap<String, Proxy>,
}

/// As in another region.
pub type Distant<S> = Networked<S, 80>;

impl<S: Server, const ROUND_TRIP_MS: u64> Backend for Networked<S, ROUND_TRIP_MS> {
    fn start(dir: &Path) -> Self {
        Networked { server: S::start(dir), proxies: BTreeMap::new() }
    }

    fn url(&self) -> String {
        self.server.url(self.server.address())
    }

    fn connect(&mut self, host: &str, _: &mut Command) -> String {
        let (server, round_trip) = (self.server.address(), self.round_trip());
        let proxy = self.proxies.entry(host.to_owned()).or_insert_with(|| Proxy::with_delay(server, round_trip));
        self.server.url(proxy.address())
    }

    fn cut_off(&mut self, host: &str, how: Cut) {
        self.proxies[host].cut(how);
    }

    fn cut_off_all(&mut self, how: Cut) {
        self.proxies.values().for_each(|proxy| proxy.cut(how));
    }

    fn restore(&mut self) {
        self.proxies.values().for_each(Proxy::restore);
    }

    fn restart(&mut self) {
        self.server.restart();
    }

    fn round_trip(&self) -> Duration {
        Duration::from_millis(ROUND_TRIP_MS)
    }

    fn has_clock(&self) -> bool {
        S::HAS_CLOCK
    }
}
