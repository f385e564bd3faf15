//! The sandbox, tested with handlers written in WebAssembly text, so that no wasm toolchain is needed.

mod cache;
mod fencing;
mod grants;
mod guests;
mod harness;
mod interfaces;
mod intl;
mod limits;
mod loading;
mod outcomes;
