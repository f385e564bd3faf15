//! Files fail with WASI's codes, which go to the handler as they are.

pub use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

pub type Result<T = ()> = std::result::Result<T, ErrorCode>;
