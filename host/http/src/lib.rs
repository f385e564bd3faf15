//! Sends HTTP requests, only where an allow-list lets them go.
//!
//! [`Client::send`] makes one HTTP/1.1 request on a connection of its own, and follows no redirect. Bodies stream.
//! Dropping its future, or the response, closes the connection.
//!
//! | module | job |
//! |---|---|
//! | `origin` | the one spelling of a scheme, host and port |
//! | `allow` | which origins and addresses a request may reach |
//! | `client` | one request, from its head to its response |
//! | `connect` | from a name to a socket that writes only while it may |
//! | `tls` | whom to trust, and the handshake |
//! | `body` | bodies, and the timeouts that go with them |
//! | `webhook` | a whole call to a URL that the operator named, with its signature |
//!
//! This crate is internal to the `wasmcron` binary: its Rust API may change in any release.

mod allow;
mod body;
mod client;
mod connect;
mod error;
mod origin;
mod tls;
mod webhook;

pub use allow::{AllowList, Pattern};
pub use body::Download;
pub use client::{Client, Gate, Terms, Timeouts};
pub use error::Error;
pub use hyper::body::{Body, Frame};
pub use hyper::{HeaderMap, Method, Request, Response, StatusCode, Uri, header};
pub use origin::Origin;
pub use webhook::{Answer, Call, SigningKeys};
