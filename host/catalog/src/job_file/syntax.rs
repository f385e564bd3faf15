//! TOML, with its errors put in terms of what people actually type.

use toml::de::{DeTable, Error};

use super::Fault;
use super::sections::Section;

/// The parser needs up to 60 bytes of memory for each byte of text.
const MAX_SECTION_BYTES: usize = 8 << 20;
/// Recovery keeps every error, so it is for small sections only.
const MAX_RECOVERED_BYTES: usize = 64 << 10;

/// After a syntax error the table is what could be salvaged, which is often enough to name the job.
pub(super) fn parse(section: Section<'_>) -> (DeTable<'_>, Option<Fault>) {
    if section.text.len() > MAX_SECTION_BYTES {
        let message = "more than 8MiB of text without a [[job]] header; start each job with one";
        return (DeTable::new(), Some(Fault::new(section.start, message)));
    }
    match DeTable::parse(section.text) {
        Ok(table) => (table.into_inner(), None),
        Err(error) if section.text.len() > MAX_RECOVERED_BYTES => (DeTable::new(), Some(explain(section, &error))),
        Err(error) => (DeTable::parse_recoverable(section.text).0.into_inner(), Some(explain(section, &error))),
    }
}

fn explain(section: Section, error: &Error) -> Fault {
    // An error at the very end, such as a list left open, belongs to the last line that has something on it.
    let at = error.span().map_or(0, |span| span.start).min(section.text.trim_end().len());
    let (before, after) = section.text.split_at(section.text.floor_char_boundary(at));
    let start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let line = &section.text[start..before.len() + after.find('\n').unwrap_or(after.len())];
    let message = hint(line, error.message()).unwrap_or_else(|| error.message());
    Fault::new(section.start + at, format!("invalid TOML: {message}"))
}

fn hint(line: &str, error: &str) -> Option<&'static str> {
    let value = line.split_once('=').map(|(_, value)| value.trim());
    if line.contains('\0') {
        Some("this line has a NUL character; save the file as UTF-8")
    } else if error.contains("duplicate") {
        Some("this key or table is already set above; remove one of the two")
    } else if line.contains('\\') && (error.contains("escape") || error.contains("unicode")) {
        Some("a backslash in \"double quotes\" starts an escape; use 'single quotes', or write it twice")
    } else if line.contains(['“', '”', '‘', '’']) {
        Some("this line has curly quotes; retype them as straight ones")
    } else if line.contains(['\u{a0}', '\u{200b}', '\u{feff}', '\u{3000}']) {
        Some("this line has an invisible character, such as a no-break space; retype its blanks")
    } else if line.contains("..") && error.contains("date") {
        Some("put a range in quotes, as in \"2027-12-24..2027-12-26\"")
    } else if value.is_some_and(|value| !value.starts_with(['"', '\'', '[', '{'])) && !line.contains('{') {
        Some("put the value in quotes, as in key = \"value\"")
    } else if value.is_none() && line.contains(": ") && !line.contains(['[', ',']) {
        Some("write key = \"value\", with an equals sign instead of a colon")
    } else {
        None
    }
}
