//! Streams over a file in memory. They are always ready.

use std::io;

use async_trait::async_trait;
use bytes::Bytes;
use rustix::io::Errno;
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use crate::bounds::FILE_CALL_BYTES;
use crate::files::Node;

pub struct Reader {
    pub file: Node,
    pub offset: u64,
}

pub struct Writer {
    pub file: Node,
    /// `None` appends.
    pub offset: Option<u64>,
}

fn failed(errno: Errno) -> StreamError {
    StreamError::LastOperationFailed(io::Error::from(errno).into())
}

#[async_trait]
impl Pollable for Reader {
    async fn ready(&mut self) {}
}

impl InputStream for Reader {
    fn read(&mut self, most: usize) -> StreamResult<Bytes> {
        let bytes = self.file.read(self.offset, most.min(FILE_CALL_BYTES)).map_err(|_| failed(Errno::ISDIR))?;
        self.offset += bytes.len() as u64;
        if bytes.is_empty() && most > 0 { Err(StreamError::Closed) } else { Ok(bytes) }
    }
}

#[async_trait]
impl Pollable for Writer {
    async fn ready(&mut self) {}
}

impl OutputStream for Writer {
    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(FILE_CALL_BYTES)
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.file.writable().and_then(|file| file.write(self.offset, &bytes)).map_err(|_| failed(Errno::FBIG))?;
        self.offset = self.offset.map(|offset| offset + bytes.len() as u64);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }
}
