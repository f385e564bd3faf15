//! MySQL itself, where `mysql` has MariaDB. It is slow to start, so only the cases that may restart it have their own.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rustix::process::geteuid;
use tempfile::TempDir;

use super::mysql::server::{SETTINGS, TRAPS, USERS, succeed, url};
use crate::cases::{core_suite, distant_suite, further_suite};
use crate::harness::{Networked, Process, Server, free_port, repository, start_lasting, wait_for};

static EMPTY: LazyLock<TempDir> = LazyLock::new(|| {
    let dir = tempfile::tempdir().unwrap();
    let users = dir.path().join("users.sql");
    fs::write(&users, format!("{USERS};\n")).unwrap();
    succeed(mysqld(dir.path()).arg("--initialize-insecure").arg(format!("--init-file={}", users.display())));
    dir
});

static SHARED: LazyLock<Mysql> = LazyLock::new(|| start_lasting(Mysql::start));

fn mysqld(dir: &Path) -> Command {
    let program = repository().join(".tools/mysql/bin/mysqld");
    assert!(program.exists(), "mysqld is missing; ./tests/run mysql-server installs it");
    let mut server = Command::new(program);
    server.arg("--no-defaults").arg(format!("--datadir={}/data", dir.display()));
    server.args(SETTINGS.split(' ')).args(TRAPS.split(' ')).args(geteuid().is_root().then_some("--user=root"));
    server.args(["--mysqlx=off", "--performance-schema=off", "--sync-binlog=0"]);
    server
}

struct Mysql {
    address: SocketAddr,
    dir: PathBuf,
    process: Option<Process>,
}

impl Mysql {
    /// Returns whether it came up.
    fn launch(&mut self) -> bool {
        let log = self.dir.join("mysqld.log");
        let starts = || fs::read_to_string(&log).unwrap_or_default().matches("ready for connections").count();
        let before = starts();
        let mut process = Process::start(mysqld(&self.dir).arg(format!("--port={}", self.address.port())), &log);
        let is_up = wait_for("MySQL to be ready", || match process.status() {
            Some(_) => Some(false),
            None => (starts() > before).then_some(true),
        });
        self.process = Some(process);
        is_up
    }
}

impl Server for Mysql {
    fn start(dir: &Path) -> Mysql {
        succeed(Command::new("cp").arg("-r").arg(EMPTY.path().join("data")).arg(dir));
        // Another test may take the port before the server does.
        let mut servers =
            (0..3).map(|_| Mysql { address: ([127, 0, 0, 1], free_port()).into(), dir: dir.into(), process: None });
        let started = servers.find_map(|mut server| server.launch().then_some(server));
        started.unwrap_or_else(|| panic!("mysqld does not start: {:?}", fs::read_to_string(dir.join("mysqld.log"))))
    }

    fn address(&self) -> SocketAddr {
        self.address
    }

    fn url(&self, address: SocketAddr) -> String {
        url(address)
    }

    fn restart(&mut self) {
        self.process = None;
        wait_for("the server to start again", || self.launch().then_some(()));
    }
}

struct Shared(SocketAddr);

impl Server for Shared {
    fn start(_: &Path) -> Shared {
        Shared(SHARED.address)
    }

    fn address(&self) -> SocketAddr {
        self.0
    }

    fn url(&self, address: SocketAddr) -> String {
        url(address)
    }

    fn restart(&mut self) {
        panic!("a case that restarts its store needs a server of its own");
    }
}

core_suite!(Networked<Mysql>);
further_suite!(Networked<Shared>);
distant_suite!(Shared);

mod conformance {
    wasmcron_store::conformance_suite!((super::url(super::SHARED.address), ()));
}
