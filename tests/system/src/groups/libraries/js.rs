//! Jobs written for Node.

use std::fs;
use std::process::Command;

use serde_json::Value;
use wasmcron_test_kit::limit;

use super::compare::{Allow, Language, cases};
use super::servers::SERVERS;
use crate::groups::languages::projects;
use crate::harness::{Company, wasmcron};

const JS: Language = Language { project: "tests/libraries/js", native };

fn native() -> Command {
    let mut node = Command::new("node");
    node.arg("native.js");
    node
}

cases!(JS:
    globals, buffer, fetch, modules, streams, zlib, crypto, webcrypto, fs, http, axios, s3, stripe, openai, tokens, dates,
    intl_dates, intl_numbers, intl_text, local_time;
    tcp: sockets, pg, mysql2, nodemailer, report
);

/// A function of `src/sandbox.js`.
fn in_sandbox(step: &str) -> Result<Value, String> {
    let _turn = Company::Shared.wait_for_turn();
    JS.in_host(&format!("sandbox {step}"), Allow::Http)
}

#[track_caller]
fn assert_says(text: impl ToString, expected: &str) {
    assert!(text.to_string().contains(expected), "{} lacks {expected:?}", text.to_string());
}

#[test]
fn what_the_sandbox_refuses_says_what_to_do() {
    let refusals = in_sandbox("refusals").unwrap();
    let echo = format!("127.0.0.1:{}", SERVERS.env["ECHO_PORT"]);
    for (step, code, fix) in [
        ("socket", "EACCES", format!("tcp = [\"{echo}\"]")),
        ("redirect", "EACCES", format!("put \"http://{echo}\" in `allow.http`")),
        ("file", "EROFS", "write under /tmp".into()),
        ("server", "ERR_NOT_IN_SANDBOX", "http.createServer does not work in the sandbox; a job cannot accept".into()),
        ("hash", "ERR_CRYPTO_INVALID_DIGEST", "the sandbox has md5, sha1".into()),
    ] {
        assert_eq!(refusals[step][0], code, "{refusals:#}");
        assert_says(refusals[step][1].as_str().unwrap(), &fix);
    }
}

#[test]
fn what_would_end_node_fails_the_attempt() {
    assert_says(in_sandbox("thrown").unwrap_err(), "thrown in a timer");
    for step in ["rejected", "rejectedWhileWaiting", "rejectedLast"] {
        assert_says(in_sandbox(step).unwrap_err(), "nobody awaits this");
    }
    assert_says(in_sandbox("exited").unwrap_err(), "process.exit(3)");
}

#[test]
fn data_that_has_gone_to_the_host_takes_no_memory() {
    assert_eq!(in_sandbox("passing").unwrap(), JS.natively("sandbox passing"));
}

#[test]
fn the_host_does_only_bounded_work_that_is_paid_for() {
    assert_says(in_sandbox("endless").unwrap_err(), "out-of-fuel");
    let most = limit("an argument of the host's hashes and ciphers");
    assert_eq!(in_sandbox(&format!("password {most}")).unwrap(), JS.natively(&format!("sandbox password {most}")));
    assert_says(in_sandbox(&format!("password {}", most + 1)).unwrap_err(), "takes up to 1MiB in an argument");
}

#[test]
fn the_job_file_sets_the_default_zone_and_locale() {
    let _turn = Company::Shared.wait_for_turn();
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("job.wasm"), projects::handler(JS.project)).unwrap();
    let tried = |env: &str| {
        fs::write(dir.path().join("job.toml"), format!("[env]\n{env}")).unwrap();
        let output =
            wasmcron().current_dir(&dir).args(["try", "job.toml", "--input", "intl_defaults"]).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert_says(tried(""), r#"["7/4/2024, 10:07:09 PM",22,"1,234.5"]"#);
    assert_says(tried("TZ = 'Europe/Berlin'\nLANG = 'de_DE.UTF-8'"), r#"["5.7.2024, 00:07:09",0,"1.234,5"]"#);
    assert_says(tried("TZ = 'Berlin'"), "Invalid time zone specified: Berlin");
}

#[test]
fn a_relative_path_leads_to_a_granted_directory_and_never_to_a_stale_copy() {
    let _turn = Company::Shared.wait_for_turn();
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("job.wasm"), projects::handler(JS.project)).unwrap();
    fs::create_dir(dir.path().join("real")).unwrap();
    fs::write(dir.path().join("real/rates.csv"), "today's rates").unwrap();
    for (guest, folder, expected) in [
        ("/in", "in", "today's rates"),
        ("/assets", "assets", "grant the directory as /app/assets"),
        ("/app/assets", "assets", "today's rates"),
    ] {
        fs::write(dir.path().join("job.toml"), format!("allow.read_dirs = ['./real::{guest}']")).unwrap();
        let arguments = ["try", "job.toml", "--input", &format!("sandbox readIfThere {folder}/rates.csv")];
        let output = wasmcron().current_dir(&dir).args(arguments).output().unwrap();
        assert_says(String::from_utf8_lossy(&output.stdout), expected);
    }
}
