//! One PostgreSQL server.

use std::env;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::net::SocketAddr;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rustix::process::{Signal, geteuid};

use crate::harness::{Process, free_port, repository, wait_for};

const NOBODY: u32 = 65534;

/// Without fsync the tests do not wait for a busy disk, and a crash of the server alone still loses nothing.
const SETTINGS: &str = "
    listen_addresses = '127.0.0.1'
    unix_socket_directories = ''
    dynamic_shared_memory_type = mmap
    shared_buffers = 32MB
    fsync = off
    log_min_error_statement = panic";

/// The user `cron` has the documented least privileges, and defaults that careless SQL would trip over.
const USERS: &str = "
    CREATE USER cron; CREATE SCHEMA AUTHORIZATION cron; CREATE USER guarded PASSWORD 'hunter2/@' SUPERUSER;
    ALTER USER cron SET default_transaction_isolation = serializable;
    ALTER USER cron SET standard_conforming_strings = off;
    ALTER USER cron SET bytea_output = escape;
    ALTER USER postgres SET search_path = cron, public";

const LOGINS: &str = "host all guarded 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\n";

/// A new cluster, whose text does not sort byte by byte. Making one takes longer than most tests do.
static EMPTY: LazyLock<Backup> = LazyLock::new(|| {
    let dir = tempfile::tempdir().unwrap();
    hand_over(dir.path());
    let options = "--no-sync -U postgres -E UTF8 --locale C --locale-provider icu --icu-locale en --wal-segsize 1";
    succeed(program("initdb", dir.path()).args(["-D", "data"]).args(options.split(' ')));
    fs::write(dir.path().join("data/pg_hba.conf"), LOGINS).unwrap();
    fs::write(dir.path().join("users.sql"), USERS.replace('\n', " ")).unwrap();
    let script = fs::File::open(dir.path().join("users.sql")).unwrap();
    succeed(program("postgres", dir.path()).args(["--single", "-F", "-D", "data", "postgres"]).stdin(script));
    Backup::of(&dir.path().join("data"))
});

/// The contents of a data directory, parents first. A directory has no bytes.
pub struct Backup(Vec<(PathBuf, Option<Vec<u8>>)>);

impl Backup {
    fn of(data: &Path) -> Backup {
        let (mut entries, mut unread) = (vec![], vec![data.to_owned()]);
        while let Some(path) = unread.pop() {
            entries.push((path.strip_prefix(data).unwrap().to_owned(), fs::read(&path).ok()));
            unread.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
        }
        Backup(entries)
    }

    fn restore(&self, data: &Path) {
        let _ = fs::remove_dir_all(data);
        for (name, bytes) in &self.0 {
            let path = data.join(name);
            bytes.as_ref().map_or_else(|| fs::create_dir_all(&path), |bytes| fs::write(&path, bytes)).unwrap();
            hand_over(&path);
        }
    }
}

pub struct Cluster {
    data: PathBuf,
    pub port: u16,
    env: Vec<(&'static str, OsString)>,
    process: Option<Process>,
}

impl Cluster {
    pub fn start(dir: &Path) -> Cluster {
        Cluster::start_with_env(dir, Vec::new())
    }

