//! Source in, a handler's `.wasm` out, with nothing but the language's own toolchain.
//!
//! - `languages` has a module per language, each behind the trait `Toolchain`.
//! - `project` is a handler's source directory, and `template` starts one.
//! - `embedded` holds the WIT package, the SDKs and the templates.
//! - `tool` runs other programs, `files` writes files whole, and `sections` and `defaults` add to a handler.
//! - `sources` tells when a project has changed.
//!
//! This crate is internal to the `wasmcron` binary: its Rust API may change in any release.

mod defaults;
mod embedded;
mod error;
mod files;
mod job_file;
mod languages;
mod project;
mod sections;
mod sources;
mod template;
mod tool;

pub use error::{Error, Result};
pub use languages::Language;
pub use project::{Built, Project};
pub use sections::{add_deflated_file, add_file};
pub use sources::Sources;
pub use template::create;
