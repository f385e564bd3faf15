//! The process's file descriptors. Work on behalf of a job waits rather than take the last of them, which the host
//! needs to reach its store.

use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use tokio::sync::{Semaphore, SemaphorePermit};

const KEPT_FOR_HOST: u64 = 64;

static PRECEDENCE: Semaphore = Semaphore::const_new(1);

/// Whether the process or the machine has too many open files. That passes as other attempts end, so the caller
/// tries again after a [`descriptor_pause`].
pub fn lacks_descriptors(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}

pub async fn descriptor_pause() {
    tokio::time::sleep(Duration::from_millis(100)).await;
}

pub async fn until_descriptors_are_spare() {
    while is_short(KEPT_FOR_HOST) {
        descriptor_pause().await;
    }
}

pub fn check_spare() -> io::Result<()> {
    if is_short(KEPT_FOR_HOST) { Err(Errno::MFILE.into()) } else { Ok(()) }
}

/// An attempt that opens files while it holds others. All such attempts could wait for each other for ever, so one
/// at a time may use half of what is kept for the host, until it ends.
#[derive(Default)]
pub struct Opener(Option<SemaphorePermit<'static>>);

impl Opener {
    pub async fn until_it_may_open(&mut self) {
        while is_short(if self.0.is_some() { KEPT_FOR_HOST / 2 } else { KEPT_FOR_HOST }) {
            self.0 = self.0.take().or_else(|| PRECEDENCE.try_acquire().ok());
            descriptor_pause().await;
        }
    }
}

/// A new descriptor gets the lowest free number, so one tells whether only the last few are left.
fn is_short(kept: u64) -> bool {
    match (rustix::io::fcntl_dupfd_cloexec(io::stderr(), 0), getrlimit(Resource::Nofile).current) {
        (Ok(lowest_free), Some(limit)) => lowest_free.as_raw_fd() as u64 >= limit - kept.min(limit / 4),
        (Ok(_), None) => false,
        (Err(errno), _) => errno == Errno::MFILE,
    }
}
