//! SQLite files that only their owner can read. SQLite gives a database's log and journal the mode of the database.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Mutex;

/// Creates the file, empty, unless it exists. Call it before SQLite opens the file, which would let all read it.
pub fn create_private(path: &Path) -> io::Result<()> {
    // Closing a file drops all of the process's locks on it, so no other thread may hand it to SQLite meanwhile.
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = CREATING.lock();
    if !path.try_exists()? {
        File::options().append(true).create(true).mode(0o600).open(path)?;
    }
    Ok(())
}
