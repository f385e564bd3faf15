//! Builds handlers from a few instructions and the helpers in `prelude.wat`.
//!
//! In those instructions, `'text'` stands for the address and length of that text.

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as PREVIEW_1, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER as COMMAND_ADAPTER,
    WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

/// Each is imported as `$interface.function`. One that returns more than a number takes the address to write it to.
const IMPORTS: &[(&str, &[&str], &str)] = &[
    ("context", &["job", "run", "slot", "host", "input"], "(param i32)"),
    ("context", &["attempt", "shard", "shards", "stopping"], "(result i32)"),
    ("context", &["slot-unix-ms", "fence"], "(result i64)"),
    ("log", &["debug", "info", "warn", "error"], "(param i32 i32)"),
    ("retry", &["never"], ""),
    ("retry", &["after"], "(param i64)"),
    ("checkpoint", &["get", "revision"], "(param i32)"),
    ("checkpoint", &["set"], "(param i32 i32 i32)"),
    ("state", &["get", "delete"], "(param i32 i32 i32)"),
    ("secrets", &["get"], "(param i32 i32 i32)"),
    ("state", &["set"], "(param i32 i32 i32 i32 i32)"),
    ("intl", &["format", "normalize", "uppercase"], "(param i32 i32 i32 i32 i32)"),
];

/// A component of the `handler` world. Unless `body` returns, it succeeds with no result.
pub fn handler(body: &str) -> Vec<u8> {
    handler_with("", body)
}

pub fn handler_with(items: &str, body: &str) -> Vec<u8> {
    let imports = IMPORTS.iter().flat_map(|(interface, names, signature)| {
        names.iter().map(move |name| {
            format!(r#"(import "wasmcron:handler/{interface}@0.1.0" "{name}" (func ${interface}.{name} {signature}))"#)
        })
    });
    let run = format!(r#"{items} (func (export "run") (result i32) (local $i i32) {body} (call $ok ''))"#);
    let mut module = module(&imports.collect::<String>(), &run);

    let mut wit = wit_parser::Resolve::new();
    wit.push_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../wit")).unwrap();
    let world = "package test:guests; world test { include wasmcron:handler/handler@0.1.0; import wasmcron:handler/intl@0.1.0; }";
    let package = wit.push_str("test.wit", world).unwrap();
    let world = wit.select_world(&[package], None).unwrap();
    embed_component_metadata(&mut module, &wit, world, StringEncoding::UTF8).unwrap();
    component(&module, REACTOR_ADAPTER)
}

/// A WASI preview 1 command module.
pub fn preview_1(body: &str) -> Vec<u8> {
    module("", &format!(r#"(func (export "_start") (local $i i32) {body})"#))
}

/// A `wasi:cli/command` component.
pub fn command(body: &str) -> Vec<u8> {
    component(&preview_1(body), COMMAND_ADAPTER)
}

pub fn repeat(times: u32, body: &str) -> String {
    let next = format!("(i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const {times}))");
    format!("(local.set $i (i32.const 0)) (loop $again {body} (br_if $again {next}))")
}

pub fn forever(body: &str) -> String {
    format!("(loop $again {body} (br $again))")
}

fn module(imports: &str, items: &str) -> Vec<u8> {
    let (mut code, mut data) = (String::new(), String::new());
    for (index, part) in items.split('\'').enumerate() {
        if index % 2 == 0 {
            code += part;
        } else {
            code += &format!("(i32.const {}) (i32.const {})", 1024 + data.len() / 3, part.len());
            data.extend(part.bytes().map(|byte| format!("\\{byte:02x}")));
        }
    }
    let prelude = include_str!("prelude.wat");
    wat::parse_str(format!(r#"(module {imports} {prelude} {code} (data (i32.const 1024) "{data}"))"#)).unwrap()
}

fn component(module: &[u8], adapter: &[u8]) -> Vec<u8> {
    ComponentEncoder::default().module(module).unwrap().adapter(PREVIEW_1, adapter).unwrap().encode().unwrap()
}
