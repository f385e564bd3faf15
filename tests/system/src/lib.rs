//! Tests with real processes, signals, handlers and store servers. Run them with `./tests/run [STORE|GROUP]`.
//!
//! | folder | holds |
//! |---|---|
//! | `harness` | a fleet of real hosts, and the means to hurt it |
//! | `cases` | the tests, written once for any store and judged from what handlers wrote |
//! | `stores` | one file for each store, which names the cases that run on it |
//! | `groups` | tests of what is the same on every store, such as HTTP |
//!
//! `TEST_BINARY` names another `wasmcron` to test than the debug build. The tests need Linux.
//!
//! This crate is internal: its Rust API may change in any release.

pub mod harness;

#[cfg(test)]
mod cases;
#[cfg(test)]
mod groups;
#[cfg(test)]
mod stores;
