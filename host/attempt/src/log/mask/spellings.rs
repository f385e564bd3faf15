//! The forms in which a secret turns up in text by accident.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// Shorter parts and encodings of a value would match innocent text.
pub const MIN_BYTES: usize = 4;
/// Each encoding of a value costs every attempt that holds it.
const MAX_ENCODED_BYTES: usize = 4 << 10;
const COMMON: AsciiSet = NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
/// What RFC 3986, JavaScript's `encodeURIComponent` and HTML forms encode.
const URL_ENCODINGS: [&AsciiSet; 3] = [
    &COMMON.remove(b'~'),
    &COMMON.remove(b'~').remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')'),
    &COMMON.remove(b'*'),
];

/// None is empty, or starts or ends with white space.
pub fn spellings(value: &str) -> Vec<String> {
    let mut forms: Vec<String> = value.lines().map(str::to_owned).collect();
    forms.extend([json(value), value.escape_debug().to_string().replace("\\'", "'")]);
    if (MIN_BYTES..=MAX_ENCODED_BYTES).contains(&value.len()) {
        // Python and PHP escape all beyond ASCII in JSON, and PHP also slashes.
        for form in [json(value), ascii_json(value)] {
            forms.extend([form.replace('/', "\\/"), form]);
        }
        for set in URL_ENCODINGS {
            let encoded = utf8_percent_encode(value, set).to_string();
            forms.extend([encoded.replace("%20", "+"), encoded]);
        }
        let hex = hex::encode(value);
        forms.extend([hex.to_ascii_uppercase(), hex]);
        forms.extend(base64(value));
    }
    let forms = forms.iter().map(|form| form.trim()).filter(|form| form.len() >= MIN_BYTES);
    forms.chain([value.trim()]).filter(|form| !form.is_empty()).map(str::to_owned).collect()
}

/// The value as a JSON string, without its quotes.
fn json(value: &str) -> String {
    let quoted = serde_json::Value::from(value).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn ascii_json(value: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json(value).encode_utf16().map(escape).collect()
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
