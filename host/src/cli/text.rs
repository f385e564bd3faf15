//! Values as a terminal shows them.

use std::borrow::Cow;

use wasmcron_model::Time;

/// Escapes whatever could start a new line, steer a terminal or reorder what it shows. Tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(steers) {
        return Cow::Borrowed(text);
    }
    let mut clean = String::with_capacity(text.len());
    for c in text.chars() {
        if steers(c) { clean.extend(c.escape_default()) } else { clean.push(c) }
    }
    Cow::Owned(clean)
}

fn steers(c: char) -> bool {
    (c.is_control() && c != '\t') || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_steers_a_terminal_is_escaped() {
        assert_eq!(printable("a\u{1b}[2J\r\n\u{9b}\u{202e}"), r"a\u{1b}[2J\r\n\u{9b}\u{202e}");
        assert_eq!(printable("naïve\t\"日本\" \\"), "naïve\t\"日本\" \\");
    }
}
