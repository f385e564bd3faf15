//! Pools, transactions and exactly-once steps on users' databases. It knows nothing of WebAssembly.
//!
//! A host has one [`Pools`]. Each attempt opens a [`Session`] on it, and dropping that ends all that the attempt began.
//!
//! | module | job |
//! |---|---|
//! | `session` | what one attempt may do |
//! | `statement` | which statements would break a transaction, or be lost outside of one |
//! | `script` | cuts a job file's SQL into statements, and binds parameters by name |
//! | `transaction` | keeps a transaction whole, and alive for as long as the host is |
//! | `cursor`, `spool` | results of any length, read in pieces |
//! | `steps` | the markers of exactly-once steps |
//! | `leftovers` | ends the statements that earlier attempts left running |
//! | `pool`, `loan` | who gets a connection, and what becomes of it afterwards |
//! | `link` | one connection for the host's own work, as on an outbox |
//! | `dialects` | Postgres, MySQL and SQLite behind one trait |
//! | `caller`, `address` | who runs a statement, and on which database |
//! | `bounds` | every limit |
//!
//! This crate is internal to the `wasmcron` binary: its Rust API may change in any release.

mod address;
mod bounds;
mod caller;
mod cursor;
mod dialects;
mod error;
mod leftovers;
mod link;
mod loan;
mod pool;
mod reply;
pub mod script;
mod session;
mod spool;
mod statement;
mod steps;
mod transaction;
mod value;

pub use address::Dialect;
pub use caller::{Caller, Trace};
pub use error::Error;
pub use link::Link;
pub use pool::Pools;
pub use reply::{Reply, Rows};
pub use session::{On, Session};
pub use value::{Array, Value};
use wasmcron_net::Gate;
