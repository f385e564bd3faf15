//! Reading and writing whole files.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(Error::io("read", path))
}

/// Reads a file as an editor saved it. Bytes that are no text become U+FFFD.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read(path)?).0.into_owned())
}

/// A reader sees the old content or the new, never a part. A file that already has this content is left alone, so
/// that it costs no rebuild and no reload. Returns whether it changed.
pub fn replace(path: &Path, content: &[u8]) -> Result<bool> {
    replace_like(path, content, path)
}

/// Like [`replace`]. A file that is new gets the permissions of `model` that the umask allows, and any other keeps its own.
pub fn replace_like(path: &Path, content: &[u8], model: &Path) -> Result<bool> {
    if fs::read(path).is_ok_and(|old| old == content) {
        return Ok(false);
    }
    let dir = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(dir).map_err(Error::io("create", dir))?;
    // Hosts ignore names that start with a dot.
    let part = dir.join(format!(".wasmcron-{}.part", std::process::id()));
    let written = write_and_rename(&part, path, content, model);
    if written.is_err() {
        let _ = fs::remove_file(&part);
    }
    written.map(|()| true).map_err(Error::io("write", path))
}

fn write_and_rename(part: &Path, path: &Path, content: &[u8], model: &Path) -> io::Result<()> {
    let mode = fs::metadata(model).map_or(0o666, |model| model.mode() & 0o666);
    let mut file = File::options().write(true).create(true).truncate(true).mode(mode).open(part)?;
    if let Ok(old) = fs::metadata(path) {
        file.set_permissions(old.permissions())?;
    }
    file.write_all(content)?;
    file.sync_data()?;
    fs::rename(part, path)
}

/// Makes `dir` hold these files and no others.
pub fn mirror<C: AsRef<[u8]>>(dir: &Path, files: impl IntoIterator<Item = (&'static str, C)>) -> Result {
    let mut wanted = HashSet::new();
    for (name, content) in files {
        let path = dir.join(name);
        replace(&path, content.as_ref())?;
        wanted.insert(path);
    }
    remove_others(dir, &wanted).map_err(Error::io("tidy", dir))
}

fn remove_others(dir: &Path, wanted: &HashSet<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_others(&entry.path(), wanted)?;
        } else if !wanted.contains(&entry.path()) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn a_reader_of_the_old_file_keeps_all_of_it() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("jobs/a.wasm");
        assert!(replace(&path, b"old").unwrap());
        let mut reader = File::open(&path).unwrap();

        assert!(replace(&path, b"newer").unwrap());
        assert!(!replace(&path, b"newer").unwrap());

        let mut seen = String::new();
        reader.read_to_string(&mut seen).unwrap();
        assert_eq!((seen.as_str(), read(&path).unwrap().as_slice()), ("old", &b"newer"[..]));
        assert_eq!(fs::read_dir(dir.path().join("jobs")).unwrap().count(), 1);
    }

    #[test]
    fn a_mirror_drops_the_files_of_an_older_sdk() {
        let dir = tempfile::tempdir().unwrap();
        mirror(dir.path(), [("src/old.rs", "1"), ("src/lib.rs", "1")]).unwrap();
        mirror(dir.path(), [("src/lib.rs", "2")]).unwrap();
        assert!(!dir.path().join("src/old.rs").exists());
        assert_eq!(read(&dir.path().join("src/lib.rs")).unwrap(), b"2");
    }
}
