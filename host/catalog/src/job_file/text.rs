//! Text as editors save it.

use super::Fault;

/// Reads UTF-8 or UTF-16, with or without a byte order mark, and ends every line with `\n`.
/// With a fault, the text is as close as it could get.
pub(crate) fn decode(bytes: Vec<u8>) -> (String, Option<Fault>) {
    let decoded = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(&bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(&bytes, u16::from_be_bytes),
        _ => String::from_utf8(bytes).map_err(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()),
    };
    let valid = decoded.is_ok();
    let (Ok(mut text) | Err(mut text)) = decoded;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    let at = if valid { None } else { text.find(char::REPLACEMENT_CHARACTER).or(Some(text.len())) };
    (text, at.map(|at| Fault::new(at, "this is neither UTF-8 nor UTF-16 text; save the file as UTF-8")))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd) = bytes.as_chunks();
    let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
    String::from_utf16(&units).ok().filter(|_| odd.is_empty()).ok_or_else(|| String::from_utf16_lossy(&units))
}

/// The offsets of a text's line breaks, so that an error can get its line number after the text is gone.
#[derive(Default)]
pub(super) struct Lines(Vec<u32>);

impl Lines {
    pub fn of(text: &str) -> Lines {
        Lines(text.match_indices('\n').filter_map(|(at, _)| u32::try_from(at).ok()).collect())
    }

    /// Counts from 1.
    pub fn number(&self, at: usize) -> usize {
        self.0.partition_point(|&newline| (newline as usize) < at) + 1
    }
}
