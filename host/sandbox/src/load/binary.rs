//! What can be told about a file without compiling it.

use std::borrow::Cow;

use bytes::Bytes;
use encoding_rs::UTF_8;
use wasmcron_attempt::MAX_HANDLER_BYTES;
use wasmcron_model::Size;
use wasmparser::{BinaryReader, Parser, Payload};

use super::error::{LoadError, malformed};
use super::preview_1::Module;
use crate::bounds::DEFAULTS_BYTES;
use crate::files::{BundledFiles, Content};

const MAGIC: &[u8] = b"\0asm";
const DEFAULTS_SECTION: &str = "wasmcron.defaults";
const FILE_SECTION: &str = "wasmcron.file";
const DEFLATED_FILE_SECTION: &str = "wasmcron.file.deflated";

pub struct Binary<'a> {
    /// The file without the defaults and bundled files at its end. Handlers that differ only in those are compiled once.
    pub code: &'a [u8],
    /// The core module, unless the file is a component.
    module: Option<Module<'a>>,
    pub defaults: Option<String>,
    pub files: BundledFiles,
}

impl<'a> Binary<'a> {
    pub fn read(wasm: &'a [u8]) -> Result<Binary<'a>, LoadError> {
        if wasm.len() as u64 > MAX_HANDLER_BYTES {
            let limit = Size(MAX_HANDLER_BYTES);
            return Err(LoadError::new(format_args!(
                "the file is too large: the limit is {limit}; build it without debug information"
            )));
        }
        if !wasm.starts_with(MAGIC) {
            return Err(not_wasm(wasm));
        }
        let defaults = defaults(wasm)?;
        let (code, files) = unbundle(wasm)?;
        let module = Parser::is_core_wasm(code).then(|| Module::read(code)).transpose()?;
        Ok(Binary { code, module, defaults, files })
    }

    /// A module is wrapped, so that the host has only components to run.
    pub fn to_component(&self) -> Result<Cow<'a, [u8]>, LoadError> {
        self.module.as_ref().map_or(Ok(Cow::Borrowed(self.code)), |module| module.to_component().map(Cow::Owned))
    }
}

fn not_wasm(bytes: &[u8]) -> LoadError {
    let (start, ..) = UTF_8.decode(&bytes[..bytes.len().min(4 << 10)]);
    let text = start.trim_ascii_start();
    LoadError::new(if bytes.is_empty() {
        "the file is empty; copy it again"
    } else if MAGIC.starts_with(bytes) {
        "the file is truncated; copy it again"
    } else if text.starts_with("version https://git-lfs") {
        "the file is not WebAssembly but a Git LFS pointer; run `git lfs pull`"
    } else if text.starts_with('(') || text.starts_with(";;") {
        "the file is not WebAssembly in binary form; if it is the text form, convert it with `wasm-tools parse`"
    } else {
        "the file is not WebAssembly; build the handler for the target wasm32-wasip2"
    })
}

/// Why a component that does not load fails, if it is for WASI 0.3. The compiler and the linker complain only of some
/// type or function in it.
pub fn wrong_wasi(wasm: &[u8]) -> Option<LoadError> {
    let names = Parser::new(0).parse_all(wasm).map_while(Result::ok).flat_map(|payload| match payload {
        Payload::ComponentImportSection(imports) => {
            imports.into_iter().map_while(Result::ok).map(|it| it.name.name).collect()
        }
        Payload::ComponentExportSection(exports) => {
            exports.into_iter().map_while(Result::ok).map(|it| it.name.name).collect()
        }
        _ => Vec::new(),
    });
    let name = names.filter(|name| name.starts_with("wasi:")).find(|name| name.contains("@0.3."))?;
    let fix = "build it for the target wasm32-wasip2";
    Some(LoadError::new(format_args!("the handler uses `{name}` of WASI 0.3, and wasmcron runs WASI 0.2; {fix}")))
}

/// The code, and the bundled files.
fn unbundle(wasm: &[u8]) -> Result<(&[u8], BundledFiles), LoadError> {
    let (mut end, mut files) = (0, BundledFiles::default());
    for payload in Parser::new(0).parse_all(wasm) {
        match payload.map_err(malformed)? {
            Payload::CustomSection(section) if [FILE_SECTION, DEFLATED_FILE_SECTION].contains(&section.name()) => {
                let mut reader = BinaryReader::new(section.data(), section.data_offset());
                let path = reader.read_string().map_err(malformed)?;
                let content = if section.name() == FILE_SECTION {
                    Content::Plain(Bytes::copy_from_slice(&section.data()[reader.current_position()..]))
                } else {
                    let size = reader.read_var_u32().map_err(malformed)? as usize;
                    Content::deflated(size, &section.data()[reader.current_position()..])
                };
                files.add(path, content).map_err(LoadError::new)?;
            }
            Payload::CustomSection(section) if section.name() == DEFAULTS_SECTION => {}
            Payload::Version { range, .. } => end = end.max(range.end),
            other => end = end.max(other.as_section().map_or(0, |(_, range)| range.end)),
        }
    }
    Ok((wasm.get(..end).unwrap_or(wasm), files))
}

/// The outermost declarations count, so that a wrapper overrides the handler inside it.
fn defaults(wasm: &[u8]) -> Result<Option<String>, LoadError> {
    let (mut depth, mut found_at) = (0_usize, usize::MAX);
    let mut text = Vec::new();
    for payload in Parser::new(0).parse_all(wasm) {
        match payload.map_err(malformed)? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::CustomSection(section) if section.name() == DEFAULTS_SECTION && depth <= found_at => {
                if depth < found_at {
                    found_at = depth;
                    text.clear();
                } else {
                    text.push(b'\n');
                }
                text.extend_from_slice(section.data());
            }
            _ => {}
        }
    }
    if text.len() > DEFAULTS_BYTES {
        let limit = Size::of(DEFAULTS_BYTES);
        return Err(LoadError::new(format_args!(
            "the section {DEFAULTS_SECTION} is larger than {limit}; move its settings to a job file"
        )));
    }
    let text = String::from_utf8(text).map_err(|_| {
        LoadError::new(format_args!("the section {DEFAULTS_SECTION} is not text; it must hold TOML in UTF-8"))
    })?;
    Ok(Some(text).filter(|text| !text.is_empty()))
}
