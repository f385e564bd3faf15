//! One MariaDB server for all tests, since setting one up takes seconds.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, mpsc};
use std::{env, fs, thread};

use rustix::process::geteuid;

use crate::harness::{Process, free_port, repository, wait_for};

/// Small, with no wait for a busy disk, and with defaults that careless SQL would trip over.
const SETTINGS: &str = "--bind-address=127.0.0.1 --skip-name-resolve --socket=mariadb.sock \
    --innodb-buffer-pool-size=16M --innodb-log-file-size=8M --innodb-flush-log-at-trx-commit=0 \
    --innodb-use-native-aio=0 --skip-sync-frm --default-time-zone=+02:00 --autocommit=0";

pub static PORT: LazyLock<u16> = LazyLock::new(|| {
    let (started, port) = mpsc::channel();
    // The server ends with the thread that started it, which ends with the tests.
    thread::spawn(move || {
        let dir = tempfile::tempdir().unwrap();
        set_up(dir.path());
        // Another test may take the port before the server does.
        let found = (0..3).find_map(|_| launch(dir.path()));
        let log = || fs::read_to_string(dir.path().join("server.log")).unwrap();
        let (_server, port) = found.unwrap_or_else(|| panic!("mariadbd does not start: {}", log()));
        started.send(port).unwrap();
        loop {
            thread::park();
        }
    });
    port.recv().expect("MariaDB has started")
});

/// Runs SQL as the administrator. Rows are lines, with `|` between values.
#[track_caller]
pub fn ask(database: &str, sql: &str) -> String {
    let mut client = program("bin/mariadb");
    client.args(["--host=127.0.0.1", &format!("--port={}", *PORT), "--user=root", "-BN", database]);
    succeed(client.args(["--default-character-set=utf8mb4", "--init-command=SET autocommit = 1", "-e", sql]))
        .replace('\t', "|")
}

fn set_up(dir: &Path) {
    let script = |name| fs::read_to_string(prefix().join("share/mysql").join(name)).unwrap();
    let scripts = ["mysql_system_tables.sql", "mysql_system_tables_data.sql"].map(script).concat();
    fs::write(dir.join("setup.sql"), format!("CREATE DATABASE mysql;\nUSE mysql;\n{scripts}")).unwrap();
    fs::create_dir(dir.join("data")).unwrap();
    succeed(server(dir).arg("--bootstrap").stdin(fs::File::open(dir.join("setup.sql")).unwrap()));
}

fn launch(dir: &Path) -> Option<(Process, u16)> {
    let (port, log) = (free_port(), dir.join("server.log"));
    let mut process = Process::start(server(dir).arg(format!("--port={port}")), &log);
    let is_up = wait_for("MariaDB to be ready", || match process.status() {
        Some(_) => Some(false),
        None => fs::read_to_string(&log).unwrap().contains("ready for connections").then_some(true),
    });
    is_up.then_some((process, port))
}

fn server(dir: &Path) -> Command {
    let mut server = program("sbin/mariadbd");
    let paths =
        [("lc-messages-dir", prefix().join("share/mysql")), ("datadir", dir.join("data")), ("tmpdir", dir.into())];
    server.args(paths.map(|(option, path)| format!("--{option}={}", path.display()))).args(SETTINGS.split(' '));
    server.args(geteuid().is_root().then_some("--user=root"));
    server
}

fn program(path: &str) -> Command {
    let mut command = Command::new(prefix().join(path));
    let libraries = prefix().join(format!("lib/{}-linux-gnu", env::consts::ARCH));
    command.env_clear().env("LD_LIBRARY_PATH", libraries).arg("--no-defaults");
    command
}

fn prefix() -> PathBuf {
    let prefixes = [repository().join(".tools/root/usr"), "/usr".into()];
    let found = prefixes.into_iter().find(|prefix| prefix.join("sbin/mariadbd").exists());
    found.expect("mariadbd is missing; ./tests/run installs it")
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
