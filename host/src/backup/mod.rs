//! Exports a namespace to a file, and restores it from one. [`wasmcron_protocol::backup`] decides what is in it.

mod file;

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use wasmcron_model::{Attachment, RunId, Snapshot, Time, Write};
use wasmcron_protocol::backup::{self, Entry, Obstacle, Restore, Source};
use wasmcron_protocol::client::{Client, Connection};
use wasmcron_protocol::stored::Unreadable;
use wasmcron_protocol::{Found, Read, Refusal};
use wasmcron_store::{Store, StoreError};

use crate::control::{self, StoreConnection, require_ready};
use file::{Next, ReadError, Reader, Writer};

type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0:?} exists; name another file, or replace it with --force")]
    Exists(PathBuf),
    #[error("{0:?} is not a regular file; name one")]
    NoFile(PathBuf),
    #[error("cannot write {0:?}: {1}")]
    Write(PathBuf, io::Error),
    #[error("cannot restore {0:?}: {1}")]
    Read(PathBuf, ReadError),
    #[error(transparent)]
    Control(#[from] control::Error),
}

/// What an export holds.
#[derive(Serialize)]
pub struct Contents {
    /// The namespace that it was taken from.
    pub source: String,
    /// When it began, on the store's clock.
    pub taken: Time,
    pub jobs: u64,
    /// History rows, and how many of them are open.
    pub runs: u64,
    pub open: u64,
}

/// A file that has been read to its end, and found whole.
pub struct Verified {
    path: PathBuf,
    file: File,
    checksum: String,
    pub contents: Contents,
}

struct Export<'a> {
    store: &'a dyn Store,
    connection: StoreConnection,
    path: &'a Path,
    output: RefCell<(Writer<BufWriter<File>>, Contents)>,
}

impl Contents {
    fn new(source: String, taken: Time) -> Contents {
        Contents { source, taken, jobs: 0, runs: 0, open: 0 }
    }

    fn count(&mut self, entry: &Entry) {
        self.jobs += u64::from(matches!(entry, Entry::Job(..)));
        self.runs += u64::from(matches!(entry, Entry::Row(_)));
        self.open += u64::from(matches!(entry, Entry::Row(row) if row.status.is_open()));
    }
}

/// The file appears whole or not at all, and only its owner can read it.
pub async fn export(store: Arc<dyn Store>, namespace: &str, path: &Path, replaces: bool) -> Result<Contents> {
    match path.symlink_metadata() {
        Ok(existing) if !existing.is_file() => return Err(Error::NoFile(path.to_owned())),
        Ok(_) if !replaces => return Err(Error::Exists(path.to_owned())),
        _ => {}
    }
    require_ready(&store).await?;
    let failed = |error| Error::Write(path.to_owned(), error);
    let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let temporary = tempfile::Builder::new().prefix(".wasmcron-export-").tempfile_in(directory).map_err(failed)?;

    let connection = StoreConnection::new(store.clone());
    let contents = Contents::new(namespace.to_owned(), connection.snapshot().await?.now);
    let out = BufWriter::new(temporary.as_file().try_clone().map_err(failed)?);
    let writer = Writer::new(out, namespace, contents.taken).map_err(failed)?;
    let export = Export { store: &*store, connection, path, output: RefCell::new((writer, contents)) };
    backup::export(&export).await?;
    let (writer, contents) = export.output.into_inner();
    writer.finish().and_then(|()| temporary.as_file().sync_all()).map_err(failed)?;

    let kept = if replaces { temporary.persist(path) } else { temporary.persist_noclobber(path) };
    kept.map_err(|error| failed(error.error))?;
    File::open(directory).and_then(|directory| directory.sync_all()).map_err(failed)?;
    Ok(contents)
}

impl Verified {
    pub fn open(path: &Path) -> Result<Verified> {
        // The file is read twice, which a pipe does not allow.
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(Error::NoFile(path.to_owned()));
        }
        Verified::read(path).map_err(|error| Error::Read(path.to_owned(), error))
    }

    fn read(path: &Path) -> Result<Verified, ReadError> {
        let mut file = File::open(path)?;
        let (header, mut reader) = Reader::new(BufReader::new(&file))?;
        let mut contents = Contents::new(header.namespace, header.began);
        let checksum = loop {
            match reader.read()? {
                Next::Entry(entry) => contents.count(&entry),
                Next::End(checksum) => break checksum,
            }
        };
        file.rewind()?;
        Ok(Verified { path: path.to_owned(), file, checksum, contents })
    }

    /// `origin` is who restores, as the audit log names them.
    pub async fn restore(&self, store: Arc<dyn Store>, namespace: &str, origin: &str) -> Result<()> {
        let failed = |error| Error::Read(self.path.clone(), error);
        let (_, mut reader) = Reader::new(BufReader::new(&self.file)).map_err(failed)?;
        let client = Client::new(StoreConnection::new(store), namespace, origin);
        let mut restore = Restore::begin(&client, &self.checksum).await?;
        loop {
            match reader.read().map_err(failed)? {
                Next::Entry(entry) => restore.push(*entry).await?,
                Next::End(checksum) if checksum == self.checksum => return Ok(restore.finish().await?),
                Next::End(_) => return Err(failed(ReadError::Changed)),
            }
        }
    }
}

impl Source for Export<'_> {
    async fn attachments(&self, run: &RunId, prefix: &str) -> Result<Vec<Attachment>> {
        Ok(self.connection.resend(|| self.store.attachments(run, prefix, None)).await?)
    }

    fn emit(&self, entry: Entry) -> Result<()> {
        let (writer, contents) = &mut *self.output.borrow_mut();
        contents.count(&entry);
        writer.write(entry).map_err(|error| Error::Write(self.path.to_owned(), error))
    }
}

impl Connection for Export<'_> {
    type Error = Error;

    async fn snapshot(&self) -> Result<Snapshot> {
        Ok(self.connection.snapshot().await?)
    }

    async fn read(&self, read: Read) -> Result<Found> {
        Ok(self.connection.read(read).await?)
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<bool>> {
        Ok(self.connection.commit(writes).await?)
    }

    async fn sleep(&self, duration: Duration) {
        self.connection.sleep(duration).await;
    }

    fn token(&self) -> u64 {
        self.connection.token()
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Error {
        Error::Control(refusal.into())
    }
}

impl From<Unreadable> for Error {
    fn from(unreadable: Unreadable) -> Error {
        Error::Control(unreadable.into())
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Error {
        Error::Control(error.into())
    }
}

impl From<Obstacle> for control::Error {
    fn from(obstacle: Obstacle) -> control::Error {
        control::Error::Conflict(obstacle.to_string())
    }
}
