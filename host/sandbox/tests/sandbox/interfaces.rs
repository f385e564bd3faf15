use std::sync::Arc;

use wasmcron_attempt::{Level, ServiceError};
use wasmcron_model::Outcome;
use wasmcron_test_kit::{cap, limit};

use crate::guests::handler;
use crate::harness::*;

/// Fails with the host's text if the last call, which wrote to address 0, was refused.
const OR_FAIL: &str = "(if (i32.load8_u (i32.const 0)) (then (return (call $err (call $slice (i32.const 4))))))";
/// Logs the optional value that the last call returned.
const LOG_VALUE: &str = "
    (if (i32.load8_u (i32.const 4))
        (then (call $log.info (call $slice (i32.const 8))))
        (else (call $log.info 'none')))";

#[tokio::test]
async fn the_context_describes_the_attempt() {
    let texts = ["job", "run", "slot", "host"]
        .map(|name| format!("(call $context.{name} (i32.const 0)) (call $log.info (call $slice (i32.const 0)))"));
    let numbers = [
        ("i32", "attempt", 2_u64),
        ("i32", "shard", 3),
        ("i32", "shards", 4),
        ("i32", "stopping", 1),
        ("i64", "fence", 1_799_053_200_000_123),
        ("i64", "slot-unix-ms", 1_799_053_200_250),
    ]
    .map(|(t, name, n)| {
        format!("(if ({t}.ne (call $context.{name}) ({t}.const {n})) (then (call $log.info '{name}')))")
    });
    let input = "(call $context.input (i32.const 0)) (call $log.info (call $slice (i32.const 4)))";

    let recorder = Arc::new(Recorder { stopping: true, ..Recorder::default() });
    let handler = load(&handler(&(texts.concat() + &numbers.concat() + input)));
    assert_succeeded(&MACHINE.run(&*handler, attempt(&recorder)).await);
    assert_eq!(recorder.lines(Level::Info), ["report", "run-7", "2027-01-04T09:00:00.25Z", "alpha", "the input"]);
}

#[tokio::test]
async fn the_log_gets_whole_printable_lines() {
    let (_, recorder) = run(&handler(
        "(call $log.debug 'a') (call $log.info 'b\r\nc\n') (call $log.warn '\x1b[2J\td') (call $log.error 'e')
         (call $write (i32.const 1) 'one ') (call $write (i32.const 2) 'other\r\n') (call $write (i32.const 1) 'line\n\n')
         (i32.store8 (i32.const 512) (i32.const 0xff)) (call $write (i32.const 2) (i32.const 512) (i32.const 1))",
    ))
    .await;
    let log = recorder.log.lock().unwrap();
    assert_eq!(
        log.iter().map(|line| format!("{} {}", line.level, line.text)).collect::<Vec<_>>(),
        [
            "debug a",
            "info b",
            "info c",
            "warn \\u{1b}[2J\td",
            "error e",
            "stderr other",
            "stdout one line",
            "stdout ",
            "stderr \u{fffd}",
        ]
    );
}

#[tokio::test]
async fn the_next_attempt_sees_the_checkpoint() {
    let handler = load(&handler(&format!(
        "(call $checkpoint.get (i32.const 0)) {LOG_VALUE} (call $checkpoint.revision (i32.const 0)) {LOG_VALUE}
         (call $checkpoint.set 'row 9' (i32.const 0)) {OR_FAIL}"
    )));
    let recorder = Arc::default();
    for _ in 0..2 {
        assert_succeeded(&MACHINE.run(&*handler, attempt(&recorder)).await);
    }
    assert_eq!(recorder.lines(Level::Info), ["none", "none", "row 9", "rev-1"]);
}

#[tokio::test]
async fn state_is_set_read_and_deleted_by_key() {
    let get = |key: &str| format!("(call $state.get '{key}' (i32.const 0)) {LOG_VALUE}");
    let (report, recorder) = run(&handler(&format!(
        "(call $state.set 'a' '1' (i32.const 0)) (call $state.set 'b/é' '2' (i32.const 0)) {}
         (call $state.delete 'a' (i32.const 0)) {} {}",
        get("a"),
        get("a"),
        get("b/é"),
    )))
    .await;
    assert_succeeded(&report);
    assert_eq!(recorder.lines(Level::Info), ["1", "none", "2"]);
}

#[tokio::test]
async fn the_largest_keys_and_values_are_accepted() {
    let (report, recorder) = run(&handler(&format!(
        "(call $checkpoint.set (call $filler (i32.const 0x40000)) (i32.const 0)) {OR_FAIL}
         (call $state.set (call $filler (i32.const 256)) (call $filler (i32.const 0x40000)) (i32.const 0)) {OR_FAIL}"
    )))
    .await;
    assert_succeeded(&report);
    assert_eq!(recorder.state.lock().unwrap()[&"x".repeat(256)].len(), 256 << 10);
}

#[tokio::test]
async fn bad_keys_and_values_reach_the_handler_as_errors_and_never_the_services() {
    cap!();
    let past = |row| format!("(call $filler (i32.const {}))", limit(row) + 1);
    let (value, key) = (past("a checkpoint, or a value of state"), past("a key of state"));
    for (call, error) in [
        (&*format!("$checkpoint.set {value}"), "a checkpoint of 262145 bytes is too large"),
        (&format!("$state.set 'key' {value}"), "the limit is 256KiB"),
        (&format!("$state.set {key} 'value'"), "1 to 256 bytes long, not 257"),
        ("$state.get ''", "1 to 256 bytes long, not 0"),
        ("$state.delete 'a\0b'", "control character"),
    ] {
        let (report, recorder) = run(&handler(&format!("(call {call} (i32.const 0)) {OR_FAIL}"))).await;
        assert_ended(&report, Outcome::Failed, error);
        assert!(recorder.state.lock().unwrap().is_empty() && recorder.checkpoint.lock().unwrap().is_none());
    }
}

#[tokio::test]
async fn a_refusal_reaches_the_handler() {
    let refusal = Some(ServiceError::Refused("the store is away".to_owned()));
    let recorder = Arc::new(Recorder { refusal, ..Recorder::default() });
    let handler = load(&handler(&format!("(call $checkpoint.set 'value' (i32.const 0)) {OR_FAIL}")));
    assert_ended(&MACHINE.run(&*handler, attempt(&recorder)).await, Outcome::Failed, "the store is away");
}
