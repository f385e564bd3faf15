use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use wasmcron_attempt::{Attempt, Level};
use wasmcron_model::{Outcome, Size};
use wasmcron_sandbox::{Sandbox, Settings};
use wasmcron_test_kit::{cap, limit};

use crate::guests::{forever, handler, handler_with, repeat};
use crate::harness::*;

#[tokio::test]
async fn a_loop_runs_out_of_fuel() {
    cap!();
    let (report, _) = run_with(&handler("(call $spin)"), |attempt| attempt.limits.fuel = 5_000_000).await;
    assert_ended(&report, Outcome::OutOfFuel, "`limits.fuel`");
    assert_eq!(report.fuel, 5_000_000);
}

#[tokio::test]
async fn time_runs_out_whatever_the_handler_is_doing() {
    cap!();
    for body in ["(call $spin)", "(call $sleep_an_hour)", &forever("(call $read_clock)")] {
        let timeout = Some(Duration::from_millis(50));
        let (report, _) = run_with(&handler(body), |attempt| attempt.limits.timeout = timeout).await;
        assert_ended(&report, Outcome::Timeout, "after 50ms; raise `timeout`");
    }
}

#[tokio::test]
async fn a_loop_of_host_calls_yields_long_before_its_fuel_makes_it() {
    let recorder = Arc::default();
    let (sender, abort) = oneshot::channel();
    let busy = load(&handler(&format!("(call $log.info 'up') {}", forever("(call $context.job (i32.const 0))"))));
    let running = start(&busy, Attempt { abort, ..attempt(&recorder) }, &recorder).await;
    sender.send(Outcome::Cancelled).unwrap();
    let report = running.await.unwrap();
    assert_eq!(report.outcome, Outcome::Cancelled);
    assert!(report.fuel < 900_000, "{report:?}");
}

#[tokio::test]
async fn memory_is_summed_over_memories_and_tables() {
    let grow_first = "(drop (memory.grow (i32.const 48)))";
    let grow_second = "(drop (memory.grow $second (i32.const 48)))";
    let grow_table = "(drop (table.grow $table (ref.null func) (i32.const 400_000)))";
    for (body, fits) in [
        (grow_first.to_owned(), true),
        (grow_second.to_owned(), true),
        (grow_table.to_owned(), true),
        (format!("{grow_first} {grow_second}"), false),
        (format!("{grow_first} {grow_table}"), false),
    ] {
        let (report, _) = run_with(&handler_with("(memory $second 0)", &body), |a| a.limits.memory = 8 << 20).await;
        if fits {
            assert_succeeded(&report);
        } else {
            assert_ended(&report, Outcome::OutOfMemory, "more than 8MiB; raise `limits.memory`");
        }
        assert!((6 << 20..8 << 20).contains(&report.memory), "{report:?}");
    }
}

#[tokio::test]
async fn a_handler_that_starts_too_large_is_out_of_memory() {
    let (report, _) = run_with(&handler(""), |attempt| attempt.limits.memory = 1 << 20).await;
    assert_ended(&report, Outcome::OutOfMemory, "more than 1MiB");
}

#[tokio::test]
async fn four_gibibytes_fit() {
    let body = "(drop (memory.grow (i32.const 65_480))) (i32.store (i32.const 0xfff0_0000) (i32.const 1))";
    let (report, _) = run_with(&handler(body), |attempt| attempt.limits.memory = 4 << 30).await;
    assert_succeeded(&report);
    assert!(report.memory > 4095 << 20, "{report:?}");
}

#[tokio::test]
async fn a_handler_too_large_for_the_pool_runs() {
    let items = "(memory 1) (memory 1) (memory 1) (table 1 funcref)";
    assert_succeeded(&run(&handler_with(items, "")).await.0);
}

#[tokio::test]
async fn more_attempts_than_the_pool_holds_run_at_once() {
    let sleeper = load(&handler("(call $log.info 'up') (call $sleep_an_hour)"));
    let mut attempts = Vec::new();
    for _ in 0..200 {
        let recorder = Arc::default();
        let (sender, abort) = oneshot::channel();
        attempts.push((sender, start(&sleeper, Attempt { abort, ..attempt(&recorder) }, &recorder).await));
    }
    for (sender, running) in attempts {
        sender.send(Outcome::HandedOver).unwrap();
        assert_eq!(running.await.unwrap().outcome, Outcome::HandedOver);
    }
}

#[tokio::test]
async fn handlers_run_where_mappings_and_address_space_are_short() {
    let body = "(drop (memory.grow (i32.const 512))) (return (call $ok 'grown'))";
    for concurrency in [10_000, u32::MAX] {
        let sandbox = Sandbox::new(Settings { concurrency, ..Settings::default() }).unwrap();
        let report = MACHINE.run(&*sandbox.load(&handler(body)).unwrap(), attempt(&Arc::default())).await;
        assert_eq!(report.result.as_deref(), Some("grown"));
    }
}

