//! A handler's source directory.
//!
//! All that wasmcron puts there is in `.wasmcron/`, which git ignores and any build restores:
//! `wit/`, `sdk/LANGUAGE/`, and `build/` for work in progress.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::job_file::JobFile;
use crate::languages::{self, Toolchain};
use crate::{Error, Result, embedded, files, tool};

const MAX_NAME_BYTES: usize = 128;
/// A job file cannot have these names, which the languages have taken.
const MANIFESTS: [&str; 2] = ["Cargo", "pyproject"];

pub struct Project {
    /// Absolute, with no symbolic link in it.
    pub(crate) dir: PathBuf,
    pub(crate) name: String,
    pub(crate) toolchain: &'static dyn Toolchain,
}

#[derive(Debug)]
pub struct Built {
    pub handler: PathBuf,
    pub bytes: u64,
    pub job_file: Option<PathBuf>,
    /// The job file was edited in the jobs directory, and stays as it is.
    pub job_file_is_edited: bool,
    /// Whether either file differs from what was there.
    pub changed: bool,
}

impl Project {
    /// `path` is the directory, or a file at its top. Unless it is given, the handler's name is the directory's.
    pub fn open(path: &Path, name: Option<&str>) -> Result<Project> {
        let found = fs::canonicalize(path).map_err(|error| {
            Error::Usage(format!("cannot read {}: {error}; start a handler with `wasmcron new`", path.display()))
        })?;
        let dir = found.parent().filter(|_| found.is_file()).unwrap_or(&found).to_owned();
        let toolchain = languages::detect(&dir)?;
        let name = name.map_or_else(|| dir.file_name().unwrap_or_default().to_string_lossy().into(), str::to_owned);
        let odd = |c: char| c == '/' || c.is_control() || c == char::REPLACEMENT_CHARACTER;
        if name.is_empty() || name.len() > MAX_NAME_BYTES || name.starts_with(['.', '#', '~']) || name.contains(odd) {
            return Err(Error::Usage(format!("{name:?} cannot name a job; give another with --name")));
        }
        Ok(Project { dir, name, toolchain })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn language(&self) -> &'static str {
        self.toolchain.name()
    }

    /// Writes `NAME.wasm` into `out`, and `NAME.toml` if the source has one. A build that fails changes neither.
    pub fn build(&self, out: &Path) -> Result<Built> {
        let _lock = self.prepare()?;
        let wasm = self.toolchain.compile(self)?;

        let (handler, job_name) = (out.join(format!("{}.wasm", self.name)), format!("{}.toml", self.name));
        let source = self.dir.join(&job_name);
        let has_job_file = source.exists() && !MANIFESTS.contains(&self.name.as_str());
        let job_file = has_job_file.then(|| JobFile::compare(source, out.join(job_name))).transpose()?;

        let mut changed = files::replace(&handler, &wasm)?;
        if let Some(job_file) = &job_file {
            changed |= job_file.write()?;
        }
        let job_file_is_edited = job_file.as_ref().is_some_and(|job_file| job_file.is_edited);
        let job_file = job_file.map(|job_file| job_file.copy);
        Ok(Built { handler, bytes: wasm.len() as u64, job_file, job_file_is_edited, changed })
    }

    /// Brings `.wasmcron/` up to date, and returns the lock that keeps other builds out of it.
    pub(crate) fn prepare(&self) -> Result<File> {
        let build = self.build_dir();
        fs::create_dir_all(&build).map_err(Error::io("create", &build))?;
        let lock = tool::lock(&build.join("lock"))?;
        files::replace(&self.dir.join(".wasmcron/.gitignore"), b"*\n")?;
        files::mirror(&self.wit_dir(), embedded::under("wit"))?;
        files::mirror(&self.sdk_dir(), self.toolchain.sdk()?)?;
        Ok(lock)
    }

    pub(crate) fn wit_dir(&self) -> PathBuf {
        self.dir.join(".wasmcron/wit")
    }

    pub(crate) fn sdk_dir(&self) -> PathBuf {
        self.dir.join(".wasmcron/sdk").join(self.toolchain.name())
    }

    pub(crate) fn build_dir(&self) -> PathBuf {
        self.dir.join(".wasmcron/build")
    }

    /// The handler that `make` last made, if that was from the same inputs, WIT and SDK. This is for tools that are
    /// slow, or never write the same file twice: a new file is a new revision, which every host compiles.
    pub(crate) fn reuse(&self, inputs: &[&[u8]], make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let key = self.fingerprint(inputs)?;
        let path = self.build_dir().join("last");
        if let Some(wasm) = fs::read(&path).unwrap_or_default().strip_prefix(&key[..]) {
            return Ok(wasm.to_vec());
        }
        let wasm = make()?;
        files::replace(&path, &[&key[..], &wasm].concat())?;
        Ok(wasm)
    }

    /// Changes with the inputs, the WIT and the SDK.
    pub(crate) fn fingerprint(&self, inputs: &[&[u8]]) -> Result<Vec<u8>> {
        let sdk = self.toolchain.sdk()?;
        let ours = embedded::under("wit").map(|(_, bytes)| bytes).chain(sdk.iter().map(|(_, bytes)| &bytes[..]));
        let parts = inputs.iter().copied().chain(ours.map(|bytes| bytes as &[u8]));
        Ok(parts.fold(Sha256::new(), |hash, part| hash.chain_update(Sha256::digest(part))).finalize().to_vec())
    }
}
