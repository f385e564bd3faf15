//! Resolves a component's imports, and finds the function to call.

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, InstancePre, Linker};
use wasmtime::{Engine, Store};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::CommandPre;

use super::error::LoadError;
use super::preview_1::BARE_START;
use crate::bounds;
use crate::interfaces::{Guest, HandlerPre};

/// A component that lacks only an instance.
pub enum EntryPoint {
    Handler(HandlerPre<Guest>),
    Command(CommandPre<Guest>),
    /// A preview 1 command that imports nothing.
    Bare(InstancePre<Guest>),
}

impl EntryPoint {
    pub fn engine(&self) -> &Engine {
        match self {
            EntryPoint::Handler(handler) => handler.engine(),
            EntryPoint::Command(command) => command.engine(),
            EntryPoint::Bare(bare) => bare.engine(),
        }
    }

    /// Instantiates and runs the component. A command always ends in an error, [`I32Exit`], as if it had called `exit`.
    pub async fn call(&self, store: &mut Store<Guest>) -> wasmtime::Result<Result<String, String>> {
        match self {
            EntryPoint::Handler(handler) => handler.instantiate_async(&mut *store).await?.call_run(store).await,
            EntryPoint::Command(command) => {
                let status = command.instantiate_async(&mut *store).await?.wasi_cli_run().call_run(store).await?;
                Err(I32Exit(status.is_err().into()).into())
            }
            EntryPoint::Bare(bare) => {
                let instance = bare.instantiate_async(&mut *store).await?;
                instance.get_typed_func::<(), ()>(&mut *store, BARE_START)?.call_async(store, ()).await?;
                Err(I32Exit(0).into())
            }
        }
    }
}

pub fn link(linker: &Linker<Guest>, component: &Component) -> Result<EntryPoint, LoadError> {
    let linked = linker.instantiate_pre(component).map_err(unresolved)?;
    check_parts(component)?;

    if let Some((ComponentItem::ComponentFunc(run), _)) = component.get_export(None, "run") {
        let typed = run.typecheck::<(), (Result<String, String>,)>(&component.component_type().instance_type());
        return typed.and_then(|()| HandlerPre::new(linked)).map(EntryPoint::Handler).map_err(|_| {
            LoadError::new("the `run` export has the wrong type; it must be `func() -> result<string, string>`")
        });
    }
    if component.get_export_index(None, BARE_START).is_some() {
        return Ok(EntryPoint::Bare(linked));
    }
    CommandPre::new(linked).map(EntryPoint::Command).map_err(|_| {
        LoadError::new(
            "the component has no `run` export and is no wasi:cli command; \
             in Rust, add `wasmcron_sdk::handler!(run);` or write a `fn main`",
        )
    })
}

/// The linker's error quotes the interface, then the function in it.
fn unresolved(error: wasmtime::Error) -> LoadError {
    let causes: Vec<String> = error.chain().map(ToString::to_string).collect();
    let mut names = causes.iter().filter_map(|cause| cause.split('`').nth(1));
    let import = match (names.next(), names.next()) {
        (Some(interface), Some(item)) => format!("`{item}` from `{interface}`"),
        (Some(name), None) => format!("`{name}`"),
        (None, _) => format!("something ({error:#})"),
    };
    LoadError::new(format_args!(
        "the handler imports {import}, which this wasmcron does not provide in that form; \
         rebuild the handler without it, or upgrade wasmcron"
    ))
}

fn check_parts(component: &Component) -> Result<(), LoadError> {
    let Some(needs) = component.resources_required() else { return Ok(()) };
    let parts = [("memories", needs.num_memories, bounds::MEMORIES), ("tables", needs.num_tables, bounds::TABLES)];
    match parts.into_iter().find(|(_, count, limit)| *count as usize > *limit) {
        Some((what, count, limit)) => Err(LoadError::new(format_args!(
            "the handler has {count} {what}, and the limit is {limit}; compose it of fewer components"
        ))),
        None => Ok(()),
    }
}
