//! A socket that writes only while its gate is open.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use wasmcron_model::duration;
use wasmcron_net::{Gate, pass};

use crate::idle_timeout::IdleTimeout;

/// How long a server may take nothing, in milliseconds. Each request on a connection sets its own.
#[derive(Clone, Default)]
pub struct WriteTimeout(Arc<AtomicU64>);

impl WriteTimeout {
    pub fn set(&self, limit: Duration) {
        self.0.store(limit.as_millis().try_into().unwrap_or(u64::MAX), Relaxed);
    }
}

/// It lies below TLS, so that no buffer is left between the gate and the kernel.
pub struct Socket {
    stream: TcpStream,
    gate: Gate,
    limit: WriteTimeout,
    timeout: IdleTimeout,
    /// Nothing has come back since the last write, which may still be in the kernel's buffer.
    is_sending: bool,
    _descriptor: Option<OwnedSemaphorePermit>,
}

impl Socket {
    pub fn new(stream: TcpStream, gate: Gate, limit: WriteTimeout, descriptor: Option<OwnedSemaphorePermit>) -> Socket {
        Socket { stream, gate, limit, timeout: IdleTimeout::default(), is_sending: false, _descriptor: descriptor }
    }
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
        let limit = Duration::from_millis(self.limit.0.load(Relaxed));
        self.timeout.watch(cx, limit, written).map(|written| {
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
