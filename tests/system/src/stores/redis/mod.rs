//! Redis. The conformance and fault suites run as a user with the documented least privileges, in database 3.

mod durability;
mod limits;
mod losses;
mod refusals;
mod sentinel;
pub mod server;
mod tls;
mod upgrade;

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::{fs, thread};

use tempfile::TempDir;
use wasmcron_store::Store;
use wasmcron_store::conformance::Site;

use self::server::{Node, REDIS};
use crate::cases::whole_suite;
use crate::harness::{Networked, Process, Server, wait_until, wasmcron};

/// As docs/stores.md lists them.
pub const LEAST_PRIVILEGES: &str = "~wasmcron:* +eval +evalsha +info +select +time +get +set +unlink \
    +hkeys +hmget +hset +hdel +scard +smembers +srandmember +sadd +srem +zlexcount +zrange +zadd +zrem";

/// The user's password is `hunter2/@`.
pub const LOGIN: &str = "cron:hunter2%2F%40";

pub fn durable_with_user() -> String {
    format!("appendonly yes\nuser cron on >hunter2/@ {LEAST_PRIVILEGES}")
}

pub struct Redis(Node);

impl Server for Redis {
    fn start(dir: &Path) -> Redis {
        Redis(Node::start(REDIS, &dir.join("redis"), &durable_with_user()))
    }

    fn address(&self) -> SocketAddr {
        self.0.address()
    }

    fn url(&self, address: SocketAddr) -> String {
        format!("redis://{LOGIN}@{address}/3")
    }

    fn restart(&mut self) {
        self.0.restart();
    }
}

whole_suite!(Networked<Redis>);
crate::cases::distant_suite!(Redis);
crate::cases::distant_operator_suite!(Redis);

mod conformance {
    wasmcron_store::conformance_suite!(super::serve::<super::Redis>());
}

/// A server's URL, and what keeps it running.
pub fn serve<S: Server>() -> (String, (S, TempDir)) {
    let dir = tempfile::tempdir().unwrap();
    let server = S::start(dir.path());
    (server.url(server.address()), (server, dir))
}

/// A server with an append-only file, and these settings.
fn redis(settings: &str) -> (Node, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    (Node::start(REDIS, &dir.path().join("redis"), &format!("appendonly yes\n{settings}")), dir)
}

/// A namespace's store, and the prefix of its keys.
async fn open(url: &str) -> (Arc<dyn Store>, String) {
    let site = Site::new(url);
    (site.open().await, format!("wasmcron:{{{}}}:", site.options.namespace))
}

/// The real binary, as a host with no jobs.
pub struct Host {
    process: Process,
    dir: TempDir,
}

impl Host {
    pub fn start(url: &str) -> Host {
        Host::start_with(&mut wasmcron(), url)
    }

    pub fn start_with(command: &mut Command, url: &str) -> Host {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("jobs")).unwrap();
        command.current_dir(dir.path()).args(["run", "--store", url]);
        Host { process: Process::start(command, &dir.path().join("host.log")), dir }
    }

    /// On a machine whose system trusts this CA.
    pub fn trusting(ca: &str, url: &str) -> Host {
        Host::start_with(wasmcron().env("SSL_CERT_FILE", ca), url)
    }

    /// Returns its log.
    #[track_caller]
    pub fn assert_joins(mut self) -> String {
        wait_until("the host to join", || {
            assert_eq!(self.process.status(), None, "{}", self.log());
            self.log().contains("joined")
        });
        self.log()
    }

    /// It ends with status 1 and one line, which holds these words.
    #[track_caller]
    pub fn assert_refused(self, words: &str) {
        self.assert_ends(1, words);
    }

    /// The same with status 2, for a URL that is at fault.
    #[track_caller]
    pub fn assert_invalid(self, words: &str) {
        self.assert_ends(2, words);
    }

    #[track_caller]
    fn assert_ends(mut self, code: i32, words: &str) {
        let (status, log) = (self.process.wait(), self.log());
        assert!(status.code() == Some(code) && log.lines().count() == 1 && log.contains(words), "{status}: {log}");
    }

    fn log(&self) -> String {
        let log = fs::read_to_string(self.dir.path().join("host.log")).unwrap();
        assert!(!log.contains("hunter2"), "a password was printed: {log}");
        log
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", fs::read_to_string(self.dir.path().join("host.log")).unwrap_or_default());
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_wake_up_reaches_its_namespace_if_the_user_may_send_and_hear_it() {
    let (url, _server) = serve::<Redis>();
    assert_eq!(super::wake_ups::first_heard(&url).await, None);
    for (rights, heard) in [("+subscribe", None), ("+publish +subscribe", Some("it's mine"))] {
        let (node, _dir) = redis(&format!("{} &wasmcron:* {rights}", durable_with_user()));
        let url = format!("redis://{LOGIN}@{}/3", node.address());
        assert_eq!(super::wake_ups::first_heard(&url).await.as_deref(), heard);
    }
}
