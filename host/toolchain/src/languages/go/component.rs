//! Makes a component of the module that Go's linker wrote.

use std::fmt::Display;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as PREVIEW_1, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

use crate::{Error, Project, Result};

/// The component imports only what the module calls.
pub fn wrap(project: &Project, mut module: Vec<u8>) -> Result<Vec<u8>> {
    let mut resolve = Resolve::default();
    resolve.push_path(project.wit_dir()).map_err(failed)?;
    let package = resolve.push_file(project.sdk_dir().join("wit/world.wit")).map_err(failed)?;
    let world = resolve.select_world(&[package], None).map_err(failed)?;
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).map_err(failed)?;

    // The adapter and the SDK each declare their own part of WASI, which cannot be merged. The host links both.
    let encoder = ComponentEncoder::default().merge_imports_based_on_semver(false).module(&module);
    encoder.and_then(|encoder| encoder.adapter(PREVIEW_1, ADAPTER)?.encode()).map_err(failed)
}

fn failed(error: impl Display) -> Error {
    Error::Failed(format!("cannot make a component of what Go built: {error:#}"))
}
