//! Any text is refused, or is a value that survives its canonical spelling.

use std::fmt::Debug;

use wasmcron_model::{Size, Time, duration};
use wasmcron_test_kit::{cap, mangled};

fn check<T: Debug + PartialEq>(samples: &[&str], parse: fn(&str) -> Option<T>, spell: fn(&T) -> String) {
    let values: Vec<T> = mangled(samples, 20_000).filter_map(|text| parse(&text)).collect();
    assert!(values.len() > 100, "{}", values.len());
    values.iter().for_each(|value| assert_eq!(parse(&spell(value)).as_ref(), Some(value)));
}

#[test]
fn durations_sizes_and_instants() {
    cap!();
    check(&["1h30m", "90 seconds", "1.5h", "2w 500ms"], |text| duration::parse(text).ok(), |d| duration::format(*d));
    check(&["256mb", "0.25 GiB", "268_435_456"], Size::parse, Size::to_string);
    check(&["2027-03-01T11:00:00.25+02:00", "9998-12-31 23:59Z"], |text| text.parse().ok(), Time::to_string);
}
