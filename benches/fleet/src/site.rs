//! A jobs directory, its hosts, and the operator's commands.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant, UNIX_EPOCH};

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
        let dir = tempfile::tempdir()?;
        ["jobs", "out"].iter().try_for_each(|name| fs::create_dir(dir.path().join(name)))?;
        fs::copy(&args.probe, dir.path().join("jobs/probe.wasm"))
            .map_err(|error| format!("{}: {error}; ./tests/run builds it", args.probe.display()))?;
        let common = "[[job]]\nhandler = 'probe.wasm'\nallow.dirs = ['../out::/out']";
        fs::write(dir.path().join("jobs/bench.toml"), jobs.replace("[[job]]", common))?;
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

    pub fn json(&self, args: &[&str]) -> Result<Value> {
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
        for host in &mut self.hosts {
            let _ = host.kill().and_then(|()| host.wait());
        }
    }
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
