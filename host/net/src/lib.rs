//! Opens TCP and TLS connections, only where an allow-list lets them go. HTTP and a handler's sockets both rest on it.
//!
//! | module | job |
//! |---|---|
//! | `endpoint` | the one spelling of a host and a port |
//! | `allow` | which names and addresses may be reached |
//! | `dial` | from a name to a connected socket |
//! | `quota` | one attempt's part of the lookups and the file descriptors |
//! | `descriptors` | waiting while the process has none left |
//! | `tls` | whom to trust, and what a handshake offers |
//! | `connection` | a socket that never blocks, can turn to TLS, and writes only while it may |
//!
//! This crate is internal to the `wasmcron` binary: its Rust API may change in any release.

mod allow;
mod connection;
mod descriptors;
mod dial;
mod endpoint;
mod quota;
pub mod tls;

pub use allow::{AllowList, Destination, Pattern};
pub use connection::{Connection, Failure, SocketOptions};
pub use descriptors::{descriptor_pause, lacks_descriptors};
pub use dial::{CONNECT_TIMEOUT, Gate, dial, look_up, pass};
pub use endpoint::{Endpoint, Host};
pub use quota::{Descriptors, Quota};
