//! Compiled handlers on disk, shared by all of a user's processes.
//!
//! A file holds native code, so whoever can write one can take over the host: only the user's own are read.
//! Each ends in a checksum of its name and its code. That catches any damage, so writes need no `fsync`.

use std::fs::{self, DirBuilder, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Once;
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};
use wasmtime::Engine;

use super::compile::Code;
use crate::bounds;

const EXTENSION: &str = "cwasm";
const UNFINISHED: &str = "cwasm-part";
/// A file that is still unfinished after this long was left by a process that died.
const ABANDONED: Duration = Duration::from_secs(3600);

/// `$XDG_CACHE_HOME/wasmcron`, or else `~/.cache/wasmcron`.
pub fn default_cache_dir() -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?.join("wasmcron"))
}

pub struct Cache {
    dir: PathBuf,
    /// Differs between engines that cannot run each other's code.
    engine: u64,
    max_bytes: u64,
    warning: Once,
}

impl Cache {
    pub fn new(dir: PathBuf, engine: &Engine) -> Cache {
        let mut hasher = DefaultHasher::new();
        (engine.precompile_compatibility_hash(), env!("CARGO_PKG_VERSION")).hash(&mut hasher);
        Cache { dir, engine: hasher.finish(), max_bytes: bounds::CACHE_BYTES, warning: Once::new() }
    }

    pub fn get(&self, digest: &str) -> Option<Code> {
        self.or_warn(self.prepare_dir())?;
        let name = self.name(digest);
        let mut file = File::open(self.dir.join(&name)).ok()?;
        file.metadata().ok().filter(|found| is_private(found) && found.len() <= self.max_bytes)?;

        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let stored = bytes.split_off(bytes.len().checked_sub(Sha256::output_size())?);
        (stored == checksum(&name, &bytes)).then(|| {
            let _ = file.set_modified(SystemTime::now());
            Code { bytes, file: Some(file) }
        })
    }

    pub fn put(&self, digest: &str, code: &[u8]) -> Option<File> {
        let file = self.or_warn(self.write(&self.name(digest), code))?;
        self.or_warn(self.evict());
        Some(file)
    }

    fn name(&self, digest: &str) -> String {
        format!("{digest}-{:016x}.{EXTENSION}", self.engine)
    }

    fn prepare_dir(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
        if is_private(&fs::metadata(&self.dir)?) {
            Ok(())
        } else {
            Err(io::Error::other("another user can write to it; make it your own, with mode 700"))
        }
    }

    fn write(&self, name: &str, code: &[u8]) -> io::Result<File> {
        self.prepare_dir()?;
        let mut file = tempfile::Builder::new().suffix(&format!(".{UNFINISHED}")).tempfile_in(&self.dir)?;
        file.write_all(code)?;
        file.write_all(&checksum(name, code))?;
        Ok(file.persist(self.dir.join(name))?)
    }

    /// Keeps the most recently used files that fit. A process that has mapped a removed file keeps its contents.
    fn evict(&self) -> io::Result<()> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.dir)?.flatten() {
            let (path, Ok(found)) = (entry.path(), entry.metadata()) else { continue };
            let (extension, used) = (path.extension().unwrap_or_default(), found.modified()?);
            if extension == EXTENSION {
                files.push((used, found.len(), path));
            } else if extension == UNFINISHED && used.elapsed().is_ok_and(|age| age > ABANDONED) {
                let _ = fs::remove_file(path);
            }
        }
        files.sort();
        let mut total = 0;
        for (_, size, path) in files.into_iter().rev() {
            total += size;
            if total > self.max_bytes {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn or_warn<T>(&self, result: io::Result<T>) -> Option<T> {
        let dir = self.dir.display();
        let warn = |error| self.warning.call_once(|| tracing::warn!("not caching compiled handlers in {dir}: {error}"));
        result.map_err(warn).ok()
    }
}

fn is_private(found: &Metadata) -> bool {
    found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o022 == 0
}

fn checksum(name: &str, code: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(name).chain_update(code).finalize().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eviction_takes_the_least_recently_used_and_the_abandoned() {
        let home = tempfile::tempdir().unwrap();
        let cache = Cache { dir: home.path().join("cache"), engine: 1, max_bytes: 2500, warning: Once::new() };
        let age = |file: File, hours: u32| file.set_modified(SystemTime::now() - ABANDONED * hours).unwrap();
        age(cache.put("old-but-used", &[1; 1000]).unwrap(), 3);
        age(cache.put("unused", &[2; 1000]).unwrap(), 2);
        for (name, hours) in [("dead.cwasm-part", 2), ("busy.cwasm-part", 0), ("notes.txt", 9)] {
            age(File::create(cache.dir.join(name)).unwrap(), hours);
        }

        assert_eq!(cache.get("old-but-used").unwrap().bytes, [1; 1000]);
        cache.put("new", &[3; 1000]).unwrap();

        assert_eq!(["old-but-used", "unused", "new"].map(|digest| cache.get(digest).is_some()), [true, false, true]);
        let others = ["dead.cwasm-part", "busy.cwasm-part", "notes.txt"];
        assert_eq!(others.map(|name| cache.dir.join(name).exists()), [false, true, true]);
    }
}
