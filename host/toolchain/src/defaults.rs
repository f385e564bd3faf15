//! Declared defaults, for languages whose compilers cannot write a custom section.

/// Appends job-file TOML to a module or a component.
pub fn declare(wasm: &mut Vec<u8>, toml: &str) {
    if !toml.is_empty() {
        crate::sections::append(wasm, "wasmcron.defaults", toml.as_bytes());
    }
}
