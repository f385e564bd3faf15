//! What all commands have in common.

use std::process::Stdio;

use crate::handlers;
use crate::site::{Site, assert_has, finish};

#[test]
fn every_help_has_examples_and_no_password() {
    let site = Site::new();
    let help = site.text(&["--help"]);
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<&str> =
        listed.filter_map(|line| line.split_whitespace().next()).filter(|c| *c != "help").collect();
    assert!(commands.contains(&"backfill"), "{help}");
    for command in commands {
        let help = finish(site.command(&[command, "--help"]).env("WASMCRON_STORE", "redis://:hunter2@db")).stdout;
        assert_has(help.split_once("Examples:").unwrap().1, &format!("wasmcron {command}"));
        assert!(!help.contains("hunter2"), "{help}");
    }
}

#[test]
fn only_a_host_creates_a_store() {
    let site = Site::new();
    for args in
        [&["jobs"][..], &["hosts"], &["runs"], &["logs", "a"], &["why", "a"], &["trigger", "a"], &["pause", "a"]]
    {
        site.fails(args, 1, "wasmcron run");
    }
    assert_eq!(site.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn a_bad_store_or_namespace_is_bad_usage() {
    let site = Site::new();
    site.fails(&["jobs", "--namespace", "a b"], 2, "is not a namespace");
    let output = site.run(&["jobs", "--store", "postgress://me:hunter2@db/cron"]);
    assert_eq!((output.status, output.stderr.lines().count()), (2, 1), "{output:?}");
    assert!(output.stderr.starts_with("error: ") && !output.stderr.contains("hunter2"), "{output:?}");
}

#[test]
fn global_flags_work_anywhere_and_beat_variables() {
    let site = Site::new();
    site.job("hello", handlers::hello(), "");
    let _host = site.host("a", &[], &["hello"]);
    let store = "sqlite://wasmcron.db";
    for args in [["--store", store, "jobs"], ["jobs", "--store", store]] {
        let output = finish(site.command(&args).env("WASMCRON_STORE", "sqlite://other.db").env("WASMCRON_JSON", "1"));
        assert!(output.stdout.starts_with(r#"[{"name":"hello""#), "{output:?}");
    }
    assert_eq!(site.text(&["--json", "runs"]), "[]\n");
    assert_has(&finish(site.command(&["jobs"]).env("WASMCRON_NAMESPACE", "other")).stderr, "namespace \"other\"");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let site = Site::new();
    for format in [&[][..], &["--json"]] {
        let mut command = site.command(&["next", "@every 1s", "--count", "20000"]);
        let mut child = command.args(format).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(0), &[][..]));
    }
}

#[test]
fn a_bad_outbox_is_bad_usage() {
    let output = Site::new().run(&["run", "--outbox", "redis://:hunter2@localhost"]);
    assert!(output.status == 2 && !output.stderr.contains("hunter2"), "{output:?}");
    assert_has(&output.stderr, "--outbox: its URL must start with postgres://");
}
