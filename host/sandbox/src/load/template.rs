//! Compiles an interpreter once for all the programs that it may hold.
//!
//! A JavaScript handler is an engine and a snapshot of its memory, and an edit changes only the snapshot. So the
//! component is compiled with a filler in the snapshot's place. wasmtime copies a memory's first contents into its
//! output as they are, and there each handler's own snapshot replaces the filler.

use sha2::{Digest, Sha256};
use wasm_encoder::{ConstExpr, DataCountSection, DataSection, RawSection, Section, SectionId};
use wasmparser::{BinaryReader, DataKind, Operator, Parser, Payload, TypeRef};

const HEADER_BYTES: usize = 8;
const MODULE_SECTION: u8 = wasm_encoder::ComponentSectionId::CoreModule as u8;
const PAGE_BYTES: u64 = 64 << 10;
const MIB: u64 = 1 << 20;
/// A template serves one size of memory. A toolchain that wants one rounds that size up to whole MiB.
const SIZES: std::ops::RangeInclusive<u64> = 4 * MIB..=64 * MIB;

pub struct Template<'a> {
    component: &'a [u8],
    /// The largest module in it.
    module: &'a [u8],
    /// All that the module's memory starts with.
    snapshot: Vec<u8>,
    /// The hash of all but the snapshot. It is also the filler, which therefore occurs nowhere else in the component.
    pub digest: String,
}

impl<'a> Template<'a> {
    pub fn of(component: &'a [u8]) -> Option<Template<'a>> {
        let modules = sections(component).filter(|(id, _)| *id == MODULE_SECTION).map(|(_, module)| module);
        let module = modules.max_by_key(|module| module.len()).filter(|_| Parser::is_component(component))?;
        let mut template = Template { component, module, snapshot: snapshot(module)?, digest: String::new() };
        template.digest = hex::encode(Sha256::new_with_prefix("template").chain_update(template.with(&[])).finalize());
        Some(template)
    }

    /// The component to compile.
    pub fn blank(&self) -> Vec<u8> {
        self.with(&self.filler())
    }

    /// Turns what [`Template::blank`] compiled to into this handler's code.
    pub fn fill(&self, mut code: Vec<u8>) -> Option<Vec<u8>> {
        let start = memchr::memmem::find(&code, self.digest.as_bytes())?;
        let place = code.get_mut(start..start + self.snapshot.len()).filter(|place| **place == self.filler())?;
        place.copy_from_slice(&self.snapshot);
        Some(code)
    }

    fn filler(&self) -> Vec<u8> {
        self.digest.as_bytes().repeat(self.snapshot.len() / self.digest.len())
    }

    /// The component, with `data` as its module's only segment.
    fn with(&self, data: &[u8]) -> Vec<u8> {
        let mut module = self.module[..HEADER_BYTES].to_vec();
        for (id, content) in sections(self.module) {
            if id == SectionId::Data as u8 {
                DataSection::new().active(0, &ConstExpr::i32_const(0), data.iter().copied()).append_to(&mut module);
            } else if id == SectionId::DataCount as u8 {
                DataCountSection { count: 1 }.append_to(&mut module);
            } else {
                RawSection { id, data: content }.append_to(&mut module);
            }
        }
        let mut component = self.component[..HEADER_BYTES].to_vec();
        for (id, content) in sections(self.component) {
            let data = if std::ptr::eq(content, self.module) { &module } else { content };
            RawSection { id, data }.append_to(&mut component);
        }
        component
    }
}

/// The sections of a component or a module that is known to be well formed.
fn sections(wasm: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let mut reader = BinaryReader::new(wasm.get(HEADER_BYTES..).unwrap_or_default(), 0);
    std::iter::from_fn(move || {
        let (id, length) = (reader.read_u8().ok()?, reader.read_var_u32().ok()?);
        Some((id, reader.read_bytes(length as usize).ok()?))
    })
}

/// The memory's first contents, if the module has one memory, its own, which all its segments simply fill.
fn snapshot(module: &[u8]) -> Option<Vec<u8>> {
    let mut memory: Option<Vec<u8>> = None;
    let mut has_data = false;
    for payload in Parser::new(0).parse_all(module) {
        match payload.ok()? {
            Payload::ImportSection(imports) => {
                imports
                    .into_imports()
                    .all(|import| import.is_ok_and(|it| !matches!(it.ty, TypeRef::Memory(_))))
                    .then_some(())?;
            }
            Payload::MemorySection(memories) => {
                let only = (memories.count() == 1).then(|| memories.into_iter().next())??.ok()?;
                let size = only.initial.checked_mul(PAGE_BYTES).filter(|_| only.page_size_log2.is_none())?;
                memory = Some((SIZES.contains(&size) && size.is_multiple_of(MIB)).then(|| vec![0; size as usize])?);
            }
            Payload::DataSection(segments) => {
                for segment in segments {
                    let segment = segment.ok()?;
                    let DataKind::Active { memory_index: 0, offset_expr } = segment.kind else { return None };
                    let mut offset = offset_expr.get_operators_reader();
                    let (Operator::I32Const { value }, Operator::End) = (offset.read().ok()?, offset.read().ok()?)
                    else {
                        return None;
                    };
                    let place = memory.as_mut()?.get_mut(value as u32 as usize..)?.get_mut(..segment.data.len())?;
                    place.copy_from_slice(segment.data);
                    has_data = true;
                }
            }
            _ => {}
        }
    }
    memory.filter(|_| has_data)
}
