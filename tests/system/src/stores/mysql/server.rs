//! MariaDB servers.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use rustix::process::geteuid;
use tempfile::TempDir;

use crate::harness::{Process, free_port, repository, start_lasting, wait_for};

/// Small, and with no wait for a busy disk. A kill of the server alone still loses nothing.
pub const SETTINGS: &str = "--bind-address=127.0.0.1 --skip-name-resolve --socket=server.sock --max-connections=500 \
    --innodb-buffer-pool-size=32M --innodb-flush-log-at-trx-commit=2 \
    --innodb-use-native-aio=0";

/// Defaults that careless SQL would trip over.
pub const TRAPS: &str = "--default-time-zone=+02:00 --autocommit=0";

/// The user `cron` has the documented least privileges, in a database that ignores case and accents.
pub const USERS: &str = "
    CREATE DATABASE cron CHARACTER SET latin1;
    CREATE USER cron@'127.0.0.1' IDENTIFIED BY 'hunter2/@';
    GRANT SELECT, INSERT, UPDATE, DELETE, EXECUTE, CREATE, CREATE ROUTINE ON cron.* TO cron@'127.0.0.1'";

/// A new data directory. Making one takes longer than most tests do.
static EMPTY: LazyLock<TempDir> = LazyLock::new(|| {
    let dir = tempfile::tempdir().unwrap();
    let script = |name| fs::read_to_string(prefix().join("share/mysql").join(name)).unwrap();
    let scripts = ["mysql_system_tables.sql", "mysql_system_tables_data.sql"].map(script).concat();
    let setup = dir.path().join("setup.sql");
    fs::write(&setup, format!("CREATE DATABASE mysql;\nUSE mysql;\n{scripts}")).unwrap();
    fs::create_dir(dir.path().join("data")).unwrap();
    succeed(server(dir.path()).arg("--bootstrap").stdin(fs::File::open(setup).unwrap()));
    dir
});

/// One server for all tests that leave it alone.
pub static SHARED: LazyLock<Client> = LazyLock::new(|| {
    static SERVER: LazyLock<Mariadb> = LazyLock::new(|| start_lasting(Mariadb::start));
    SERVER.client
});

pub struct Mariadb {
    pub client: Client,
    /// For the next start.
    pub options: Vec<String>,
    dir: PathBuf,
    process: Option<Process>,
}

impl Mariadb {
    pub fn start(dir: &Path) -> Mariadb {
        succeed(Command::new("cp").arg("-r").arg(EMPTY.path().join("data")).arg(dir));
        let mut server = Mariadb { client: Client { port: 0 }, options: vec![], dir: dir.to_owned(), process: None };
        // Another test may take the port before the server does.
        let started = (0..3).any(|_| {
            server.client.port = free_port();
            server.launch()
        });
        assert!(started, "mariadbd does not start: {}", server.log());
        server.client.ask("mysql", USERS);
        server
    }

    /// As in a crash, nothing is saved first.
    pub fn restart(&mut self) {
        self.process = None;
        wait_for("the server to start again", || self.launch().then_some(()));
    }

    fn log(&self) -> String {
        fs::read_to_string(self.dir.join("mariadb.log")).unwrap_or_default()
    }

    /// Returns whether it came up.
    fn launch(&mut self) -> bool {
        let (mut command, old_log) = (server(&self.dir), self.log().len());
        command.arg(format!("--port={}", self.client.port)).args(&self.options);
        let mut process = Process::start(&mut command, &self.dir.join("mariadb.log"));
        let is_up = wait_for("MariaDB to be ready", || match process.status() {
            Some(_) => Some(false),
            None => self.log()[old_log..].contains("ready for connections").then_some(true),
        });
        self.process = Some(process);
        is_up
    }
}

/// The administrator's way to a server.
#[derive(Clone, Copy)]
pub struct Client {
    pub port: u16,
}

impl Client {
    /// For the server in a store URL.
    pub fn of(url: &str) -> Client {
        Client { port: url.trim_end_matches("/cron").rsplit(':').next().unwrap().parse().unwrap() }
    }

    pub fn address(self) -> SocketAddr {
        ([127, 0, 0, 1], self.port).into()
    }

    pub fn url(self) -> String {
        url(self.address())
    }

    pub fn program(self, name: &str) -> Command {
        let mut client = program(&format!("bin/{name}"));
        client.args(["--host=127.0.0.1", &format!("--port={}", self.port), "--user=root"]);
        client.arg("--default-character-set=utf8mb4");
        client
    }

    pub fn command(self, database: &str) -> Command {
        let mut client = self.program("mariadb");
        client.args(["--init-command=SET autocommit = 1", "-BN", database]);
        client
    }

    /// Rows are lines, with `|` between values.
    #[track_caller]
    pub fn ask(self, database: &str, sql: &str) -> String {
        succeed(self.command(database).args(["-e", sql])).replace('\t', "|")
    }
}

pub fn url(address: SocketAddr) -> String {
    format!("mysql://cron:hunter2%2F%40@{address}/cron")
}

fn server(dir: &Path) -> Command {
    let mut server = program("sbin/mariadbd");
    let paths =
        [("lc-messages-dir", prefix().join("share/mysql")), ("datadir", dir.join("data")), ("tmpdir", dir.into())];
    server.args(paths.map(|(option, path)| format!("--{option}={}", path.display())));
    server.args(["--innodb-log-file-size=16M", "--skip-sync-frm"]);
    server.args(SETTINGS.split(' ')).args(TRAPS.split(' ')).args(geteuid().is_root().then_some("--user=root"));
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
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
