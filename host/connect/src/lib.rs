//! Reads a database's URL, with safe defaults. The store and handlers' SQL share it, so both take the same URLs.
//!
//! | module | job |
//! |---|---|
//! | `parts` | takes a URL apart, and words the refusal of an option |
//! | `postgres`, `mysql` | what the parts mean |
//! | `tls` | how far a server is verified, against which authorities, and what to do if that fails |
//! | `failover` | finds the server that fits, among several |
//! | `file` | creates a SQLite database for its owner alone |

pub mod failover;
pub mod file;
#[cfg(feature = "mysql")]
pub mod mysql;
pub mod parts;
pub mod postgres;
pub mod tls;
