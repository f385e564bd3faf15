//! Runs one attempt in a fresh, limited WebAssembly instance.
