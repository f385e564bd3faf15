//! Rows that wait in a temporary file. The file has no name, so it goes with the spool or with the process.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::bounds::HOST_SPOOL_BYTES;
use crate::{Error, Value};

/// Pieces come out in the order in which they went in.
pub struct Spool {
    file: Arc<File>,
    /// The size of each piece that is still to be read.
    sizes: VecDeque<usize>,
    read_bytes: usize,
    pub bytes: usize,
    disk: Arc<Semaphore>,
    /// The file's part of `disk`.
    taken: Vec<OwnedSemaphorePermit>,
}

impl Spool {
    /// `disk` has a permit for each byte that the spools of the host may still take.
    pub async fn create(disk: Arc<Semaphore>) -> Result<Spool, Error> {
        let file = Arc::new(blocking(tempfile::tempfile).await?);
        Ok(Spool { file, sizes: VecDeque::new(), read_bytes: 0, bytes: 0, disk, taken: Vec::new() })
    }

    pub async fn push(&mut self, piece: Vec<Value>) -> Result<(), Error> {
        let bytes = blocking(move || postcard::to_allocvec(&piece).map_err(io::Error::other)).await?;
        let (file, size) = (self.file.clone(), bytes.len());
        self.taken.push(self.disk.clone().try_acquire_many_owned(size as u32).map_err(|_| {
            Error::refused(format_args!(
                "this host's attempts together have {}GiB of rows waiting on its disk; \
                 try again later, or read them with a plain SELECT outside a transaction",
                HOST_SPOOL_BYTES >> 30
            ))
        })?);
        blocking(move || (&*file).write_all(&bytes)).await?;
        self.sizes.push_back(size);
        self.bytes += size;
        Ok(())
    }

    pub async fn pop(&mut self) -> Result<Option<Vec<Value>>, Error> {
        let Some(size) = self.sizes.pop_front() else { return Ok(None) };
        let (file, offset) = (self.file.clone(), self.read_bytes as u64);
        self.read_bytes += size;
        let piece = blocking(move || {
            let mut bytes = vec![0; size];
            file.read_exact_at(&mut bytes, offset)?;
            postcard::from_bytes(&bytes).map_err(io::Error::other)
        });
        piece.await.map(Some)
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other).flatten().map_err(|error| {
        Error::refused(format_args!(
            "cannot keep the rest of the result in a temporary file: {error}; \
             set TMPDIR for the host to a directory with room"
        ))
    })
}
