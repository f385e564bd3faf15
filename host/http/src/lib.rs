//! Sends HTTP requests, only where an allow-list lets them go.
//!
//! [`Client::send`] makes one HTTP/1.1 request on a connection of its own, and follows no redirect. Bodies stream.
//! Dropping its future, or the response, closes the connection.
//!
//! | module | job |
//! |---|---|
//! | `origin` | a scheme, host and port, and the allow-list of those |
//! | `client` | one request, from its head to its response |
//! | `connect` | from an origin to a stream |
//! | `socket` | a socket that writes only while it may |
//! | `body` | bodies, and the timeouts that go with them |
//! | `webhook` | a whole call to a URL that the operator named, with its signature |
//!
//! This crate is internal to the `wasmcron` binary: its Rust API may change in any release.

mod body;
mod client;
mod connect;
mod error;
mod origin;
mod socket;
mod webhook;

pub use body::Download;
pub use client::{Client, Terms, Timeouts};
pub use error::Error;
pub use hyper::body::{Body, Frame};
pub use hyper::{HeaderMap, Method, Request, Response, StatusCode, Uri, header};
pub use origin::{AllowList, Origin, Pattern};
pub use wasmcron_net::Gate;
pub use webhook::{Answer, Call, SigningKeys};
