//! WASI preview 1 command modules, and how they become components.

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as PREVIEW_1, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER as ADAPTER,
};
use wasm_encoder::{ComponentBuilder, ComponentExportKind, ComponentValType, ExportKind};
use wasmparser::{Parser, Payload};

use super::error::{LoadError, malformed};

/// The name under which a module that imports nothing has its `_start` exported.
pub const BARE_START: &str = "wasmcron-bare-start";

pub struct Module<'a> {
    wasm: &'a [u8],
    uses_wasi: bool,
}

impl<'a> Module<'a> {
    pub fn read(wasm: &'a [u8]) -> Result<Module<'a>, LoadError> {
        let (mut starts, mut uses_wasi, mut foreign) = (false, false, None);
        for payload in Parser::new(0).parse_all(wasm) {
            match payload.map_err(malformed)? {
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        match import.map_err(malformed)? {
                            import if import.module == PREVIEW_1 => uses_wasi = true,
                            import => foreign = foreign.or(Some(import)),
                        }
                    }
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        starts |= export.map_err(malformed)?.name == "_start";
                    }
                }
                _ => {}
            }
        }
        match foreign {
            Some(import) if starts => Err(LoadError::new(format_args!(
                "the module imports `{}` from `{}`, which wasmcron does not provide; build it for WASI",
                import.name, import.module
            ))),
            None if starts => Ok(Module { wasm, uses_wasi }),
            _ => Err(LoadError::new(
                "the module has no `_start` export, so it is truncated or is no WASI command; \
                 a handler with a `run` export must be a component: build it for the target wasm32-wasip2",
            )),
        }
    }

    pub fn to_component(&self) -> Result<Vec<u8>, LoadError> {
        if self.uses_wasi { self.adapted() } else { Ok(self.bare()) }
    }

    fn adapted(&self) -> Result<Vec<u8>, LoadError> {
        let encoder = wit_component::ComponentEncoder::default().validate(true).module(self.wasm);
        encoder.and_then(|encoder| encoder.adapter(PREVIEW_1, ADAPTER)?.encode()).map_err(|error| {
            let cause = error.root_cause();
            LoadError::new(format_args!(
                "the module is not a valid WASI preview 1 command ({cause}); copy it again, or rebuild it"
            ))
        })
    }

    /// The adapter lives in the module's memory, which a module that calls nothing need not have.
    fn bare(&self) -> Vec<u8> {
        let mut component = ComponentBuilder::default();
        let module = component.core_module_raw(None, self.wasm);
        let instance = component.core_instantiate(None, module, []);
        let start = component.core_alias_export(None, instance, "_start", ExportKind::Func);
        let (signature, mut encoder) = component.type_function(None);
        encoder.params::<_, ComponentValType>([]).result(None);
        let start = component.lift_func(None, start, signature, []);
        component.export(BARE_START, ComponentExportKind::Func, start, None);
        component.finish()
    }
}
