use std::time::Duration;

use wasmcron_attempt::{Level, Retry};
use wasmcron_model::Outcome;

use crate::guests::{command, handler, handler_with, preview_1};
use crate::harness::*;

#[tokio::test]
async fn a_result_is_reported_with_what_it_cost() {
    let (report, _) = run(&handler("(return (call $ok '12 rows\0\n'))")).await;
    assert_succeeded(&report);
    assert_eq!(report.result.as_deref(), Some("12 rows\u{fffd}\n"));
    assert!((1..10_000).contains(&report.fuel), "{report:?}");
    assert!((3 << 20..4 << 20).contains(&report.memory), "{report:?}");

    assert_eq!(run(&handler("")).await.0.result, None);
}

#[tokio::test]
async fn an_error_is_one_line() {
    let (report, _) = run(&handler("(return (call $err 'no\0\nrows'))")).await;
    assert_eq!((report.outcome, report.error.as_deref()), (Outcome::Failed, Some(r"no\0 rows")));
    assert_ended(&run(&handler("(return (call $err ''))")).await.0, Outcome::Failed, "no reason");
}

#[tokio::test]
async fn advice_on_retries_counts_only_after_a_failure() {
    let in_a_while = "(call $retry.never) (call $retry.after (i64.const 1500))";
    for (body, retry) in [
        ("(call $retry.never) (return (call $err 'bad'))".to_owned(), Retry::Never),
        (format!("{in_a_while} unreachable"), Retry::After(Duration::from_millis(1500))),
        (in_a_while.to_owned(), Retry::ByPolicy),
    ] {
        assert_eq!(run(&handler(&body)).await.0.retry, retry, "{body}");
    }
}

#[tokio::test]
async fn a_trap_names_its_cause_and_logs_a_backtrace() {
    let items = "(func $recurse (call $recurse))";
    for (body, cause) in [
        ("unreachable", "`unreachable`"),
        ("(call $recurse)", "stack overflow"),
        ("(drop (i32.load (i32.const -8)))", "out of bounds"),
        ("(drop (i32.div_u (i32.const 1) (local.get $i)))", "divide by zero"),
    ] {
        let (report, recorder) = run(&handler_with(items, body)).await;
        assert_ended(&report, Outcome::Trapped, cause);
        assert!(recorder.lines(Level::Error)[0].contains("backtrace"), "{body}");
    }
}

#[tokio::test]
async fn a_command_is_judged_by_its_exit_status() {
    for shape in [command, preview_1] {
        assert_succeeded(&run(&shape("")).await.0);
        assert_succeeded(&run(&shape("(call $exit (i32.const 0)) unreachable")).await.0);
        let (report, _) = run(&shape("(call $write (i32.const 2) 'disk full') (call $exit (i32.const 3))")).await;
        assert_ended(&report, Outcome::Failed, "failure status: disk full");
    }
}

#[tokio::test]
async fn a_panic_that_exits_is_still_a_trap() {
    let body = "(call $write (i32.const 2) 'panic: no rows\n\ngoroutine 1\n') (call $exit (i32.const 2))";
    assert_ended(&run(&preview_1(body)).await.0, Outcome::Trapped, "panic: no rows");
}

#[tokio::test]
async fn every_attempt_has_a_fresh_instance() {
    let check_then_soil = |at: u32| {
        format!("(if (i32.load (i32.const {at})) (then unreachable)) (i32.store (i32.const {at}) (i32.const 1))")
    };
    let handler = load(&handler(&[512, 2048, 0x2f_0000].map(check_then_soil).concat()));
    for _ in 0..3 {
        assert_succeeded(&MACHINE.run(&*handler, attempt(&Default::default())).await);
    }
}
