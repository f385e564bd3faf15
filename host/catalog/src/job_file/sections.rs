//! Cuts a file at its `[[job]]` headers.
//!
//! Each piece is parsed alone, so a syntax error costs one job, and a file of 100,000 jobs is never held as one tree.

use toml_parser::Source;
use toml_parser::lexer::TokenKind;

#[derive(Clone, Copy)]
pub(crate) struct Section<'a> {
    pub text: &'a str,
    /// The section's offset in the file.
    pub start: usize,
}

/// What stands above the first header, which may be nothing, and then a section for each of up to `limit` headers.
pub(super) fn split(text: &str, limit: usize) -> Vec<Section<'_>> {
    // Only the lexer knows which line breaks are inside a string.
    let breaks = Source::new(text).lex().filter(|token| token.kind() == TokenKind::Newline);
    let line_starts = std::iter::once(0).chain(breaks.map(|token| token.span().end()));
    let headers = line_starts.filter(|&start| starts_with_header(&text[start..])).take(limit);

    let mut start = 0;
    let ends = headers.chain([text.len()]);
    ends.map(|end| Section { text: &text[start..end], start: std::mem::replace(&mut start, end) }).collect()
}

fn starts_with_header(line: &str) -> bool {
    let parts = ["[[", "job", "]]"];
    parts.iter().try_fold(line, |rest, part| rest.trim_start_matches([' ', '\t']).strip_prefix(part)).is_some()
}
