//! From the bytes of a `.wasm` file to a handler that is ready to run.

mod binary;
mod cache;
mod compile;
mod error;
mod link;
mod preview_1;
mod template;

use std::fmt;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use wasmtime::component::Component;

pub use cache::{Cache, default_cache_dir};
pub use link::EntryPoint;

use crate::engines::{self, Engines};
use crate::files::BundledFiles;
use binary::Binary;
use compile::Code;
use error::LoadError;
use template::Template;

/// A compiled and linked handler.
pub struct LoadedHandler {
    pub engines: Arc<Engines>,
    pub digest: String,
    pub defaults: Option<String>,
    pub files: BundledFiles,
    pooled: Option<EntryPoint>,
    on_demand: EntryPoint,
}

impl LoadedHandler {
    pub fn fits_pool(&self) -> bool {
        self.pooled.is_some()
    }

    pub fn entry(&self, pooled: bool) -> &EntryPoint {
        self.pooled.as_ref().filter(|_| pooled).unwrap_or(&self.on_demand)
    }
}

impl fmt::Debug for LoadedHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handler").field(&self.digest).finish()
    }
}

pub fn load(
    engines: &Arc<Engines>,
    cache: Option<&Cache>,
    wasm: &[u8],
    on_compile: impl FnOnce(),
) -> Result<LoadedHandler, LoadError> {
    let binary = Binary::read(wasm)?;
    let hash = Sha256::new_with_prefix(binary.code);
    let code_digest = hex::encode(hash.clone().finalize());
    let digest = hex::encode(hash.chain_update(&wasm[binary.code.len()..]).finalize());
    let explain = |error: LoadError| binary::wrong_wasi(wasm).unwrap_or(error);
    let (code, component) = code(engines, cache, &binary, &code_digest, on_compile).map_err(explain)?;

    let on_demand = link::link(&engines.on_demand.linker, &component).map_err(explain)?;
    let pooled = engines.pooled.as_ref().filter(|_| engines::fits_pool(&component)).and_then(|pooled| {
        let component = code.load(&pooled.engine).ok()?;
        link::link(&pooled.linker, &component).ok()
    });
    Ok(LoadedHandler {
        engines: engines.clone(),
        digest,
        defaults: binary.defaults,
        files: binary.files,
        pooled,
        on_demand,
    })
}

fn code(
    engines: &Engines,
    cache: Option<&Cache>,
    binary: &Binary,
    digest: &str,
    on_compile: impl FnOnce(),
) -> Result<(Code, Component), LoadError> {
    let engine = &engines.on_demand.engine;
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
    (engines.trim_heap)();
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
