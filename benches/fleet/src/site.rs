//! A jobs directory, its hosts, and the operator's commands.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant, UNIX_EPOCH};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;

use crate::{Args, Result};

const PATIENCE: Duration = Duration::from_secs(300);

pub struct Site {
    hosts: Vec<Child>,
    wasmcron: PathBuf,
    store: String,
    namespace: String,
    dir: TempDir,
}

impl Site {
    /// `jobs` are `[[job]]` tables, whose handler is the probe.
    pub fn new(args: &Args, jobs: &str) -> Result<Site> {
        let common = "[[job]]\nhandler = 'probe.wasm'\nallow.dirs = ['../out::/out']";
        Site::with(args, "probe.wasm", &jobs.replace("[[job]]", common))
    }

    pub fn with_noop(args: &Args, jobs: &str) -> Result<Site> {
        Site::with(args, "noop.wasm", jobs)
    }

    fn with(args: &Args, handler: &str, jobs: &str) -> Result<Site> {
        let (dir, source) = (tempfile::tempdir()?, args.handlers.join(handler));
        ["jobs", "out"].iter().try_for_each(|name| fs::create_dir(dir.path().join(name)))?;
        fs::copy(&source, dir.path().join("jobs").join(handler))
            .map_err(|error| format!("{}: {error}; ./tests/run builds it", source.display()))?;
        if !jobs.is_empty() {
            fs::write(dir.path().join("jobs/bench.toml"), jobs)?;
        }
        let store = args.store.clone().unwrap_or_else(|| format!("sqlite://{}/bench.db", dir.path().display()));
        let namespace = format!("bench-{}", UNIX_EPOCH.elapsed()?.as_millis());
        let site = Site { hosts: Vec::new(), wasmcron: args.wasmcron.clone(), store, namespace, dir };
        // Compiles the handler once, instead of on every host.
        site.json(&["check", &site.path("jobs").to_string_lossy()])?;
        Ok(site)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Returns its process id.
    pub fn start_host(&mut self) -> Result<u32> {
        let name = format!("host-{}", self.hosts.len());
        let mut command = self.command(&["run", "--name", &name, "--listen", "off", "--log-level", "warn"]);
        let host = command.arg(self.path("jobs")).stdin(File::open("/dev/null")?).spawn()?;
        let id = host.id();
        self.hosts.push(host);
        Ok(id)
    }

    pub fn stop_hosts(&mut self) {
        for mut host in self.hosts.drain(..) {
            let _ = host.kill().and_then(|()| host.wait());
        }
    }

    pub fn json(&self, args: &[&str]) -> Result<Value> {
        self.read(args)
    }

    pub fn read<T: DeserializeOwned>(&self, args: &[&str]) -> Result<T> {
        let output = self.command(args).arg("--json").output();
        let output = output.map_err(|error| format!("{}: {error}", self.wasmcron.display()))?;
        if !output.status.success() {
            return Err(format!("wasmcron {}: {}", args.join(" "), String::from_utf8_lossy(&output.stderr)).into());
        }
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    /// Waits until all hosts hold the job, and its row in `wasmcron jobs` fits.
    pub fn wait_for_job(&self, name: &str, fits: impl Fn(&Value) -> bool) -> Result<()> {
        let is_held = |job: &Value| job["name"] == name && list(&job["hosts"]).len() == self.hosts.len();
        wait_until(&format!("the job {name}"), || {
            self.json(&["jobs"]).is_ok_and(|jobs| list(&jobs).iter().any(|job| is_held(job) && fits(job)))
        })
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.wasmcron);
        command.args(args).env("WASMCRON_STORE", &self.store).env("WASMCRON_NAMESPACE", &self.namespace);
        command
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.stop_hosts();
    }
}

/// `field` is one of `/proc/PID/status`.
pub fn memory_mib(process: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field)).ok_or("the host has ended")?;
    Ok(kib.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>()? / 1_024.0)
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) -> Result<()> {
    let began = Instant::now();
    while !holds() {
        if began.elapsed() > PATIENCE {
            return Err(format!("waited {PATIENCE:?} in vain for {what}").into());
        }
        sleep(Duration::from_millis(20));
    }
    Ok(())
}
