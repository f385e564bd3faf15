//! Crontabs and Kubernetes CronJobs in, job files out. Nothing here does I/O.
//!
//! This crate is internal to the `wasmcron` binary: its Rust API may change in any release.

pub mod crontab;
mod days;
pub mod k8s;
mod names;
mod toml_writer;

pub use names::Names;

pub const MAX_INPUT_BYTES: usize = 8 << 20;

#[derive(Debug, Default)]
pub struct Import {
    pub files: Vec<File>,
    pub jobs: Vec<String>,
    /// What was not carried over, or now behaves differently.
    pub notes: Vec<Remark>,
}

#[derive(Debug)]
pub struct File {
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// A line's number, or an object's name.
    pub place: String,
    pub message: String,
}

impl Remark {
    fn new(place: impl ToString, message: impl Into<String>) -> Remark {
        Remark { place: place.to_string(), message: message.into() }
    }
}
