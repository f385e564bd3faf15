//! Drives the production protocol through seeded faults. `docs/simulator.md` is the manual.
//!
//! - [`World`]: hosts, their handlers, an operator, a network and a store, on one virtual clock.
//! - `judge`: holds what handlers do and what lands in the store against the promises.
//! - [`simulate`]: one seed, which picks a fleet, torments it, and waits for it to settle.
//!
//! This crate only tests the `wasmcron` binary: its Rust API may change in any release.

mod batch;
mod chaos;
mod coverage;
mod dice;
mod judge;
mod settle;
mod setup;
mod violation;
mod world;

pub use batch::{Batch, Failure, Report, run_batch, simulate};
pub use coverage::{Branch, Coverage};
pub use judge::JobState;
pub use setup::{Handler, HostSettings, Job, Keeps, SINK, in_zone};
pub use violation::{Check, Checked, Violation};
pub use world::{Answer, Command, Cut, Durable, Link, Started, Weather, World};

use std::time::Duration;

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}
