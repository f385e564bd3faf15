//! The two streams of a connected socket.

use std::net::SocketAddr;
use std::sync::{Arc, Once};

use async_trait::async_trait;
use bytes::Bytes;
use wasmcron_attempt::{Level, Log};
use wasmcron_net::{Connection, Failure};
use wasmtime_wasi::p2::{
    DynInputStream, DynOutputStream, InputStream, OutputStream, Pollable, StreamError, StreamResult,
};

use crate::bounds::SOCKET_WRITE_BYTES;

struct Shared {
    connection: Arc<Connection>,
    remote: SocketAddr,
    log: Log,
    warning: Once,
}

struct Input(Arc<Shared>);

struct Output {
    shared: Arc<Shared>,
    /// What is left of the last answer to `check-write`.
    permit: usize,
}

pub fn streams(connection: Arc<Connection>, remote: SocketAddr, log: &Log) -> (DynInputStream, DynOutputStream) {
    let shared = Arc::new(Shared { connection, remote, log: log.clone(), warning: Once::new() });
    (Box::new(Input(shared.clone())), Box::new(Output { shared, permit: 0 }))
}

impl Shared {
    /// `None` is the end of the stream. libc turns every failure into "I/O error", so its cause goes to the log.
    fn answer<T>(&self, result: Result<Option<T>, Failure>) -> StreamResult<T> {
        let failed = |failure: Failure| {
            let warn =
                || self.log.message(Level::Warn, &format!("the connection to {} failed: {failure}", self.remote));
            self.warning.call_once(warn);
            StreamError::LastOperationFailed(failure.into())
        };
        result.map_err(failed)?.ok_or(StreamError::Closed)
    }
}

#[async_trait]
impl Pollable for Input {
    async fn ready(&mut self) {
        self.0.connection.readable().await;
    }
}

impl InputStream for Input {
    fn read(&mut self, most: usize) -> StreamResult<Bytes> {
        self.0.answer(self.0.connection.read(most))
    }
}

#[async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {
        self.shared.connection.flushed().await;
    }
}

impl OutputStream for Output {
    fn check_write(&mut self) -> StreamResult<usize> {
        let is_flushed = self.shared.answer(self.shared.connection.is_flushed())?;
        self.permit = if is_flushed { SOCKET_WRITE_BYTES } else { 0 };
        Ok(self.permit)
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let left = self.permit.checked_sub(bytes.len());
        self.permit = left.ok_or_else(|| StreamError::trap("wrote more than `check-write` allows"))?;
        self.shared.connection.write(&bytes);
        self.flush()
    }

    /// Every write is flushed as soon as it can be.
    fn flush(&mut self) -> StreamResult<()> {
        self.shared.answer(self.shared.connection.is_flushed()).map(drop)
    }
}
