//! A store, a jobs directory, its hosts, and the ways to look at them.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};
use wasmcron_model::{HistoryQuery, Kind, Poll, Run, Status};
use wasmcron_protocol::stored::{LeaseRecord, decode};
use wasmcron_store::{Options, Store};

use crate::process::Process;
use crate::server::{Server, free_port};
use crate::{Args, Result, now, wait_until};

/// The grant that lets the `probe` handler write down what it does.
pub const OUT: &str = "allow.dirs = ['../out::/out']";
const ROWS_PER_PAGE: u32 = 10_000;

pub struct Site {
    pub hosts: Vec<Host>,
    pub store: Arc<dyn Store>,
    pub runtime: Runtime,
    pub server: Server,
    pub namespace: String,
    /// For hosts and commands.
    pub variables: &'static [(&'static str, &'static str)],
    /// How hosts and commands reach the store.
    url: String,
    wasmcron: PathBuf,
    dir: TempDir,
}

pub struct Host {
    pub process: Process,
    pub port: u16,
}

impl Site {
    /// The jobs directory holds one of the built handlers, as `handler.wasm`.
    pub fn new(args: &Args, store: &str, handler: &str) -> Result<Site> {
        let (dir, source) = (tempfile::tempdir()?, args.handlers.join(handler).with_extension("wasm"));
        ["jobs", "out"].iter().try_for_each(|name| fs::create_dir(dir.path().join(name)))?;
        fs::copy(&source, dir.path().join("jobs/handler.wasm"))
            .map_err(|error| format!("{}: {error}; benches/run builds it", source.display()))?;
        let (server, namespace) = (Server::start(store)?, format!("bench-{}", now().micros() / 1_000_000));
        let options =
            Options { url: server.url.parse()?, namespace: namespace.clone(), create: true, ..<_>::default() };
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let store = runtime.block_on(wasmcron_store::open(&options))?;
        let (url, wasmcron) = (server.url.clone(), args.wasmcron.clone());
        let site = Site { hosts: Vec::new(), store, runtime, server, namespace, variables: &[], url, wasmcron, dir };
        site.compile()?;
        Ok(site)
    }

    /// Moves the store away from the hosts and commands that are started afterwards.
    pub fn away(self, away: Duration) -> Result<Site> {
        Ok(Site { url: self.server.url_from(away)?, ..self })
    }

    /// Once, instead of on every host.
    pub fn compile(&self) -> Result<()> {
        self.json(&["check", &self.path("jobs").to_string_lossy()]).map(drop)
    }

    /// Jobs named `job-0` and so on, which all have these keys.
    pub fn write_jobs(&self, jobs: u32, keys: &str) -> Result<()> {
        self.write_tables(&(0..jobs).map(|job| format!("[[job]]\nname = 'job-{job}'\n{keys}\n")).collect::<String>())
    }

