//! Other programs: running them, and installing the pinned ones that a language needs.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{Error, Result};

/// Runs a program to its end. All its output goes to standard error. `how_to_get` ends the error if it is missing.
pub fn run(command: &mut Command, how_to_get: &str) -> Result {
    output(command.stdout(io::stderr()), how_to_get).map(drop)
}

/// Like [`run`], but returns the program's standard output.
pub fn capture(command: &mut Command, how_to_get: &str) -> Result<String> {
    output(command.stdout(Stdio::piped()), how_to_get)
}

fn output(command: &mut Command, how_to_get: &str) -> Result<String> {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
    match command.stdin(Stdio::null()).stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Ok(output) => Err(Error::Failed(format!("{program} failed ({}); see its messages above", output.status))),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err(Error::Usage(format!("{program} is not on the PATH; {how_to_get}")))
        }
        Err(error) => Err(Error::Failed(format!("cannot run {program}: {error}"))),
    }
}

/// Tells the user what takes so long, among the programs' own messages.
pub fn say(text: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// A directory that all of the user's projects share. `install` fills it once, starting from nothing.
/// `name` must change with the versions; `what` is for the user.
pub fn installed(name: &str, what: &str, install: impl FnOnce(&Path) -> Result) -> Result<PathBuf> {
    let tools = tools_dir()?;
    let dir = tools.join(name);
    let done = dir.join(".installed");
    if !done.exists() {
        // The cache above it is only used if nobody else can write to it.
        DirBuilder::new().recursive(true).mode(0o700).create(&tools).map_err(Error::io("create", &tools))?;
        let _lock = lock(&tools.join(format!("{name}.lock")))?;
        if !done.exists() {
            say(format_args!("installing {what} into {} (only this once)", dir.display()));
            let _ = fs::remove_dir_all(&dir);
            fs::create_dir(&dir).map_err(Error::io("create", &dir))?;
            install(&dir)?;
            File::create(&done).map_err(Error::io("write", &done))?;
        }
    }
    Ok(dir)
}

fn tools_dir() -> Result<PathBuf> {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = || set("XDG_CACHE_HOME").filter(|dir| dir.is_absolute()).or_else(|| Some(set("HOME")?.join(".cache")));
    let dir = set("WASMCRON_TOOLS_DIR").or_else(|| Some(cache()?.join("wasmcron/tools")));
    let dir = dir.ok_or_else(|| Error::Usage("HOME is not set; set WASMCRON_TOOLS_DIR to a place for tools".into()))?;
    std::path::absolute(&dir).map_err(Error::io("find", &dir))
}

/// Waits for any other process that holds it. It lasts as long as the file is open.
pub fn lock(path: &Path) -> Result<File> {
    let file = File::create(path).map_err(Error::io("write", path))?;
    if let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
        say(format_args!("waiting for another build, which holds {}", path.display()));
        file.lock().map_err(Error::io("lock", path))?;
    }
    Ok(file)
}
