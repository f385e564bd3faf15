use std::fs;
use std::path::Path;
use std::sync::Arc;

use wasmcron_attempt::{Dir, Grants, Level, Report};
use wasmcron_model::Outcome;
use wasmcron_test_kit::{cap, limit};

use crate::guests::{command, forever, handler, preview_1};
use crate::harness::*;

/// Prints the arguments, the environment and the input, a line each. NULs separate the items.
const PRINT_ALL: &str = "
    (drop (call $args_sizes_get (i32.const 96) (i32.const 100)))
    (drop (call $args_get (i32.const 0x20000) (i32.const 0x21000)))
    (call $write (i32.const 1) (i32.const 0x21000) (i32.load (i32.const 100))) (call $write (i32.const 1) '\n')
    (drop (call $environ_sizes_get (i32.const 96) (i32.const 100)))
    (drop (call $environ_get (i32.const 0x20000) (i32.const 0x21000)))
    (call $write (i32.const 1) (i32.const 0x21000) (i32.load (i32.const 100))) (call $write (i32.const 1) '\n')
    (call $write (i32.const 1) (call $read (i32.const 0)))";

#[tokio::test]
async fn every_shape_sees_its_arguments_variables_and_input_and_no_others() {
    let env = [("MODE", "full"), ("WASMCRON_JOB", "forged")].map(|(name, value)| (name.into(), value.into()));
    let grants =
        Arc::new(Grants { args: vec!["--all".into(), "two words".into()], env: env.into(), ..Grants::default() });
    for shape in [handler, command, preview_1] {
        let (report, recorder) = run_with(&shape(PRINT_ALL), |attempt| attempt.grants = grants.clone()).await;
        assert_succeeded(&report);
        let lines = recorder.lines(Level::Stdout);
        let items = |line: usize| lines[line].split_terminator(r"\0").collect::<Vec<_>>();
        assert_eq!(items(0), ["report", "--all", "two words"]);
        assert_eq!(
            items(1),
            [
                "WASMCRON_JOB=report",
                "WASMCRON_RUN=run-7",
                "WASMCRON_SLOT=2027-01-04T09:00:00.25Z",
                "WASMCRON_ATTEMPT=2",
                "WASMCRON_FENCE=1799053200000123",
                "WASMCRON_HOST=alpha",
                "WASMCRON_SHARD=3",
                "WASMCRON_SHARDS=4",
                "MODE=full",
            ]
        );
        assert_eq!(items(2), ["the input"]);
    }
}

async fn run_in(dir: &Path, writable: bool, wasm: &[u8]) -> Report {
    let dirs = vec![Dir { host: dir.to_owned(), guest: "/data".to_owned(), writable }];
    run_with(wasm, |attempt| attempt.grants = Arc::new(Grants { dirs, ..Grants::default() })).await.0
}

fn reader(path: &str) -> Vec<u8> {
    handler(&format!("(return (call $ok (call $read (call $open '{path}' (i32.const 0)))))"))
}

#[tokio::test]
async fn a_directory_is_writable_only_if_granted_so() {
    let dir = tempfile::tempdir().unwrap();
    let writer = handler("(call $write (call $open 'file' (i32.const 1)) 'written')");

    assert_eq!(run(&writer).await.0.outcome, Outcome::Failed);
    assert_eq!(run_in(dir.path(), false, &writer).await.outcome, Outcome::Failed);
    assert!(!dir.path().join("file").exists());

    assert_succeeded(&run_in(dir.path(), true, &writer).await);
    assert_eq!(run_in(dir.path(), false, &reader("file")).await.result.as_deref(), Some("written"));
}

#[tokio::test]
async fn no_path_leads_out_of_a_granted_directory() {
    let dir = tempfile::tempdir().unwrap();
    let granted = dir.path().join("granted");
    fs::create_dir(&granted).unwrap();
    fs::write(dir.path().join("private"), "private").unwrap();
    std::os::unix::fs::symlink("../private", granted.join("link")).unwrap();
    for path in ["../private", "link"] {
        assert_eq!(run_in(&granted, true, &reader(path)).await.outcome, Outcome::Failed, "{path}");
    }
}

#[tokio::test]
async fn a_missing_directory_fails_the_attempt() {
    let dir = tempfile::tempdir().unwrap();
    let missing = dir.path().join("missing");
    let report = run_in(&missing, false, &handler("")).await;
    assert_ended(&report, Outcome::Failed, &format!("granted directory {}: No such file", missing.display()));
    assert_ended(&report, Outcome::Failed, "`allow.read_dirs`");
}

#[tokio::test]
async fn open_resources_are_limited() {
    cap!();
    // The preview 1 adapter has a lower limit of its own, so this one calls WASI directly.
    let hoarder = wat::parse_str(format!(
        r#"(component
            (import "wasi:io/poll@0.2.0" (instance $poll (export "pollable" (type (sub resource)))))
            (alias export $poll "pollable" (type $pollable))
            (import "wasi:clocks/monotonic-clock@0.2.0" (instance $clock
                (export "subscribe-duration" (func (param "when" u64) (result (own $pollable))))))
            (core func $subscribe (canon lower (func $clock "subscribe-duration")))
            (core module $main
                (import "host" "subscribe" (func $subscribe (param i64) (result i32)))
                (memory (export "memory") 1)
                (func (export "run") (result i32) {} unreachable))
            (core instance $main (instantiate $main (with "host" (instance (export "subscribe" (func $subscribe))))))
            (func (export "run") (result (result string (error string)))
                (canon lift (core func $main "run") (memory (core memory $main "memory")))))"#,
        forever("(drop (call $subscribe (i64.const 1)))")
    ));
    let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile).maximum.unwrap_or(u64::MAX);
    let most = (limit("open files, streams and timers") as u64).min(descriptors / 4);
    assert_ended(&run(&hoarder.unwrap()).await.0, Outcome::Trapped, &format!("more than {most} files, streams"));
}
