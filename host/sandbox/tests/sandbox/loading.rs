use sha2::{Digest, Sha256};
use wasmcron_attempt::MAX_HANDLER_BYTES;
use wasmcron_model::Outcome;
use wasmcron_test_kit::{cap, limit};
use wasmcron_toolchain::add_file;

use crate::guests::{handler, handler_with, preview_1};
use crate::harness::*;

fn wat(text: &str) -> Vec<u8> {
    wat::parse_str(text).unwrap()
}

#[track_caller]
fn assert_refused(file: &[u8], cause: &str) {
    let error = SANDBOX.load(file).unwrap_err();
    assert!(error.contains(cause) && !error.contains('\n'), "no {cause:?} in {error:?}");
}

#[test]
fn a_foreign_file_is_named_for_what_it_is() {
    assert_refused(b"", "empty");
    assert_refused(b"\x7fELF\x02\x01\x01", "not WebAssembly");
    assert_refused(b"\xef\xbb\xbf\r\n(module)", "text form");
    assert_refused(b"version https://git-lfs.example/spec/v1\n", "git lfs pull");
    assert_refused(b"\0asm\x09\0\x07\0", "damaged");
    assert_refused(&vec![0; MAX_HANDLER_BYTES as usize + 1], "too large: the limit is 128MiB");
}

#[test]
fn a_truncated_file_says_so() {
    for wasm in [handler(""), preview_1("")] {
        for len in [1, 3, 4, 7, 9, 20, wasm.len() / 3, wasm.len() / 2, wasm.len() - 1] {
            assert_refused(&wasm[..len], "truncated");
        }
    }
}

#[test]
fn invalid_code_is_refused() {
    let body = r#"(memory (export "memory") 1) (func (export "_start") (drop (i32.add (i32.const 1) (f32.const 1))))"#;
    assert_refused(&wat(&format!("(module {body})")), "type mismatch");
    assert_refused(&wat(&format!("(component (core module {body}))")), "type mismatch");
}

#[test]
fn a_missing_import_is_named() {
    let importing =
        |interface: &str| wat(&format!(r#"(component (import "{interface}" (instance (export "ring" (func)))))"#));
    assert_refused(&importing("acme:phone/bell"), "`ring` from `acme:phone/bell`");
    assert_refused(&importing("wasmcron:handler/log@0.1.9"), "`ring` from `wasmcron:handler/log@0.1.9`");
    assert_refused(&importing("wasi:cli/stdout@0.3.0"), "build it for the target wasm32-wasip2");

    let module = |from: &str| {
        wat(&format!(
            r#"(module (import "{from}" "ring" (func)) (memory (export "memory") 1) (func (export "_start")))"#
        ))
    };
    assert_refused(&module("env"), "`ring` from `env`");
    assert_refused(&module("wasi_snapshot_preview1"), "ring");
}

#[test]
fn a_file_with_nothing_to_run_is_refused() {
    assert_refused(&wat("(component)"), "no `run` export");
    assert_refused(&wat(r#"(module (func (export "run")))"#), "no `_start` export");
    let wrong_type = r#"(component
        (core module $main (func (export "run")))
        (core instance $main (instantiate $main))
        (func (export "run") (canon lift (core func $main "run"))))"#;
    assert_refused(&wat(wrong_type), "wrong type");
}

#[test]
fn too_many_memories_or_tables_are_refused() {
    cap!();
    for (row, item) in [("its memories", "(memory 0)"), ("its tables", "(table 0 funcref)")] {
        let limit = limit(row);
        assert_refused(&handler_with(&item.repeat(limit), ""), &format!("and the limit is {limit};"));
    }
}

#[tokio::test]
async fn a_module_that_imports_nothing_runs() {
    assert_succeeded(&run(&wat(r#"(module (memory 1 1) (func (export "_start")))"#)).await.0);
    assert_succeeded(&run(&wat(r#"(module (func (export "_start")))"#)).await.0);
    let (report, _) = run(&wat(r#"(module (func (export "_start") unreachable))"#)).await;
    assert_ended(&report, Outcome::Trapped, "unreachable");
}

/// Appends a `wasmcron.defaults` section at the top level.
fn declaring(mut wasm: Vec<u8>, text: &[u8]) -> Vec<u8> {
    wasm.extend([0, 18 + u8::try_from(text.len()).unwrap(), 17]);
    wasm.extend([b"wasmcron.defaults", text].concat());
    wasm
}

#[test]
fn defaults_are_found_at_any_depth_and_the_outermost_count() {
    let nested = handler_with(r#"(@custom "wasmcron.defaults" "retries = 1")"#, "");
    assert_eq!(load(&nested).defaults(), Some("retries = 1"));
    assert_eq!(load(&declaring(nested, b"retries = 2")).defaults(), Some("retries = 2"));

    let twice = declaring(declaring(preview_1(""), b"retries = 3"), b"shards = 2");
    assert_eq!(load(&twice).defaults(), Some("retries = 3\nshards = 2"));
}

#[test]
fn defaults_must_be_text_of_a_modest_size() {
    cap!();
    assert_refused(&declaring(preview_1(""), b"\xff"), "must hold TOML");
    let blanks = |len| handler_with(&format!(r#"(@custom "wasmcron.defaults" "{}")"#, " ".repeat(len)), "");
    load(&blanks(limit("its declared defaults")));
    assert_refused(&blanks(limit("its declared defaults") + 1), "larger than");
}

fn bundling(paths: impl IntoIterator<Item = String>) -> Vec<u8> {
    let mut wasm = preview_1("");
    paths.into_iter().for_each(|path| add_file(&mut wasm, &path, b"text"));
    wasm
}

#[test]
fn a_bundled_file_needs_a_plain_path() {
    for path in ["", "a", "/", "/a/", "/a//b", "/a/../b", "/./a", "/tmp/a", "/a\0", &format!("/{}", "a".repeat(256))] {
        assert_refused(&bundling([path.to_owned()]), "needs a plain absolute path");
    }
}

#[test]
fn bundled_files_are_limited() {
    cap!();
    let (count, depth) = (limit("its bundled files and directories"), limit("the nesting of a bundled file"));
    let many = |count: usize| bundling((1..count).map(|number| format!("/app/{number}")));
    load(&many(count));
    assert_refused(&many(count + 1), "bundles more than");
    load(&bundling(["/a".repeat(depth)]));
    assert_refused(&bundling(["/a".repeat(depth + 1)]), "is nested more than");
}

#[test]
fn the_digest_is_of_the_file_as_given() {
    let wasm = preview_1("");
    let handler = load(&wasm);
    assert_eq!((handler.digest(), handler.defaults()), (format!("{:x}", Sha256::digest(&wasm)).as_str(), None));
}
