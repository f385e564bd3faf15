//! A store's server, fresh for one measurement, so that none inherits another's data.

use std::env;
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Signal, geteuid};
use tempfile::TempDir;

use crate::process::Process;
use crate::{Result, distance, wait_until};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

pub struct Server {
    pub url: String,
    process: Option<Process>,
    dir: TempDir,
}

impl Server {
    pub fn start(store: &str) -> Result<Server> {
        let (dir, port) = (tempfile::tempdir()?, free_port()?.to_string());
        let log = dir.path().join("log");
        let (url, mut command, ready) = match store {
            "redis" => {
                let mut redis = Command::new("redis-server");
                redis.args(["--bind", "127.0.0.1", "--port", &port, "--appendonly", "yes", "--save", ""]);
                (format!("redis://127.0.0.1:{port}"), redis, "Ready to accept")
            }
            "postgres" => {
                let made = postgres("initdb", dir.path())?.args(["-D", "data", "-U", "postgres", "-N"]).output()?;
                if !made.status.success() {
                    return Err(format!("initdb: {}", String::from_utf8_lossy(&made.stderr)).into());
                }
                let mut server = postgres("postgres", dir.path())?;
                server.args(["-D", "data", "-h", "127.0.0.1", "-p", &port, "-k", ""]);
                (format!("postgres://postgres@127.0.0.1:{port}/postgres"), server, "ready to accept")
            }
            "sqlite" => return Ok(Server { url: format!("sqlite://{}/db", dir.path().display()), process: None, dir }),
            url => return Ok(Server { url: url.to_owned(), process: None, dir }),
        };
        let output = File::create(&log)?;
        let mut process = Process::start(command.current_dir(&dir).stdout(output.try_clone()?).stderr(output))?;
        process.last_signal = if store == "postgres" { Signal::QUIT } else { Signal::KILL };
        let said = || fs::read_to_string(&log).unwrap_or_default();
        wait_until(store, || said().contains(ready) || !matches!(process.child.try_wait(), Ok(None)))?;
        said().contains(ready).then_some(()).ok_or_else(|| format!("{store} does not start: {}", said()))?;
        Ok(Server { url, process: Some(process), dir })
    }

    /// The URL for a client whose every round trip takes `away` longer.
    pub fn url_from(&self, away: Duration) -> Result<String> {
        if away.is_zero() {
            return Ok(self.url.clone());
        }
        let address = self.url.split(['/', '@']).find(|part| part.starts_with("127.0.0.1:"));
        let address = address.ok_or("only a server on loopback can be moved away")?;
        Ok(self.url.replace(address, &distance::proxy(address.to_owned(), away)?))
    }

    /// In millions of bytes: the memory of Redis, or the files of another store without its write-ahead log.
    pub fn size(&self) -> Result<f64> {
        match &self.process {
            Some(redis) if self.url.starts_with("redis") => redis.memory("VmRSS:"),
            Some(_) => Ok(bytes_in(&self.dir.path().join("data/base")) as f64 / 1e6),
            None => Ok(bytes_in(self.dir.path()) as f64 / 1e6),
        }
    }
}

/// Debian keeps PostgreSQL's programs off the `PATH`, and `benches/run` puts them on it.
fn postgres(program: &str, dir: &Path) -> Result<Command> {
    let paths = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&paths).map(|path| path.join(program)).find(|path| path.exists());
    let mut command = Command::new(found.ok_or(format!("{program} is missing; benches/run installs it"))?);
    if geteuid().is_root() {
        chown(dir, Some(NOBODY), Some(NOBODY))?;
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(dir);
    Ok(command)
}

fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_in(&entry.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
    }
}

pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}
