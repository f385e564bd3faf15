//! The hosts of one case, with their store and their files.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::Signal;
use tempfile::TempDir;
use wasmcron_model::{Time, duration};

use super::artifacts::{compile_guests, faketime, wasmcron};
use super::backend::Given;
use super::process::limit_open_files;
use super::{Backend, Cli, Jobs, Journal, Process, now, wait_until};

pub const LEASE: Duration = Duration::from_secs(3);
pub const GRACE: Duration = Duration::from_secs(1);

/// How many of a file's last lines a failure shows.
const LINES_SHOWN: usize = 80;

/// How to start a host.
pub struct Host<'a> {
    pub name: &'a str,
    /// Instead of the directory that the fleet shares.
    pub jobs: Option<&'a Jobs>,
    pub lease: Duration,
    pub grace: Duration,
    /// By how many seconds its wall clock is ahead.
    pub skew: i64,
    /// Its hard `ulimit -n`.
    pub open_files: Option<u64>,
    /// Further flags for `wasmcron run`.
    pub flags: &'a [&'a str],
}

impl Host<'_> {
    pub fn named(name: &str) -> Host<'_> {
        Host { name, jobs: None, lease: LEASE, grace: GRACE, skew: 0, open_files: None, flags: &[] }
    }
}

pub struct Fleet {
    // Fields are dropped in this order: hosts, then their store, then its files.
    hosts: BTreeMap<String, Process>,
    pub store: Box<dyn Backend>,
    pub jobs: Jobs,
    pub cli: Cli,
    env: Vec<(String, OsString)>,
    dir: TempDir,
}

impl Fleet {
    pub fn new<B: Backend>() -> Fleet {
        Fleet::on(|dir| Box::new(B::start(dir)))
    }

    /// On servers that the test runs itself.
    pub fn at(url: String) -> Fleet {
        Fleet::on(|_| Box::new(Given(url)))
    }

    fn on(start: impl FnOnce(&Path) -> Box<dyn Backend>) -> Fleet {
        compile_guests();
        let dir = tempfile::Builder::new().prefix("wasmcron-").tempdir().unwrap();
        for name in ["store", "out", "logs"] {
            fs::create_dir(dir.path().join(name)).unwrap();
        }
        let store = start(&dir.path().join("store"));
        let cli = Cli { url: store.url(), namespace: format!("case-{:016x}", fastrand::u64(..)) };
        let jobs = Jobs::create(dir.path().join("jobs"));
        Fleet { hosts: BTreeMap::new(), store, jobs, cli, env: Vec::new(), dir }
    }

