//! What a caller does when the operating system has no file descriptor for it, whatever its quota says.

use std::io;
use std::time::Duration;

use rustix::io::Errno;

/// Whether the process or the machine has too many open files. That passes as other attempts end, so the caller
/// tries again after a [`descriptor_pause`].
pub fn lacks_descriptors(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}

pub async fn descriptor_pause() {
    tokio::time::sleep(Duration::from_millis(100)).await;
}
