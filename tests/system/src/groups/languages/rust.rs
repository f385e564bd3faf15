//! Rust.

use std::fs;

use super::projects::{assert_greets, author, fail, succeed};
use crate::harness::{Company, Process, repository, wait_until, wasmcron};

super::conformance!("rust");

#[test]
fn three_commands_make_a_job_and_watch_keeps_it_fresh() {
    let _turn = Company::Shared.wait_for_turn();
    let home = tempfile::tempdir().unwrap();
    let home = home.path();

    succeed(author(home).args(["new", "greeter", "--lang", "rust"]));
    // The same versions, so that the SDK's dependencies are compiled once.
    fs::copy(repository().join("tests/handlers/conformance-rust/Cargo.lock"), home.join("greeter/Cargo.lock")).unwrap();
    succeed(author(home).args(["build", "greeter", "--out", "jobs"]));
    assert_greets(&mut author(home));

    let (source, handler, log) = (home.join("greeter/src/lib.rs"), home.join("jobs/greeter.wasm"), home.join("log"));
    let (code, first) = (fs::read_to_string(&source).unwrap(), fs::read(&handler).unwrap());
    let _watch = Process::start(author(home).args(["build", "greeter", "--out", "jobs", "--watch"]), &log);
    let said = || fs::read_to_string(&log).unwrap();
    wait_until("the watch to begin", || said().contains("watching"));

    fs::write(&source, code.replace("ctx.job()", "ctx.jbo()")).unwrap();
    wait_until("a build to fail", || said().contains("jbo") && said().contains("error: cargo failed"));
    assert!(fs::read(&handler).unwrap() == first, "a failed build changed the handler");

    fs::write(&source, code.replace("run number", "round")).unwrap();
    wait_until("a new handler", || fs::read(&handler).unwrap() != first);
    assert!(succeed(wasmcron().arg("try").arg(&handler)).contains("round 1"));
}

#[test]
fn a_missing_toolchain_is_named_with_how_to_get_it() {
    let home = tempfile::tempdir().unwrap();
    succeed(author(home.path()).args(["new", "greeter", "--lang", "rust"]));

    let error = fail(author(home.path()).env("PATH", home.path()).args(["build", "greeter"]), 2);

    assert!(error.contains("rustc is not on the PATH") && error.contains("rustup"), "{error}");
}

#[test]
fn a_handler_that_would_call_javascript_is_refused() {
    let _turn = Company::Shared.wait_for_turn();
    let home = tempfile::tempdir().unwrap();
    let (home, project) = (home.path(), home.path().join("greeter"));
    succeed(author(home).args(["new", "greeter", "--lang", "rust"]));
    fs::copy(repository().join("tests/handlers/conformance-rust/Cargo.lock"), project.join("Cargo.lock")).unwrap();
    let edit = |file: &str, old: &str, new: &str| {
        let text = fs::read_to_string(project.join(file)).unwrap();
        fs::write(project.join(file), text.replacen(old, new, 1)).unwrap();
    };
    // reqwest 0.12 fails for this reason, and takes a minute to compile.
    edit("Cargo.toml", "[dependencies]\n", "[dependencies]\nwasm-bindgen = '=0.2.131'\n");
    succeed(author(home).args(["build", "greeter", "--out", "unused"]));

    edit("src/lib.rs", "ctx.job()", "wasm_bindgen::JsValue::from_str(&ctx.job()).is_string()");
    let error = fail(author(home).args(["build", "greeter", "--out", "jobs"]), 1);

    let named =
        "cannot work in a handler: wasm-bindgen (wasm-bindgen needs a JavaScript engine); use wasmcron_sdk::http";
    assert!(error.contains(named) && !home.join("jobs/greeter.wasm").exists(), "{error}");
}
