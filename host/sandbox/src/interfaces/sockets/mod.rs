//! `wasi:sockets`: name lookups and outgoing TCP, where `allow.tcp` lets them go, and TLS on those sockets.
//!
//! wasmtime's own sockets can neither turn to TLS in place, nor ask about the lease before a write in the background.
//! So these take their place in the linker. UDP stays wasmtime's, which refuses it.

mod lookup;
mod streams;
mod tcp;
mod tls;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::future::poll_fn;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::sync::Semaphore;
use wasmcron_attempt::{Deadlines, Grants, Level, Log};
use wasmcron_http::Client;
use wasmcron_net::{Connection, Destination, Endpoint, Host, Quota, descriptor_pause, lacks_descriptors};
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::p2::SocketError;
use wasmtime_wasi::p2::bindings::sockets::network::{self, ErrorCode};
use wasmtime_wasi::p2::bindings::sockets::{self as wasi};
use wasmtime_wasi::runtime::{AbortOnDropJoinHandle, spawn};
use wasmtime_wasi::sockets::WasiSocketsView;

use super::Guest;
use crate::bounds::{FOUND_ADDRESSES, OPEN_SOCKETS};

/// How long the last writes of a handler that has ended may wait for a server to take them.
const LINGER: Duration = Duration::from_secs(5);

/// One attempt's sockets. Once it is aborted or dropped, none of them sends another byte.
pub struct Sockets {
    /// The client knows whom the host trusts.
    client: Client,
    grants: Arc<Grants>,
    log: Log,
    deadlines: Deadlines,
    permits: Arc<Semaphore>,
    quota: Quota,
    found: BTreeMap<IpAddr, Found>,
    /// The key is the local port that the handler sees.
    connections: BTreeMap<u16, Weak<Connection>>,
}

/// What lookups have said of an address.
struct Found {
    /// The latest name that led to it.
    name: Host,
    ports: BTreeSet<u16>,
}

impl Sockets {
    pub fn new(client: &Client, grants: &Arc<Grants>, log: &Log, deadlines: Deadlines, quota: Quota) -> Sockets {
        let (client, grants, log) = (client.clone(), grants.clone(), log.clone());
        let (permits, found, connections) = (Arc::new(Semaphore::new(OPEN_SOCKETS)), BTreeMap::new(), BTreeMap::new());
        Sockets { client, grants, log, deadlines, permits, quota, found, connections }
    }

    /// Closes what the handler left open, as the end of a process would.
    pub async fn close(&self) {
        let open = Vec::from_iter(self.connections.values().filter_map(Weak::upgrade));
        if open.is_empty() {
            return;
        }
        open.iter().for_each(Connection::close);
        let flush = async {
            for connection in &open {
                connection.flushed().await;
            }
        };
        if tokio::time::timeout(LINGER, flush).await.is_err() {
            self.log.message(Level::Warn, "a connection was reset, as its server did not take the last bytes written");
        }
    }

    pub fn abort(&self) {
        self.connections.values().filter_map(Weak::upgrade).for_each(|connection| connection.abort());
    }

    /// Lets the handler connect to an address of a granted name, at that name's ports.
    fn note(&mut self, name: &Host, address: IpAddr) -> Result<(), ErrorCode> {
        if self.found.len() >= FOUND_ADDRESSES && !self.found.contains_key(&address) {
            return Err(ErrorCode::OutOfMemory);
        }
        let found = self.found.entry(address).or_insert(Found { name: name.clone(), ports: BTreeSet::new() });
        found.name = name.clone();
        found.ports.extend(self.grants.tcp.at(name).iter().map(|endpoint| endpoint.port));
        Ok(())
    }

    fn check(&self, address: SocketAddr) -> Result<(), ErrorCode> {
        let (allowed, direct) = (&self.grants.tcp, Endpoint::from(address));
        let Some(found) = self.found.get(&address.ip().to_canonical()).filter(|_| !allowed.allows(&direct)) else {
            return if allowed.allows(&direct) {
                Ok(())
            } else {
                Err(self.deny(&direct, "it is not allowed", &direct))
            };
        };
        let named = direct.with_host(found.name.clone());
        if !found.ports.contains(&direct.port) {
            return Err(self.deny(&named, "it is not allowed", &named));
        }
        allowed.screen(&named, vec![address.ip()]).map(drop).map_err(|needed| {
            self.deny(&named, "the name leads to a link-local or reserved address that is not allowed", needed)
        })
    }

    /// An error code has no room for the fix, so that goes to the log.
    fn deny(&self, target: impl Display, why: &str, needed: impl Display) -> ErrorCode {
        let fix = format!("put this under [allow] in the job file: tcp = {}", self.grants.tcp.spelled_with(needed));
        self.log.message(Level::Warn, &format!("connecting to {target} failed: {why}; {fix}"));
        ErrorCode::AccessDenied
    }

    /// Returns the local port that names the connection. The kernel may give one port to connections with different
    /// servers, and then the handler is told another.
    fn register(&mut self, connection: &Arc<Connection>, mut port: u16) -> u16 {
        self.connections.retain(|_, connection| connection.strong_count() > 0);
        while self.connections.contains_key(&port) {
            port = port % u16::MAX + 1;
        }
        self.connections.insert(port, Arc::downgrade(connection));
        port
    }
}

impl Drop for Sockets {
    fn drop(&mut self) {
        self.abort();
    }
}

/// Takes the place of WASI's own, which must be in the linker by now.
pub fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    wasi::ip_name_lookup::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    wasi::tcp::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    wasi::tcp_create_socket::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    linker.allow_shadowing(false);
    Ok(())
}

impl network::Host for Guest {
    fn convert_error_code(&mut self, error: SocketError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn network_error_code(&mut self, error: Resource<wasmtime::Error>) -> wasmtime::Result<Option<ErrorCode>> {
        WasiSocketsView::sockets(self).network_error_code(error)
    }
}

impl network::HostNetwork for Guest {
    fn drop(&mut self, network: Resource<network::Network>) -> wasmtime::Result<()> {
        network::HostNetwork::drop(&mut WasiSocketsView::sockets(self), network)
    }
}

/// A lookup or a connect, which goes on while the handler does other things.
enum Pending<T> {
    Running(AbortOnDropJoinHandle<io::Result<T>>),
    Done(Option<io::Result<T>>),
}

impl<T: Send + 'static> Pending<T> {
    /// The operation is begun again for as long as it finds no free descriptor.
    fn start<F: Future<Output = io::Result<T>> + Send>(operation: impl Fn() -> F + Send + 'static) -> Pending<T> {
        Pending::Running(spawn(async move {
            loop {
                match operation().await {
                    Err(error) if lacks_descriptors(&error) => descriptor_pause().await,
                    result => return result,
                }
            }
        }))
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Pending::Running(task) = self {
            *self = Pending::Done(Some(std::task::ready!(Pin::new(task).poll(cx))));
        }
        Poll::Ready(())
    }

    async fn ready(&mut self) {
        poll_fn(|cx| self.poll(cx)).await;
    }

    /// The result, once.
    fn take(&mut self) -> Option<io::Result<T>> {
        let _ = self.poll(&mut Context::from_waker(Waker::noop()));
        if let Pending::Done(result) = self { result.take() } else { None }
    }
}