#[tokio::test]
async fn a_flood_loses_its_middle_and_the_handler_goes_on() {
    cap!();
    let many_lines = repeat(12_000, "(call $log.info 'x')");
    let many_bytes = repeat(2_000, "(call $log.info (call $filler (i32.const 1024)))");
    let one_call = repeat(3, "(call $log.info (call $filler (i32.const 1000000)))");
    let (lines, bytes) = (limit("lines in the tail of a longer log"), limit("the tail of a longer log"));
    for (flood, written, head) in [
        (many_lines, 12_000, limit("lines in an attempt's log")),
        (many_bytes, 2_000 * 1024, limit("an attempt's log") / 1024),
        (one_call, 3_000_000, 128),
    ] {
        let panic = "(call $write (i32.const 2) '\nthread main panicked at lib.rs:1:1:\nno rows\n') unreachable";
        let (report, recorder) = run(&handler(&format!("{flood} {panic}"))).await;
        assert_ended(&report, Outcome::Trapped, "panicked at lib.rs:1:1: no rows");
        let log = recorder.log.lock().unwrap();
        assert!(log[head].text.contains("its last lines follow"), "{}", log[head].text);
        let (gap, tail) = (&log[head + 1].text, &log[head + 2..]);
        let tail_bytes: usize = tail.iter().map(|line| line.text.len()).sum();
        assert!(tail.len() == lines || (bytes - limit("a log line")..=bytes).contains(&tail_bytes), "{tail_bytes}");
        assert!(tail.iter().any(|line| line.text == "no rows"));
        let kept: usize = log.iter().filter(|line| line.level == Level::Info).map(|line| line.text.len()).sum();
        assert!(gap.ends_with(&format!("({} bytes) left out here", written - kept)), "{gap}");
    }
}

#[tokio::test]
async fn a_long_line_is_split_between_characters() {
    cap!();
    let (_, recorder) = run(&handler(&repeat(7, &format!("(call $write (i32.const 1) '{}')", "€".repeat(2000))))).await;
    let lines = recorder.lines(Level::Stdout);
    assert_eq!(lines.iter().map(String::len).max(), Some(limit("a log line") / 3 * 3));
    assert_eq!(lines.concat(), "€".repeat(14_000));
}

#[tokio::test]
async fn a_result_has_a_limit_and_an_error_is_cut() {
    cap!();
    let returning = |how: &str, len| handler(&format!("(return (call {how} (call $filler (i32.const {len}))))"));
    let (result, error) = (limit("a result"), limit("an error"));
    assert_eq!(run(&returning("$ok", result)).await.0.result.unwrap().len(), result);
    assert_ended(&run(&returning("$ok", result + 1)).await.0, Outcome::Failed, "bytes is too large");
    assert_eq!(run(&returning("$err", error + 1)).await.0.error.unwrap().len(), error);
}

#[tokio::test]
async fn one_host_call_moves_only_so_much() {
    cap!();
    let grow = "(drop (memory.grow (i32.const 300)))";
    let bytes = limit("the data of one host call, such as a statement with its parameters");
    let copy = format!("{grow} (call $log.info (call $filler (i32.const {})))", bytes + 1);
    assert_ended(&run(&handler(&copy)).await.0, Outcome::Trapped, &format!("larger than {}", Size::of(bytes)));
    let random = |len| handler(&format!("{grow} (drop (call $random_get (i32.const 0x400000) (i32.const {len})))"));
    let bytes = limit("random bytes in one call");
    assert_succeeded(&run(&random(bytes)).await.0);
    assert_ended(&run(&random(bytes + 1)).await.0, Outcome::Trapped, "exceeds limit");
}

#[tokio::test]
async fn a_table_grows_only_so_far() {
    cap!();
    let growing = |len| handler(&format!("(drop (table.grow $table (ref.null func) (i32.const {len})))"));
    let elements = limit("elements of a table");
    assert_succeeded(&run(&growing(elements)).await.0);
    assert_ended(&run(&growing(elements + 1)).await.0, Outcome::OutOfMemory, "needs a table of more than");
}

#[tokio::test]
async fn an_attempt_has_only_so_many_instances() {
    cap!();
    let having = |count: usize| {
        // A component may hold fewer than the limit by itself, so most of them come by the dozen.
        let empty = |count| format!("(core module $empty) {}", "(core instance (instantiate $empty))".repeat(count));
        let (dozens, rest) = ("(instance (instantiate $dozen))".repeat((count - 1) / 12), empty((count - 1) % 12));
        wat::parse_str(format!(
            r#"(component (component $dozen {}) {dozens} {rest}
                (core module $main (memory (export "memory") 1) (func (export "run") (result i32) (i32.const 0)))
                (core instance $main (instantiate $main))
                (func (export "run") (result (result string (error string)))
                    (canon lift (core func $main "run") (memory (core memory $main "memory")))))"#,
            empty(12)
        ))
        .unwrap()
    };
    let instances = limit("core instances");
    assert_succeeded(&run(&having(instances)).await.0);
    assert_ended(&run(&having(instances + 1)).await.0, Outcome::Trapped, "instance count too high");
}

#[tokio::test]
async fn the_wait_for_memory_does_not_count_toward_the_timeout() {
    let machine = Arc::new(machine(128 << 20));
    let start = |then: &str, timeout| {
        let body =
            format!("(call $log.info 'up') (drop (memory.grow (i32.const 1200))) (call $log.info 'grown') {then}");
        let (recorder, machine) = (Arc::<Recorder>::default(), machine.clone());
        let (handler, mut attempt) = (load(&handler(&body)), attempt(&recorder));
        attempt.limits.timeout = timeout;
        (tokio::spawn(async move { machine.run(&*handler, attempt).await }), recorder)
    };
    let has_logged = async |recorder: &Recorder, lines| {
        while recorder.lines(Level::Info).len() < lines {
            recorder.logged.notified().await;
        }
    };
    let timeout = Duration::from_secs(1);
    let (holder, held) = start("(call $sleep_an_hour)", None);
    has_logged(&held, 2).await;
    let (waiter, waited) = start("(call $sleep_an_hour)", Some(timeout));
    has_logged(&waited, 1).await;

    tokio::time::sleep(timeout * 3 / 2).await;
    assert_eq!((waiter.is_finished(), waited.lines(Level::Info).len()), (false, 1));
    holder.abort();

    assert_ended(&waiter.await.unwrap(), Outcome::Timeout, "after 1s");
    assert_eq!(waited.lines(Level::Info), ["up", "grown"]);
}
