//! Handlers' source, built as its author would.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

use serde_json::Value;

use crate::harness::{built, repository, wasmcron};

/// The binary with the caller's toolchains, which keep what they download and compile from one test run to the next.
pub fn author(dir: &Path) -> Command {
    let mut command = wasmcron();
    let is_ours = |name: &str| name.starts_with("WASMCRON_") || name == "XDG_CACHE_HOME";
    command.envs(env::vars_os().filter(|(name, _)| !is_ours(&name.to_string_lossy()))).current_dir(dir);
    command.env("WASMCRON_TOOLS_DIR", repository().join(".tools/wasmcron"));
    command.env("CARGO_TARGET_DIR", built("guests").join("projects"));
    command
}

/// The standard output of a command that must succeed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let args = Vec::from_iter(command.get_args());
    assert!(status.success(), "{args:?}: {status}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

/// The standard error of a command that must end with this status.
#[track_caller]
pub fn fail(command: &mut Command, code: i32) -> String {
    let Output { status, stderr, .. } = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&stderr).into_owned();
    assert_eq!(status.code(), Some(code), "{stderr}");
    stderr
}

/// The handler of a project in this repository, such as `examples/report`. It is in the hosts' compile cache.
pub fn handler(project: &str) -> Vec<u8> {
    static READY: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let out = built("guests").join("projects/jobs").join(project);
    let file = out.join(Path::new(project).file_name().unwrap()).with_extension("wasm");

    let mut ready = READY.lock().unwrap_or_else(PoisonError::into_inner);
    if !ready.contains(&file) {
        succeed(author(repository()).args(["build", project, "--out"]).arg(&out));
        // Without its job file, which may name things that only a test provides.
        let alone = tempfile::tempdir().unwrap();
        fs::copy(&file, alone.path().join("alone.wasm")).unwrap();
        succeed(wasmcron().arg("check").arg(alone.path()));
        ready.insert(file.clone());
    }
    fs::read(file).unwrap()
}

/// `wasmcron try` on what `wasmcron new` starts, once it is built as `jobs/greeter.wasm`.
#[track_caller]
pub fn assert_greets(command: &mut Command) {
    let tried: Value = serde_json::from_str(&succeed(command.args(["try", "jobs/greeter.wasm", "--json"]))).unwrap();
    assert_eq!(tried["result"], "run number 1", "{tried:#}");
    assert!(tried["logs"][0]["text"].as_str().unwrap().starts_with("hello from greeter, due at 2"), "{tried:#}");
}
