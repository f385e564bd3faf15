//! Text as editors save it.

use encoding_rs::UTF_8;

use super::fault::Fault;

/// Reads UTF-8, or UTF-16 that has a byte order mark, and ends every line with `\n`.
/// With a fault, the text is as close as it could get.
pub(crate) fn decode(bytes: Vec<u8>) -> (String, Option<Fault>) {
    let (text, _, is_damaged) = UTF_8.decode(&bytes);
    let mut text = text.into_owned();
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    let at = is_damaged.then(|| text.find(char::REPLACEMENT_CHARACTER).unwrap_or(text.len()));
    (text, at.map(|at| Fault::new(at, "this is neither UTF-8 nor UTF-16 text; save the file as UTF-8")))
}

/// The offsets of a text's line breaks, so that an error can get its line number after the text is gone.
#[derive(Default)]
pub(super) struct Lines(Vec<u32>);

impl Lines {
    pub fn of(text: &str) -> Lines {
        Lines(text.match_indices('\n').filter_map(|(at, _)| u32::try_from(at).ok()).collect())
    }

    /// The line of an offset, counted from 1.
    pub fn number(&self, at: usize) -> usize {
        self.0.partition_point(|&newline| (newline as usize) < at) + 1
    }
}
