//! From a name to a connected socket.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, ToSocketAddrs};
use std::os::unix::net::UnixDatagram;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use crate::descriptors::lacks_descriptors;
use crate::{Host, Quota};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long an address has to itself before the next is tried too, as in RFC 8305.
const HEAD_START: Duration = Duration::from_millis(250);

/// A lookup cannot be interrupted, and holds one of the threads that also serve files.
static LOOKUPS: Semaphore = Semaphore::const_new(64);

/// A gate is asked before every lookup, connection and write. Once it says no, nothing more is sent.
/// A clone lives for as long as the connection does.
pub type Gate = Arc<dyn Fn() -> bool + Send + Sync>;

pub fn pass(gate: &Gate) -> io::Result<()> {
    if gate() { Ok(()) } else { Err(io::Error::other("the sender was stopped")) }
}

pub async fn look_up(host: &Host, gate: &Gate, quota: &Quota) -> io::Result<Vec<IpAddr>> {
    let (name, gate) = match host {
        Host::Address(address) => return Ok(vec![*address]),
        // RFC 6761 reserves these names for this machine, but many resolvers would ask the network.
        Host::Name(name) if name.ends_with(".localhost") => {
            return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
        }
        Host::Name(name) => (name.clone(), gate.clone()),
    };
    // The thread keeps both turns, since a lookup goes on even if its caller is dropped.
    let turns = (quota.lookups.clone().acquire_owned().await, LOOKUPS.acquire().await);
    let look_up = move || {
        let _turns = turns;
        pass(&gate)?;
        match (name, 0).to_socket_addrs() {
            Ok(found) => Ok(found.map(|found| found.ip().to_canonical()).collect()),
            // A resolver that cannot open its files may only say that the name is unknown.
            Err(error) => Err(UnixDatagram::unbound().err().filter(lacks_descriptors).unwrap_or(error)),
        }
    };
    tokio::task::spawn_blocking(look_up).await?
}

/// Connects to the first of the addresses that answers.
pub async fn dial(addresses: Vec<IpAddr>, port: u16, gate: &Gate) -> io::Result<TcpStream> {
    let (mut waiting, mut dialling) = (addresses.into_iter(), FuturesUnordered::new());
    let mut failure = io::Error::other("the name has no address");
    loop {
        pass(gate)?;
        dialling.extend(waiting.next().map(|address| TcpStream::connect((address, port))));
        match tokio::time::timeout(HEAD_START, dialling.next()).await {
            Ok(Some(Ok(stream))) => return stream.set_nodelay(true).map(|()| stream),
            Ok(Some(Err(error))) if !lacks_descriptors(&failure) => failure = error,
            Ok(None) => return Err(failure),
            Ok(Some(Err(_))) | Err(_) => {}
        }
    }
}
