//! Values as a terminal shows them.

use wasmcron_model::Time;

/// Always with milliseconds, so that log lines align.
pub fn stamp(time: Time) -> String {
    format!("{:.3}", jiff::Timestamp::from(time))
}

/// Enough of it to tell two apart.
pub fn revision(revision: &str) -> String {
    revision.chars().take(8).collect()
}

/// A dash for a value that is not there.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}
