//! A stand-in for libSQL server (`sqld`), which no registry packages: Hrana 3 as JSON over HTTP, on real SQLite.
//!
//! It is as strict as `sqld` 0.24 in what a client can get wrong, and uses the same message types and SQL parser.
//!
//! | file | holds |
//! |---|---|
//! | `listener`, `http` | connections, TLS and HTTP/1.1 |
//! | `endpoints` | tokens, pipelines and cursors |
//! | `streams` | batons, expiry and the limit on open streams |
//! | `batch`, `filter` | statements in turn; which of them are allowed |
//! | `sqlite` | the database |
//!
//! It has no replicas, namespaces, JWTs, WebSockets, Protobuf, stored SQL, conditions or named arguments.
//!
//! This crate is internal: its Rust API may change in any release.

mod batch;
mod endpoints;
mod filter;
mod http;
mod listener;
mod sqlite;
mod streams;

use std::path::PathBuf;
use std::time::Duration;

pub use listener::Server;

#[derive(Clone)]
pub struct Settings {
    pub database: PathBuf,
    /// With none, anyone may write.
    pub tokens: Vec<(String, Access)>,
    /// The PEM files of a certificate and its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// `PRAGMA synchronous`.
    pub synchronous: &'static str,
    /// The most bytes in a value or a row.
    pub max_row_size: i32,
    /// The most pages that the database may have.
    pub max_pages: u32,
    pub stream_expiry: Duration,
    /// As when a quota is used up.
    pub block_writes: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

impl Settings {
    /// The defaults of `sqld`.
    pub fn new(database: PathBuf) -> Settings {
        Settings {
            database,
            tokens: vec![],
            tls: None,
            synchronous: "NORMAL",
            max_row_size: 5_000_000,
            max_pages: u32::MAX - 1,
            stream_expiry: Duration::from_secs(10),
            block_writes: false,
        }
    }
}

/// What a server has seen since it last started.
#[derive(Clone, Copy, Debug)]
pub struct Counts {
    pub connections: usize,
    pub requests: usize,
    pub open_streams: usize,
}
