//! The forms in which a secret turns up in text by accident.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

/// Shorter parts and encodings of a value would match innocent text.
const MIN_BYTES: usize = 4;
/// Each encoding of a value costs every attempt that holds it.
const MAX_ENCODED_BYTES: usize = 4 << 10;

/// None is empty, or starts or ends with white space.
pub fn spellings(value: &str) -> Vec<String> {
    let mut forms: Vec<String> = value.lines().map(str::to_owned).collect();
    forms.extend([json(value), value.escape_debug().to_string().replace("\\'", "'")]);
    if (MIN_BYTES..=MAX_ENCODED_BYTES).contains(&value.len()) {
        // What RFC 3986, JavaScript's `encodeURIComponent` and HTML forms leave alone.
        for kept in ["-._~", "-._~!*'()", "-._*"] {
            let encoded = percent(value, kept);
            forms.extend([encoded.replace("%20", "+"), encoded]);
        }
        let hex: String = value.bytes().map(|byte| format!("{byte:02x}")).collect();
        forms.extend([hex.to_ascii_uppercase(), hex]);
        forms.extend(base64(value));
    }
    let forms = forms.iter().map(|form| form.trim()).filter(|form| form.len() >= MIN_BYTES);
    forms.chain([value.trim()]).filter(|form| !form.is_empty()).map(str::to_owned).collect()
}

fn json(value: &str) -> String {
    let escapes = [('\\', r"\\"), ('"', "\\\""), ('\n', r"\n"), ('\r', r"\r"), ('\t', r"\t")];
    escapes.into_iter().fold(value.to_owned(), |text, (plain, escaped)| text.replace(plain, escaped))
}

fn percent(value: &str, kept: &str) -> String {
    value.bytes().fold(String::new(), |mut text, byte| {
        if byte.is_ascii_alphanumeric() || kept.as_bytes().contains(&byte) {
            text.push(byte.into());
        } else {
            let _ = write!(text, "%{byte:02X}");
        }
        text
    })
}

/// By itself, and at each alignment within a longer text, such as `user:password`. There, only the characters that
/// depend on nothing but the value are known.
fn base64(value: &str) -> Vec<String> {
    let mut forms = Vec::new();
    for alphabet in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
        forms.push(alphabet.encode(value));
        for before in 0..3_usize {
            let encoded = alphabet.encode([&[0; 2][..before], value.as_bytes()].concat());
            forms.push(encoded[(before * 8).div_ceil(6)..(before + value.len()) * 8 / 6].to_owned());
        }
    }
    forms
}
