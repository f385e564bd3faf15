//! Write wasmcron handlers in Rust.
