//! One NATS server process.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use crate::harness::{Process, free_port, repository, wait_for};

pub struct Node {
    dir: PathBuf,
    settings: String,
    port: u16,
    process: Option<Process>,
}

impl Node {
    /// `settings` are lines of a configuration file. The server's files go into `dir`.
    pub fn start(dir: &Path, settings: &str) -> Node {
        fs::create_dir_all(dir).unwrap();
        let mut node = Node { dir: dir.to_owned(), settings: settings.to_owned(), port: 0, process: None };
        // Another test may take a port before the server does.
        let started = (0..3).any(|_| {
            node.port = free_port();
            node.launch()
        });
        assert!(started, "nats-server does not start: {}", node.log());
        node
    }

    pub fn address(&self) -> SocketAddr {
        ([127, 0, 0, 1], self.port).into()
    }

    pub fn url(&self) -> String {
        format!("nats://{}", self.address())
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn restart(&mut self) {
        self.kill();
        wait_for("the server to start again", || self.launch().then_some(()));
    }

    /// Sends a request without a login, and returns its reply, which must be no error.
    pub async fn ask(&self, subject: &str, body: impl Into<Vec<u8>>) -> Value {
        let client = async_nats::connect(self.url()).await.unwrap();
        let reply = client.request(subject.to_owned(), body.into().into()).await.unwrap();
        let reply: Value = serde_json::from_slice(&reply.payload).unwrap();
        assert_eq!(reply.get("error"), None);
        reply
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.dir.with_extension("log")).unwrap_or_default()
    }

    /// Returns whether it came up.
    fn launch(&mut self) -> bool {
        let settings = format!("listen: 127.0.0.1:{}\n{}\n", self.port, self.settings);
        fs::write(self.dir.join("server.conf"), settings).unwrap();
        let starts = || self.log().matches("Server is ready").count();
        let (before, mut command) = (starts(), Command::new(locate()));
        command.args(["--config", "server.conf"]).current_dir(&self.dir);
        let mut process = Process::start(&mut command, &self.dir.with_extension("log"));
        let is_up = wait_for("the server to answer", || {
            if process.status().is_some() { Some(false) } else { (starts() > before).then_some(true) }
        });
        self.process = Some(process);
        is_up
    }
}

fn locate() -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let others = ["/usr/sbin".into(), repository().join(".tools/root/usr/sbin")];
    let found = env::split_paths(&path).chain(others).map(|dir| dir.join("nats-server")).find(|file| file.exists());
    found.expect("nats-server is missing; ./tests/run nats installs it")
}