    pub fn start_with_env(dir: &Path, env: Vec<(&'static str, OsString)>) -> Cluster {
        let mut cluster = Cluster { data: dir.join("postgres"), port: 0, env, process: None };
        EMPTY.restore(&cluster.data);
        cluster.launch_on_a_free_port();
        cluster
    }

    /// A server that streams this one's log. This one waits for it before it acknowledges a write.
    pub fn start_standby(&mut self, dir: &Path) -> Cluster {
        self.put("pg_hba.conf", format!("{LOGINS}host replication all 127.0.0.1/32 trust\n"));
        self.put("postgresql.auto.conf", "synchronous_standby_names = '*'\nwal_keep_size = 64MB\n");
        let mut standby = Cluster { data: dir.join("standby"), port: 0, env: Vec::new(), process: None };
        self.restart_with_backup().restore(&standby.data);
        standby.put(
            "postgresql.auto.conf",
            format!("primary_conninfo = 'host=127.0.0.1 port={} user=postgres'", self.port),
        );
        standby.put("standby.signal", "");
        standby.launch_on_a_free_port();
        wait_for("the standby to follow", || {
            (self.ask("SELECT sync_state FROM pg_stat_replication") == "sync").then_some(())
        });
        standby
    }

    fn launch_on_a_free_port(&mut self) {
        // Another test may take the port before the server does.
        let started = (0..3).any(|_| {
            self.port = free_port();
            self.launch()
        });
        assert!(started, "postgres does not start: {}", self.log());
    }

    pub fn address(&self) -> SocketAddr {
        ([127, 0, 0, 1], self.port).into()
    }

    pub fn url(&self) -> String {
        url(self.address())
    }

    /// As in a crash, nothing is saved first.
    pub fn crash(&mut self) {
        if let Some(mut process) = self.process.take()
            && process.status().is_none()
        {
            process.signal(Signal::QUIT);
            process.wait();
        }
    }

    pub fn restart(&mut self) {
        self.crash();
        wait_for("the server to start again", || self.launch().then_some(()));
    }

    pub fn restart_with_backup(&mut self) -> Backup {
        self.crash();
        let backup = Backup::of(&self.data);
        self.restart();
        backup
    }

    pub fn restart_from(&mut self, backup: &Backup) {
        self.crash();
        backup.restore(&self.data);
        self.restart();
    }

    /// Writes a file in the data directory.
    pub fn put(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.data.join(name), contents).unwrap();
        hand_over(&self.data.join(name));
    }

    #[track_caller]
    pub fn ask(&self, sql: &str) -> String {
        ask(&self.url(), sql)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.data.with_extension("log")).unwrap()
    }

    /// Returns whether it came up.
    fn launch(&mut self) -> bool {
        self.put("postgresql.conf", format!("{SETTINGS}\nport = {}\n", self.port));
        let mut command = program("postgres", &self.data);
        command.args(["-D", "."]).envs(self.env.iter().cloned());
        let mut process = Process::start(&mut command, &self.data.with_extension("log"));
        let is_up = wait_for("the server to be ready", || {
            let state = fs::read_to_string(self.data.join("postmaster.pid")).unwrap_or_default();
            if process.status().is_some() { Some(false) } else { state.contains("\nready").then_some(true) }
        });
        self.process = Some(process);
        is_up
    }
}

impl Drop for Cluster {
    /// Unlike a kill, this ends its children first and frees its shared memory.
    fn drop(&mut self) {
        self.crash();
    }
}

pub fn url(address: SocketAddr) -> String {
    format!("postgres://cron@{address}/postgres")
}

/// Runs SQL as the administrator of the server in a store URL.
#[track_caller]
pub fn ask(url: &str, sql: &str) -> String {
    succeed(psql(url).args(["-c", sql]))
}

pub fn psql(url: &str) -> Command {
    let mut command = program("psql", Path::new("/"));
    command.args(["-XAtq", &url.replace("//cron@", "//postgres@")]);
    command
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// The servers refuse to run as root, so root runs them as nobody.
pub fn program(name: &str, dir: &Path) -> Command {
    let unpacked = repository().join(".tools/root");
    let places = [Path::new("/"), &unpacked].into_iter().flat_map(|root| {
        let versions = fs::read_dir(root.join("usr/lib/postgresql")).into_iter().flatten().flatten();
        versions.map(|version| version.path().join("bin")).chain([root.join("usr/sbin")])
    });
    let path = env::var_os("PATH").unwrap_or_default();
    let found = places.chain(env::split_paths(&path)).map(|place| place.join(name)).find(|file| file.exists());
    let mut command = Command::new(found.unwrap_or_else(|| panic!("{name} is missing; ./tests/run installs it")));
    let libraries = unpacked.join(format!("usr/lib/{}-linux-gnu", env::consts::ARCH));
    command.current_dir(dir).env_clear().env("LD_LIBRARY_PATH", libraries);
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

/// Makes it private to the user that [`program`] runs as.
fn hand_over(path: &Path) {
    fs::set_permissions(path, Permissions::from_mode(if path.is_dir() { 0o700 } else { 0o600 })).unwrap();
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}
