//! What the rest of the host knows of WebAssembly. The sandbox implements both traits.

use std::fmt::Debug;
use std::sync::Arc;

use crate::Runnable;

/// A compiled handler. Its code stays loaded until it is dropped.
pub trait Handler: Runnable + Debug {
    /// The SHA-256 of the file, in hexadecimal.
    fn digest(&self) -> &str;

    /// The job-file text that the handler declares.
    fn defaults(&self) -> Option<&str>;
}

pub trait Compiler: Send + Sync {
    /// Blocks, for seconds if the file is large. It calls `on_start` first, unless the code is cached on disk.
    ///
    /// The error is one line that names the fix, but not the file.
    fn compile(&self, wasm: &[u8], on_start: &mut dyn FnMut()) -> Result<Arc<dyn Handler>, String>;
}
