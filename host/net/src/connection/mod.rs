//! A socket that never blocks, can turn to TLS, and writes only while its gate is open.
//!
//! Bytes move when the owner calls or waits. Only what the kernel would not take at once is left to a task, and that
//! task asks the gate before each write too.

mod state;

use std::io::{self, ErrorKind};
use std::net::{Shutdown, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::{Buf, Bytes};
use rustls::ProtocolVersion;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio::sync::Notify;

use crate::tls::Client;
use crate::{Gate, pass};
use state::{Flow, State};

const READ_BYTES: usize = 64 << 10;

/// Dropping it before [`Connection::close`] has sent everything resets the connection.
pub struct Connection {
    stream: TcpStream,
    gate: Gate,
    state: Mutex<State>,
    /// Whoever moves bytes tells the others that wait, as they may have waited for the same event.
    changed: Notify,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// One of those that the interface `tls` in the WIT package lists.
    pub kind: &'static str,
    pub message: String,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure { kind: "connection", message: error.to_string() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct SocketOptions {
    pub keep_alive: bool,
    pub keep_alive_idle: Duration,
    pub keep_alive_interval: Duration,
    pub keep_alive_count: u32,
    pub hop_limit: u8,
}

/// The defaults are those of Linux.
impl Default for SocketOptions {
    fn default() -> SocketOptions {
        let [keep_alive_idle, keep_alive_interval] = [7_200, 75].map(Duration::from_secs);
        SocketOptions { keep_alive: false, keep_alive_idle, keep_alive_interval, keep_alive_count: 9, hop_limit: 64 }
    }
}

impl Connection {
    pub fn new(stream: TcpStream, gate: Gate) -> Arc<Connection> {
        Arc::new(Connection { stream, gate, state: Mutex::default(), changed: Notify::new() })
    }

    pub fn local_address(&self) -> io::Result<SocketAddr> {
        self.stream.local_addr()
    }

    /// Values past what the kernel takes are clamped.
    pub fn configure(&self, options: SocketOptions) -> io::Result<()> {
        let socket = SockRef::from(&self.stream);
        let seconds = |time: Duration| time.clamp(Duration::from_secs(1), Duration::from_secs(i16::MAX as u64));
        let probes = TcpKeepalive::new()
            .with_time(seconds(options.keep_alive_idle))
            .with_interval(seconds(options.keep_alive_interval))
            .with_retries(options.keep_alive_count.min(i8::MAX as u32));
        if options.keep_alive { socket.set_tcp_keepalive(&probes) } else { socket.set_keepalive(false) }?;
        let hops = options.hop_limit.into();
        if self.local_address()?.is_ipv4() { socket.set_ttl_v4(hops) } else { socket.set_unicast_hops_v6(hops) }
    }

    /// Up to `most` of the bytes that have come, which may be none. `None` is the end.
    pub fn read(self: &Arc<Self>, most: usize) -> Result<Option<Bytes>, Failure> {
        self.advanced().take(most)
    }

    /// Returns once a read would give bytes, the end or a failure.
    pub async fn readable(self: &Arc<Self>) {
        self.until(|state| !state.wants_input()).await;
    }

    /// Whether all that was written is with the kernel, and any handshake is over. `None` if the output was ended.
    pub fn is_flushed(self: &Arc<Self>) -> Result<Option<bool>, Failure> {
        let state = self.advanced();
        match &state.output {
            Flow::Open => Ok(Some(state.is_flushed())),
            Flow::Ending | Flow::Ended => Ok(None),
            Flow::Failed(failure) => Err(failure.clone()),
        }
    }

    /// Returns once all that was written is with the kernel and any handshake is over, or the output has failed.
    pub async fn flushed(self: &Arc<Self>) {
        self.until(State::is_flushed).await;
    }

    /// Takes all of `bytes`, so the caller bounds memory by waiting until the connection is flushed.
    pub fn write(self: &Arc<Self>, bytes: &[u8]) {
        self.change(|state| state.put(bytes));
    }

    /// The server sees the end after all that was written.
    pub fn end_output(self: &Arc<Self>) {
        self.change(State::end_output);
    }

    pub fn end_input(self: &Arc<Self>) {
        self.change(State::end_input);
    }

    /// An orderly end, once all that was written has been sent.
    pub fn close(self: &Arc<Self>) {
        // The kernel resets a connection that is closed with bytes unread, such as a TLS server's session tickets.
        drop(self.advanced());
        self.change(State::close);
    }

    /// Nothing more is sent, unless the connection was closed and the kernel has it all.
    pub fn abort(self: &Arc<Self>) {
        self.change(|state| {
            if !state.is_finished() {
                state.fail(io::Error::from(ErrorKind::ConnectionAborted).into());
            }
        });
    }

    /// From here on the connection carries TLS. Reads and writes go on in plain text.
    pub fn secure(self: &Arc<Self>, client: Client) -> Result<(), String> {
        drop(self.advanced());
        self.change(|state| state.secure(client))
    }

    /// Whether the handshake is over.
    pub fn is_secure(self: &Arc<Self>) -> Result<bool, Failure> {
        self.advanced().is_secure()
    }

    /// What the handshake agreed on: `version`, `cipher` or `alpn`.
    pub fn agreed(&self, what: &str) -> Option<String> {
        let state = self.state();
        let tls = state.tls.as_ref()?;
        match what {
            "version" if tls.protocol_version()? == ProtocolVersion::TLSv1_2 => Some("TLSv1.2".to_owned()),
            "version" => Some("TLSv1.3".to_owned()),
            "cipher" => Some(tls.negotiated_cipher_suite()?.suite().as_str()?.replace("TLS13_", "TLS_")),
            "alpn" => Some(String::from_utf8_lossy(tls.alpn_protocol()?).into_owned()),
            _ => None,
        }
    }

    /// The server's certificates in DER, its own first.
    pub fn peer_certificates(&self) -> Vec<Vec<u8>> {
        let state = self.state();
        let chain = state.tls.as_ref().and_then(|tls| tls.peer_certificates()).unwrap_or_default();
        chain.iter().map(|certificate| certificate.to_vec()).collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change<T>(self: &Arc<Self>, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state();
        let answer = change(&mut state);
        self.send(&mut state);
        self.changed.notify_waiters();
        answer
    }

    /// The state, after one read from the socket if it has room for that.
    fn advanced(self: &Arc<Self>) -> MutexGuard<'_, State> {
        let mut state = self.state();
        if state.wants_input() {
            let mut bytes = Vec::with_capacity(READ_BYTES);
            match self.stream.try_read_buf(&mut bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return state,
                Err(error) => state.fail(error.into()),
                Ok(_) => state.receive(bytes),
            }
            self.send(&mut state);
            self.changed.notify_waiters();
        }
        state
    }

    async fn until(self: &Arc<Self>, is_ready: fn(&State) -> bool) {
        loop {
            let changed = self.changed.notified();
            let wants_input = match self.advanced() {
                state if is_ready(&state) => return,
                state => state.wants_input(),
            };
            tokio::select! {
                () = changed => {}
                ready = self.stream.readable(), if wants_input => {
                    ready.unwrap_or_else(|error| self.change(|state| state.fail(error.into())));
                }
            }
            // A server can keep this loop busy with TLS records that hold no text.
            tokio::task::coop::consume_budget().await;
        }
    }

    /// Gives the kernel what it will take, and leaves the rest to a task.
    fn send(self: &Arc<Self>, state: &mut State) {
        match self.try_send(state) {
            Err(error) if error.kind() != ErrorKind::WouldBlock => state.fail_output(error.into()),
            Err(_) if !state.has_sender => {
                state.has_sender = true;
                tokio::spawn(self.clone().send_rest());
            }
            _ => {}
        }
    }

    fn try_send(&self, state: &mut State) -> io::Result<()> {
        while !state.unsent.is_empty() {
            pass(&self.gate)?;
            let sent = self.stream.try_write(&state.unsent)?;
            state.unsent.advance(sent);
        }
        if let Flow::Ending = state.output {
            pass(&self.gate)?;
            SockRef::from(&self.stream).shutdown(Shutdown::Write)?;
            state.output = Flow::Ended;
        }
        Ok(())
    }

    async fn send_rest(self: Arc<Self>) {
        loop {
            let changed = self.changed.notified();
            {
                let mut state = self.state();
                self.send(&mut state);
                if state.unsent.is_empty() {
                    state.has_sender = false;
                    return self.changed.notify_waiters();
                }
            }
            tokio::select! {
                () = changed => {}
                ready = self.stream.writable() => ready.unwrap_or_else(|error| self.state().fail(error.into())),
            }
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // After an ordinary close, the kernel would go on sending.
        if !self.state().is_finished() {
            let _ = self.stream.set_zero_linger();
        }
    }
}