    /// For the hosts that start from now on.
    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.to_owned(), value.into()));
    }

    /// A further jobs directory, for hosts that must not see the same files as the others.
    pub fn other_jobs(&self, name: &str) -> Jobs {
        Jobs::create(self.dir.path().join(format!("jobs-{name}")))
    }

    pub fn journal(&self, job: &str) -> Journal {
        Journal(self.dir.path().join(format!("out/{job}.jsonl")))
    }

    /// A file for the probe's steps `until-file` and `fail-if-file`.
    pub fn set_file(&self, name: &str, exists: bool) {
        let path = self.dir.path().join("out").join(name);
        if exists { fs::write(path, "") } else { fs::remove_file(path) }.unwrap();
    }

    /// Starts an operator's command and does not wait for it. A failure shows its output.
    pub fn spawn(&self, cli: &Cli, args: &[&str]) -> Process {
        Process::start(&mut cli.command(args), &self.log_path("operator"))
    }

    /// Starts hosts on the shared jobs directory, all at once, and waits until each has a lease and a job.
    #[track_caller]
    pub fn start(&mut self, names: &[&str]) {
        names.iter().for_each(|name| self.launch(Host::named(name)));
        for name in names {
            self.wait_until_ready(name);
        }
    }

    #[track_caller]
    pub fn start_host(&mut self, host: Host) {
        let name = host.name;
        self.launch(host);
        self.wait_until_ready(name);
    }

    /// Starts a host and does not wait for it.
    pub fn launch(&mut self, host: Host) {
        assert!(!self.hosts.contains_key(host.name), "{} is running already", host.name);
        let mut command = wasmcron();
        command.envs(self.env.iter().cloned());
        let url = self.store.connect(host.name, &mut command);
        command.arg("run").arg(host.jobs.unwrap_or(&self.jobs).path());
        command.args(["--store", &url, "--namespace", &self.cli.namespace, "--name", host.name]);
        command.args(["--lease", &duration::format(host.lease), "--grace", &duration::format(host.grace)]);
        command.args(host.flags);
        host.open_files.into_iter().for_each(|limit| limit_open_files(&mut command, limit));
        if host.skew != 0 {
            let preloaded = command.get_envs().find_map(|(name, value)| value.filter(|_| name == "LD_PRELOAD"));
            let libraries = std::env::join_paths(preloaded.map(PathBuf::from).into_iter().chain([faketime()]));
            command.env("LD_PRELOAD", libraries.unwrap()).env("FAKETIME", format!("{:+}", host.skew));
            command.envs([("FAKETIME_DONT_FAKE_MONOTONIC", "1"), ("NO_FAKE_STAT", "1")]);
        }
        let log = self.log_path(host.name);
        if log.exists() {
            fs::rename(&log, log.with_extension(format!("until-{}.log", now()))).unwrap();
        }
        self.hosts.insert(host.name.to_owned(), Process::start(&mut command, &log));
    }

    #[track_caller]
    fn wait_until_ready(&mut self, name: &str) {
        wait_until(&format!("{name} to be ready"), || {
            assert_eq!(self.process(name).status(), None, "{name} has ended");
            let log = self.log(name);
            log.contains("joined the fleet") && log.contains("job loaded")
        });
    }

    /// `kill -9`. Returns the instant just before.
    #[track_caller]
    pub fn kill(&mut self, name: &str) -> Time {
        let killed = self.signal(name, Signal::KILL);
        self.wait_for_exit(name);
        killed
    }

    /// SIGTERM, and a wait for the clean exit.
    #[track_caller]
    pub fn stop(&mut self, name: &str) {
        self.signal(name, Signal::TERM);
        assert_eq!(self.wait_for_exit(name).code(), Some(0));
    }

    /// Returns the instant just before.
    #[track_caller]
    pub fn signal(&mut self, name: &str, signal: Signal) -> Time {
        let before = now();
        self.process(name).signal(signal);
        before
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self, name: &str) -> ExitStatus {
        self.hosts.remove(name).expect("the host was started").wait()
    }

    pub fn freeze(&mut self, name: &str) {
        let process = self.hosts.get_mut(name).expect("the host was started");
        // The store may block on a runtime of its own, which an async case does not allow otherwise.
        tokio::task::block_in_place(|| self.store.between_writes(&mut || process.freeze()));
    }

    pub fn thaw(&mut self, name: &str) {
        self.signal(name, Signal::CONT);
    }

    pub fn peak_memory(&mut self, name: &str) -> u64 {
        self.process(name).peak_memory()
    }

    /// The names of the hosts that were started and not ended.
    pub fn hosts(&self) -> Vec<String> {
        self.hosts.keys().cloned().collect()
    }

    /// What the host has logged since it was last started.
    pub fn log(&self, name: &str) -> String {
        fs::read_to_string(self.log_path(name)).unwrap()
    }

    /// What holds after every case: no host ended unasked, and none panicked.
    pub(super) fn assert_sound(&mut self) {
        for name in self.hosts() {
            assert_eq!(self.process(&name).status(), None, "{name} has ended by itself");
            let is_panic = |line: &&str| line.starts_with("thread '") && line.contains("panicked");
            assert_eq!(self.log(&name).lines().find(is_panic), None);
        }
    }

    fn log_path(&self, name: &str) -> PathBuf {
        self.dir.path().join(format!("logs/{name}.log"))
    }

    #[track_caller]
    fn process(&mut self, name: &str) -> &mut Process {
        self.hosts.get_mut(name).expect("the host was started")
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        eprintln!("failed at {}", now());
        let dirs = ["store", "logs", "out"].map(|name| fs::read_dir(self.dir.path().join(name)));
        let mut files: Vec<_> = dirs.into_iter().flatten().flatten().flatten().map(|entry| entry.path()).collect();
        files.retain(|file| file.extension().is_some_and(|kind| kind == "log" || kind == "jsonl"));
        files.sort();
        for file in files {
            let text = fs::read_to_string(&file).unwrap_or_default();
            eprintln!("\n==> {} <==", file.display());
            let earlier = text.lines().count().saturating_sub(LINES_SHOWN);
            text.lines().skip(earlier).for_each(|line| eprintln!("{line}"));
        }
    }
}
