//! A blocking HTTP client. The job file must list each origin in `allow.http`.
//!
//! ```no_run
//! # fn run(ctx: wasmcron_sdk::Context) -> wasmcron_sdk::Result {
//! use wasmcron_sdk::http;
//!
//! let request = http::get("https://api.example.com/orders").query("since", ctx.slot());
//! let orders = request.bearer(ctx.secret("api_key")?).send()?.error_for_status()?.text()?;
//! # Ok(()) }
//! ```
//!
//! An error names the method and the origin. It never holds a path, a query or a header, which may be secret.

mod request;
mod response;
mod url;
#[cfg(target_family = "wasm")]
mod wasi;

pub use request::Request;
pub use response::Response;

#[cfg(not(target_family = "wasm"))]
use crate::testing::exchange;
#[cfg(not(target_family = "wasm"))]
pub(crate) use request::{Body, Head};
#[cfg(target_family = "wasm")]
use wasi::exchange;

pub fn get(url: impl Into<String>) -> Request<'static> {
    Request::new("GET", url)
}

pub fn post(url: impl Into<String>) -> Request<'static> {
    Request::new("POST", url)
}

pub fn put(url: impl Into<String>) -> Request<'static> {
    Request::new("PUT", url)
}

pub fn patch(url: impl Into<String>) -> Request<'static> {
    Request::new("PATCH", url)
}

pub fn delete(url: impl Into<String>) -> Request<'static> {
    Request::new("DELETE", url)
}

/// Names and values, in order.
pub(crate) type Headers = Vec<(String, String)>;

pub(crate) fn header<'a>(headers: &'a Headers, name: &str) -> Option<&'a str> {
    headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
}
