//! From a name to a socket that writes only while its gate is open.

use std::io::{self, IoSlice};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, ToSocketAddrs};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use wasmcron_model::duration;

use crate::body::Patience;
use crate::origin::Host;
use crate::{Error, Gate, Origin, Terms};

/// How long an address has to itself before the next is tried too, as in RFC 8305.
const HEAD_START: Duration = Duration::from_millis(250);

/// A lookup cannot be interrupted, and holds one of the threads that also serve files.
static LOOKUPS: Semaphore = Semaphore::const_new(64);

pub async fn connect(origin: &Origin, terms: &Terms<'_>) -> Result<Socket, Error> {
    let addresses = match &origin.host {
        Host::Address(address) => vec![*address],
        // RFC 6761 reserves these names for this machine, but many resolvers would ask the network.
        Host::Name(name) if name.ends_with(".localhost") => {
            vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
        }
        Host::Name(name) => look_up(name.clone(), terms.gate.clone()).await.map_err(Error::Lookup)?,
    };
    let addresses = terms.allow.screen(origin, addresses)?;
    let stream = dial(addresses, origin.port, &terms.gate).await.map_err(Error::Connect)?;
    stream.set_nodelay(true).map_err(Error::Connect)?;
    let patience = Patience::new(terms.timeouts.between_bytes);
    Ok(Socket { stream, gate: terms.gate.clone(), patience, is_sending: false })
}

async fn look_up(name: String, gate: Gate) -> io::Result<Vec<IpAddr>> {
    let turn = LOOKUPS.acquire().await;
    let look_up = move || {
        let _turn = turn;
        pass(&gate)?;
        Ok((name, 0).to_socket_addrs()?.map(|found| found.ip()).collect())
    };
    tokio::task::spawn_blocking(look_up).await?
}

async fn dial(addresses: Vec<IpAddr>, port: u16, gate: &Gate) -> io::Result<TcpStream> {
    let (mut waiting, mut dialling) = (addresses.into_iter(), FuturesUnordered::new());
    let mut failure = io::Error::other("the name has no address");
    loop {
        pass(gate)?;
        dialling.extend(waiting.next().map(|address| TcpStream::connect((address, port))));
        match tokio::time::timeout(HEAD_START, dialling.next()).await {
            Ok(Some(Ok(stream))) => return Ok(stream),
            Ok(Some(Err(error))) => failure = error,
            Ok(None) => return Err(failure),
            Err(_) => {}
        }
    }
}

fn pass(gate: &Gate) -> io::Result<()> {
    if gate() { Ok(()) } else { Err(io::Error::other("the sender was stopped")) }
}

/// It lies below TLS, so that no buffer is left between the gate and the kernel.
pub struct Socket {
    stream: TcpStream,
    gate: Gate,
    patience: Patience,
    /// Nothing has come back since the last write, which may still be in the kernel's buffer.
    is_sending: bool,
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        self.is_sending = false;
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        pass(&self.gate)?;
        self.is_sending = true;
        let written = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
        self.patience.watch(cx, written).map(|written| {
            written
                .map_err(|limit| io::Error::other(format!("the server took nothing for {}", duration::format(limit))))?
        })
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.is_sending &= !(self.gate)();
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // After an ordinary close, the kernel would go on sending.
        if self.is_sending {
            let _ = self.stream.set_zero_linger();
        }
    }
}
