//! Tests of what is the same on every store. Those that need a fleet use [`Sqlite`](crate::stores::sqlite::Sqlite).
//!
//! To add a group, write a module here. In `./tests/run`, put its name in `TEST_GROUPS` and give it a `prepare_`
//! function.

mod files;
pub mod fixtures;
mod http;
mod kinds;
mod languages;
mod libraries;
mod operations;
mod outbox;
mod sockets;
pub mod sql;
