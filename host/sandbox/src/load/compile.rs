//! From WebAssembly to native code.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::panic::{AssertUnwindSafe, catch_unwind};

use wasmtime::Engine;
use wasmtime::component::Component;

use super::binary::Binary;
use super::error::LoadError;
use crate::os;

/// Native code, fresh from the compiler or verified by the cache.
pub struct Code {
    pub bytes: Vec<u8>,
    /// A cache file that starts with the same bytes.
    pub file: Option<File>,
}

impl Code {
    /// Mapping the file keeps in memory only the code that runs, once for all engines and processes.
    /// That fails on a file system that is mounted `noexec`; then the bytes are copied.
    #[allow(unsafe_code)]
    pub fn load(&self, engine: &Engine) -> wasmtime::Result<Component> {
        if let Some(file) = &self.file {
            // SAFETY: this is the very file that was verified, whatever has become of its name. Only this user can
            // write to it, and the cache replaces files but never changes one.
            let mapped = unsafe { Component::deserialize_file(engine, format!("/dev/fd/{}", file.as_raw_fd())) };
            if mapped.is_ok() {
                return mapped;
            }
        }
        // SAFETY: the bytes are the output of `precompile_component`. At most a memory's first contents differ.
        unsafe { Component::deserialize(engine, &self.bytes) }
    }
}

/// Uses every core, on threads that give way to the rest of the host and end with the compilation.
pub fn compile(engine: &Engine, binary: &Binary) -> Result<Code, LoadError> {
    let threads = rayon::ThreadPoolBuilder::new()
        .thread_name(|_| "compile".to_owned())
        .stack_size(8 << 20)
        .start_handler(|_| os::lower_thread_priority())
        .build()
        .map_err(|error| LoadError::new(format_args!("cannot start the compiler's threads: {error}")))?;

    let compile = || {
        engine.precompile_component(&binary.to_component()?).map_err(|error| {
            let cause = error.root_cause();
            LoadError::new(format_args!("the file does not compile ({cause}); copy it again, or rebuild it"))
        })
    };
    let bytes = catch_unwind(AssertUnwindSafe(|| threads.install(compile)))
        .map_err(|_| LoadError::new("the compiler crashed on this file; rebuild it with another toolchain"))??;
    Ok(Code { bytes, file: None })
}