    pub fn write_tables(&self, tables: &str) -> Result<()> {
        Ok(fs::write(self.path("jobs/bench.toml"), tables.replace("[[job]]", "[[job]]\nhandler = 'handler.wasm'"))?)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn start_hosts(&mut self, count: usize, flags: &[&str]) -> Result<()> {
        for _ in 0..count {
            let (name, port) = (format!("host-{}", self.hosts.len()), free_port()?);
            let mut command = self.command(&["run", "--name", &name, "--log-level", "warn"]);
            command.args(["--listen", &format!("127.0.0.1:{port}")]).args(flags).arg(self.path("jobs"));
            self.hosts.push(Host { process: Process::start(command.stdin(Stdio::null()))?, port });
        }
        Ok(())
    }

    /// Waits until the store has this many jobs, and every host has told the others what it holds.
    pub fn wait_for_jobs(&self, jobs: u32) -> Result<()> {
        let is_ready = || -> Result<bool> {
            let leases = self.runtime.block_on(self.store.poll(Poll { offset: 0, limit: 0 }))?.leases;
            let joined = leases.iter().flat_map(decode::<LeaseRecord>).filter(|lease| lease.catalog.is_some()).count();
            Ok(joined >= self.hosts.len() && self.runtime.block_on(self.store.count(Kind::Job, ""))? >= jobs.into())
        };
        wait_until("the jobs to load", || is_ready().unwrap_or(false))
    }

    /// Waits until all hosts hold the job, and its row in `wasmcron jobs` fits.
    pub fn wait_for_job(&self, name: &str, fits: impl Fn(&Value) -> bool) -> Result<()> {
        let is_held = |job: &Value| job["name"] == name && list(&job["hosts"]).len() == self.hosts.len();
        wait_until(&format!("the job {name}"), || {
            self.json(&["jobs"]).is_ok_and(|jobs| list(&jobs).iter().any(|job| is_held(job) && fits(job)))
        })
    }

    /// Whether nothing runs, and no slot came due in the last second without being dealt with.
    pub fn is_idle(&self) -> Result<bool> {
        let is_quiet = || -> Result<bool> {
            let snapshot = self.runtime.block_on(self.store.poll(Poll { offset: 0, limit: 1 }))?;
            Ok(snapshot.due.is_empty() && snapshot.holders.is_empty())
        };
        Ok(is_quiet()? && {
            std::thread::sleep(crate::SECOND);
            is_quiet()?
        })
    }

    /// Newest first.
    pub fn history(&self, status: Option<Status>) -> Result<Vec<Run>> {
        let mut rows: Vec<Run> = Vec::new();
        loop {
            let before = rows.last().map(|row| (row.slot, row.id.clone()));
            let query = HistoryQuery { job: None, status, key: None, before, limit: ROWS_PER_PAGE };
            let mut page = self.runtime.block_on(self.store.history(&query))?;
            let is_last = page.len() < ROWS_PER_PAGE as usize;
            rows.append(&mut page);
            if is_last {
                return Ok(rows);
            }
        }
    }

    /// For each name, the sum of its series over all hosts.
    pub fn metrics<const N: usize>(&self, names: [&str; N]) -> Result<[f64; N]> {
        let text = self.hosts.iter().map(|host| host.get("/metrics")).collect::<Result<String>>()?;
        let series = || text.lines().filter_map(|line| line.strip_prefix("wasmcron_")?.rsplit_once(' '));
        let of = |name| series().filter(move |(series, _)| series.split('{').next() == Some(name));
        Ok(names.map(|name| of(name).flat_map(|(_, value)| value.parse::<f64>()).sum()))
    }

    /// The sum, over all hosts, of the series that start like this.
    pub fn metric(&self, start: &str) -> Result<f64> {
        let text = self.hosts.iter().map(|host| host.get("/metrics")).collect::<Result<String>>()?;
        let series =
            text.lines().filter_map(|line| line.strip_prefix("wasmcron_")?.strip_prefix(start)?.rsplit_once(' '));
        Ok(series.flat_map(|(_, value)| value.parse::<f64>()).sum())
    }

    pub fn json(&self, args: &[&str]) -> Result<Value> {
        let output = self.command(args).arg("--json").output();
        let output = output.map_err(|error| format!("{}: {error}", self.wasmcron.display()))?;
        if !output.status.success() {
            return Err(format!("wasmcron {}: {}", args.join(" "), String::from_utf8_lossy(&output.stderr)).into());
        }
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.wasmcron);
        command.args(args).env("WASMCRON_STORE", &self.url).env("WASMCRON_NAMESPACE", &self.namespace);
        command.envs(self.variables.iter().copied());
        command
    }
}

impl Host {
    pub fn get(&self, path: &str) -> Result<String> {
        let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", self.port))?, String::new());
        stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1:{}\r\n\r\n", self.port).as_bytes())?;
        stream.read_to_string(&mut reply)?;
        let status = reply.lines().next().unwrap_or_default();
        if status.ends_with("200 OK") { Ok(reply) } else { Err(format!("GET {path}: {status}").into()) }
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
