//! Sends HTTP requests, only where an allow-list lets them go.
//!
//! [`Client::send`] makes one HTTP/1.1 request, and follows no redirect. Bodies stream. Dropping its future, or a
//! response that has not all come, closes the connection.
//!
//! | module | job |
//! |---|---|
//! | `origin` | a scheme, host and port, and the allow-list of those |
//! | `client` | one request, from its head to its response |
//! | `session` | what an attempt's requests share: their limits, and idle connections |
//! | `unread` | counts what the host holds of responses |
//! | `proxy` | which requests go through a proxy, and its tunnel |
//! | `connect`, `connection` | from an origin to a connection, and one exchange on it |
//! | `socket` | a socket that writes only while it may |
//! | `upload`, `download`, `idle_timeout` | bodies, and the timeouts that go with them |
//! | `span` | a request in a trace |
//! | `webhook` | a whole call to a URL that the operator named, with its signature |
//!
//! This crate is internal to the `wasmcron` binary: its Rust API may change in any release.

mod client;
mod connect;
mod connection;
mod download;
mod error;
mod idle_timeout;
mod origin;
mod proxy;
mod session;
mod socket;
mod span;
mod unread;
mod upload;
mod webhook;

pub use client::{Client, SecretHeader, Terms, Timeouts};
pub use download::Download;
pub use error::Error;
pub use hyper::body::{Body, Frame};
pub use hyper::{HeaderMap, Method, Request, Response, StatusCode, Uri, header};
pub use origin::{AllowList, Origin, Pattern};
pub use proxy::Proxies;
pub use session::Session;
pub use span::RequestSpan;
pub use wasmcron_net::Gate;
pub use webhook::{SigningKeys, WebhookRequest, WebhookResponse};
