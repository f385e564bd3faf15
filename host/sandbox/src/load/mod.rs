//! From the bytes of a `.wasm` file to a handler that is ready to run.

mod binary;
mod cache;
mod compile;
mod link;
mod preview_1;
mod template;

use std::fmt;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

pub use cache::{Cache, default_cache_dir};
pub use link::Entry;

use crate::engines::{self, Engines};
use crate::files::Bundle;
use crate::os;
use binary::Binary;
use compile::Code;
use template::Template;

/// Why a file is no handler: one line that names the fix, but not the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(String);

impl LoadError {
    /// Messages quote names from the file, and other crates' errors of several lines.
    fn new(message: impl fmt::Display) -> LoadError {
        LoadError(crate::run::error_line(&message.to_string()))
    }
}

/// A compiled and linked handler. Clones share the code, which stays loaded until the last of them is dropped.
#[derive(Clone)]
pub struct Handler(Arc<Loaded>);

struct Loaded {
    digest: String,
    defaults: Option<String>,
    bundle: Bundle,
    pooled: Option<Entry>,
    on_demand: Entry,
}

impl Handler {
    /// The SHA-256 of the file, in hexadecimal.
    pub fn digest(&self) -> &str {
        &self.0.digest
    }

    /// The job-file text that the handler declares.
    pub fn defaults(&self) -> Option<&str> {
        self.0.defaults.as_deref()
    }

    pub(crate) fn bundle(&self) -> &Bundle {
        &self.0.bundle
    }

    pub(crate) fn fits_pool(&self) -> bool {
        self.0.pooled.is_some()
    }

    pub(crate) fn entry(&self, pooled: bool) -> &Entry {
        self.0.pooled.as_ref().filter(|_| pooled).unwrap_or(&self.0.on_demand)
    }
}

impl fmt::Debug for Handler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handler").field(&self.digest()).finish()
    }
}

pub fn load(
    engines: &Engines,
    cache: Option<&Cache>,
    wasm: &[u8],
    on_compile: impl FnOnce(),
) -> Result<Handler, LoadError> {
    let binary = Binary::read(wasm)?;
    let hash = Sha256::new_with_prefix(binary.code);
    let code_digest = format!("{:x}", hash.clone().finalize());
    let digest = format!("{:x}", hash.chain_update(&wasm[binary.code.len()..]).finalize());
    let (code, component) = code(&engines.on_demand.engine, cache, &binary, &code_digest, on_compile)?;

    let on_demand = link::link(&engines.on_demand.linker, &component)?;
    let pooled = engines.pooled.as_ref().filter(|_| engines::fits_pool(&component)).and_then(|pooled| {
        let component = code.load(&pooled.engine).ok()?;
        link::link(&pooled.linker, &component).ok()
    });
    Ok(Handler(Arc::new(Loaded { digest, defaults: binary.defaults, bundle: binary.bundle, pooled, on_demand })))
}

fn code(
    engine: &Engine,
    cache: Option<&Cache>,
    binary: &Binary,
    digest: &str,
    on_compile: impl FnOnce(),
) -> Result<(Code, Component), LoadError> {
    let loaded = |code: Code| code.load(engine).map(|component| (code, component));
    if let Some(Ok(cached)) = cache.and_then(|cache| cache.get(digest)).map(loaded) {
        return Ok(cached);
    }
    let mut on_compile = Some(on_compile);
    let mut compile = |binary: &Binary| {
        on_compile.take().into_iter().for_each(|note| note());
        compile::compile(engine, binary)
    };
    let filled = cache.and_then(|cache| from_template(binary, cache, &mut compile));
    let compiled = filled.map_or_else(|| compile(binary), Ok);
    os::trim_heap();
    let mut code = compiled?;
    code.file = cache.and_then(|cache| cache.put(digest, &code.bytes));
    loaded(code).map_err(|error| LoadError::new(format_args!("cannot load the compiled code: {error:#}")))
}

/// If anything is in the way, the handler is compiled as it is, which also words the error.
fn from_template(
    binary: &Binary,
    cache: &Cache,
    compile: impl FnOnce(&Binary) -> Result<Code, LoadError>,
) -> Option<Code> {
    let template = Template::of(binary.code)?;
    let blank = cache.get(&template.digest).or_else(|| {
        let blank = compile(&Binary::read(&template.blank()).ok()?).ok()?;
        cache.put(&template.digest, &blank.bytes);
        Some(blank)
    })?;
    Some(Code { bytes: template.fill(blank.bytes)?, file: None })
}
