//! Every scheduling decision, as pure state machines: events and time in, requests and commands out.
//!
//! Nothing here reads a clock, draws a random number or does I/O, so the simulator drives the very
//! code that production runs.
//!
//! - [`stored`]: the records as a store holds them.
//! - [`Draft`]: the next write to one job. Every policy lives here.
//! - [`Node`]: one host's view of the store, and which drafts it writes when.
//! - [`Keeper`]: one host's lease, apart from the node so that nothing can starve it.
//!
//! This crate is internal to the `wasmcron` binary: its Rust API may change in any release.

mod ids;
mod job;
mod keeper;
mod node;
mod policy;
pub mod stored;
mod write_limit;

pub use ids::{HostId, Tokens, child_run_id, is_uuid, keyed_run_id, ping_id, slot_run_id};
pub use job::{Backfill, Draft, Inbox, MAX_WAITING, Ping, Refusal, Signal};
pub use keeper::{Keeper, KeeperOutput, Loss};
pub use node::{
    AttemptId, Command, Event, Node, NodeSettings, Notice, Reply, Request, RequestId, Save, SaveError, Start,
    StoreFailed, Verdict, kept_places, retry_delay,
};
pub use policy::{Alerting, Definition, Labels, Missed, Overlap, Policy, Rate, Route, Shards};

/// A reading of a host's own monotonic clock, which must keep running while the machine sleeps.
pub type Uptime = std::time::Duration;
