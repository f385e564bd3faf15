use wasmcron_model::{Outcome, Size};
use wasmcron_test_kit::limit;

use crate::guests::{forever, handler, repeat};
use crate::harness::*;

const GERMAN: &str = r#"{"kind":"NumberFormat","locales":["de"],"options":{}}"#;
/// Ends the attempt with what the last call returned.
const ANSWER: &str = "(return (i32.const 0))";
const GROW: &str = "(drop (memory.grow (i32.const 200)))";

fn normalize(bytes: usize) -> String {
    format!("(call $intl.normalize (call $filler (i32.const {bytes})) 'NFC' (i32.const 0))")
}

#[tokio::test]
async fn the_host_formats_and_refuses() {
    let (report, _) = run(&handler(&format!("(call $intl.format '{GERMAN}' '1234.5' (i32.const 0)) {ANSWER}"))).await;
    assert_eq!(report.result.as_deref(), Some("1.234,5"));
    let (report, _) = run(&handler(&format!("(call $intl.format '{GERMAN}' 'many' (i32.const 0)) {ANSWER}"))).await;
    assert_ended(&report, Outcome::Failed, "RangeError: Intl takes a decimal number");
}

#[tokio::test]
async fn calls_cost_fuel_by_their_number_and_their_length() {
    let fuel = async |body: String| run(&handler(&body)).await.0.fuel;
    assert!(fuel(repeat(100, &normalize(1))).await > 1_000_000);
    assert!(fuel(normalize(100_000)).await > 10_000_000);

    let endless = handler(&forever(&format!("(call $intl.format '{GERMAN}' '1' (i32.const 0))")));
    let (report, _) = run_with(&endless, |attempt| attempt.limits.fuel = 5_000_000).await;
    assert_ended(&report, Outcome::OutOfFuel, "`limits.fuel`");
    assert_eq!(report.fuel, 5_000_000);
}

#[tokio::test]
async fn texts_and_descriptions_are_bounded() {
    let ending = async |call: String| {
        let body = format!(
            "{GROW} (global.set $heap (i32.const 0x800000)) {call} (if (i32.load8_u (i32.const 0)) (then {ANSWER}))"
        );
        run_with(&handler(&body), |attempt| attempt.limits.fuel = u64::MAX / 2).await.0
    };
    let bytes = limit("a text that `Intl` formats, compares or normalizes");
    assert_succeeded(&ending(normalize(bytes)).await);
    assert_ended(&ending(normalize(bytes + 1)).await, Outcome::Failed, &format!("the limit is {}", Size::of(bytes)));

    let padded = |bytes| format!("(call $intl.format '{GERMAN:bytes$}' '1' (i32.const 0))");
    let bytes = limit("the locales and options of an `Intl` object, as JSON");
    assert_succeeded(&ending(padded(bytes)).await);
    assert_ended(&ending(padded(bytes + 1)).await, Outcome::Failed, &format!("the limit is {}", Size::of(bytes)));

    let digits = limit("digits in a number that `Intl` formats");
    let number = |digits| format!("(call $intl.format '{GERMAN}' '{}' (i32.const 0))", "7".repeat(digits));
    assert_succeeded(&ending(number(digits)).await);
    assert_ended(&ending(number(digits + 1)).await, Outcome::Failed, &format!("up to {digits} digits"));

    let tag = |bytes: usize| format!("de-x{}-{}", "-a".repeat((bytes - 6) / 2), "a".repeat(1 + bytes % 2));
    let upper = |bytes| format!("(call $intl.uppercase 'a' '{}' (i32.const 0))", tag(bytes));
    let bytes = limit("a language tag");
    assert_succeeded(&ending(upper(bytes)).await);
    assert_ended(&ending(upper(bytes + 1)).await, Outcome::Failed, "is no language tag");
}
