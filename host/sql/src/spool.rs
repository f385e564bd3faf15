//! Rows that wait in a temporary file. The file has no name, so it goes with the spool or with the process.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::{Error, Value};

/// Pieces come out in the order in which they went in.
pub struct Spool {
    file: Arc<File>,
    /// The size of each piece that is still to be read.
    sizes: VecDeque<usize>,
    read_bytes: usize,
    pub bytes: usize,
}

impl Spool {
    pub async fn create() -> Result<Spool, Error> {
        let file = Arc::new(blocking(tempfile::tempfile).await?);
        Ok(Spool { file, sizes: VecDeque::new(), read_bytes: 0, bytes: 0 })
    }

    pub async fn push(&mut self, piece: Vec<Value>) -> Result<(), Error> {
        let file = self.file.clone();
        let size = blocking(move || {
            let bytes = postcard::to_allocvec(&piece).map_err(io::Error::other)?;
            (&*file).write_all(&bytes).map(|()| bytes.len())
        });
        let size = size.await?;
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
