//! Every scheduling decision, as pure state machines: events and time in, requests and commands out.
//!
//! Nothing here reads a clock, draws a random number or does I/O, so the simulator drives the very
//! code that production runs.
//!
//! - [`stored`]: the records as a store holds them.
//! - `job`: the next write to one job's cursor. Every policy lives here.
//! - [`Node`]: one host's view of the store, and which transactions it writes when.
//! - [`client`]: what operators and handlers ask for, and the chores that take many requests.
//! - [`migration`], [`backup`]: a whole namespace, from the last format or from another store.
//! - [`outbox`]: the rows of an application's table, each carried out exactly once.
//! - [`Keeper`]: one host's lease, apart from the node so that nothing can starve it.
//! - [`DeploymentsEdit`]: the next write to the jobs that are deployed through the store.
//!
//! This crate is internal to the `wasmcron` binary: its Rust API may change in any release.

pub mod backup;
pub mod client;
mod deployments;
mod ids;
mod job;
mod keeper;
pub mod migration;
mod node;
pub mod outbox;
mod policy;
mod read;
mod revisions;
pub mod stored;
mod write_limit;

use std::time::Duration;

pub use deployments::DeploymentsEdit;
pub use ids::{HostId, Identity, Tokens, child_key, is_uuid, ping_id};
pub use job::{Backfill, MAX_WAITING, Ping, Refusal, Signal};
pub use keeper::{Keeper, KeeperOutput, Loss};
pub use node::{
    AttemptId, Effect, Event, Idling, LONGEST_REST, Node, NodeSettings, Notice, Reply, Request, RequestId, Save,
    SaveError, Start, StoreFailed, Verdict, kept_places, retry_delay,
};
pub use policy::{Alerting, Definition, Keep, Labels, Missed, Overlap, Policy, Rate, Route, Shards};
pub use read::{Found, Read};

/// The store's clock may step this far, either way, without anything being done about it.
pub const CLOCK_TOLERANCE: Duration = Duration::from_secs(30);

/// A reading of a host's own monotonic clock, which must keep running while the machine sleeps.
pub type Uptime = Duration;
