//! One Redis or Valkey process.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use redis::{Client, Connection, FromRedisValue};

use crate::harness::{Process, free_port, repository, wait_for};

pub const REDIS: &str = "redis-server";
pub const VALKEY: &str = "valkey-server";

pub struct Node {
    program: &'static str,
    dir: PathBuf,
    settings: String,
    pub port: u16,
    /// Where the nodes of a cluster talk to each other.
    pub bus_port: u16,
    process: Option<Process>,
}

impl Node {
    /// `settings` are lines of a configuration file, in which `PORT` and `BUS` stand for free ports. If the
    /// first is one of Sentinel's, the process is a Sentinel.
    pub fn start(program: &'static str, dir: &Path, settings: &str) -> Node {
        fs::create_dir_all(dir).unwrap();
        let (dir, settings) = (dir.to_owned(), settings.to_owned());
        let mut node = Node { program, dir, settings, port: 0, bus_port: 0, process: None };
        // Another test may take a port before the server does.
        let started = (0..3).any(|_| {
            (node.port, node.bus_port) = (free_port(), free_port());
            node.launch()
        });
        assert!(started, "{program} does not start: {}", node.log());
        node
    }

    pub fn address(&self) -> SocketAddr {
        ([127, 0, 0, 1], self.port).into()
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn restart(&mut self) {
        self.kill();
        wait_for("the server to start again", || self.launch().then_some(()));
    }

    /// Runs a command as the administrator.
    #[track_caller]
    pub fn ask<T: FromRedisValue>(&self, command: &str) -> T {
        send(&mut self.connect().expect("the server is up"), command)
    }

    /// A number in `INFO`.
    pub fn figure(&self, name: &str) -> u64 {
        figure(&self.ask::<String>("INFO"), name)
    }

    /// Returns whether it came up.
    fn launch(&mut self) -> bool {
        let common = "bind 127.0.0.1\nport PORT\nunixsocket admin.sock\nsave ''\nalways-show-logo no";
        let settings = format!("{common}\n{}\n", self.settings);
        let settings = settings.replace(" PORT", &format!(" {}", self.port));
        fs::write(self.dir.join("server.conf"), settings.replace(" BUS", &format!(" {}", self.bus_port))).unwrap();

        let mut command = Command::new(locate(self.program));
        command.arg("./server.conf").current_dir(&self.dir).env("LD_LIBRARY_PATH", unpacked_libraries());
        command.args(self.settings.starts_with("sentinel ").then_some("--sentinel"));
        let mut process = Process::start(&mut command, &self.dir.with_extension("log"));
        let is_up = wait_for("the server to answer", || {
            let answers = || self.connect().is_some_and(|mut admin| redis::cmd("PING").exec(&mut admin).is_ok());
            if process.status().is_some() { Some(false) } else { answers().then_some(true) }
        });
        self.process = Some(process);
        is_up
    }

    fn connect(&self) -> Option<Connection> {
        Client::open(format!("unix://{}/admin.sock", self.dir.display())).unwrap().get_connection().ok()
    }

    fn log(&self) -> String {
        fs::read_to_string(self.dir.with_extension("log")).unwrap()
    }
}

/// Runs a command as the administrator of the server in a store URL.
#[track_caller]
pub fn ask<T: FromRedisValue>(url: &str, command: &str) -> T {
    send(&mut administer(url), command)
}

pub fn administer(url: &str) -> Connection {
    let address = url.rsplit_once('@').or(url.split_once("://")).unwrap().1;
    let address = address.split('?').next().unwrap();
    Client::open(format!("redis://{address}")).unwrap().get_connection().unwrap()
}

pub fn figure(info: &str, name: &str) -> u64 {
    info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.parse().ok()).unwrap()
}

#[track_caller]
fn send<T: FromRedisValue>(connection: &mut Connection, command: &str) -> T {
    redis::Cmd::new().arg(command.split_whitespace().collect::<Vec<_>>()).query(connection).expect(command)
}

fn locate(program: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let own = [repository().join(".tools/root/usr/bin"), repository().join(".tools/valkey/bin")];
    let found = env::split_paths(&path).chain(own).map(|dir| dir.join(program)).find(|file| file.exists());
    found.unwrap_or_else(|| panic!("{program} is missing; ./tests/run installs it"))
}

fn unpacked_libraries() -> OsString {
    repository().join(format!(".tools/root/usr/lib/{}-linux-gnu", env::consts::ARCH)).into()
}
