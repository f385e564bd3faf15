//! The process's file descriptors. Work on behalf of a job waits rather than take the last of them, which the host
//! needs to reach its store.

use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

const KEPT_FOR_HOST: u64 = 64;

/// Whether the process or the machine has too many open files. That passes as other attempts end, so the caller
/// tries again after a [`descriptor_pause`].
pub fn lacks_descriptors(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}

pub async fn descriptor_pause() {
    tokio::time::sleep(Duration::from_millis(100)).await;
}

pub fn check_spare() -> io::Result<()> {
    if has_spare_descriptors(0) { Ok(()) } else { Err(Errno::MFILE.into()) }
}

/// Whether more than `count` are free besides the host's. A new descriptor gets the lowest free number, so one tells.
pub fn has_spare_descriptors(count: u64) -> bool {
    match (rustix::io::fcntl_dupfd_cloexec(io::stderr(), 0), getrlimit(Resource::Nofile).current) {
        (Ok(lowest_free), Some(limit)) => lowest_free.as_raw_fd() as u64 + count + KEPT_FOR_HOST.min(limit / 8) < limit,
        (Ok(_), None) => true,
        (Err(errno), _) => errno != Errno::MFILE,
    }
}
