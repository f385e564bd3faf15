//! Values as SQL literals. Nothing reaches the text of a request but through here, or as a number.

use std::fmt::{self, Display, Write};

use postgres_protocol::escape::escape_literal;

/// A string that means the same whatever `standard_conforming_strings` is. A NUL cannot be escaped, so a request
/// that holds one is never sent.
pub struct Text<'a>(pub &'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escape_literal(self.0))
    }
}

/// A `bytea`. Most bodies are JSON, which costs the server far less to read as text than as hex.
pub struct Bytes<'a>(pub &'a [u8]);

impl Display for Bytes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(text) = str::from_utf8(self.0).ok().filter(|text| !text.contains('\0')) {
            return write!(f, "convert_to({}, 'UTF8')", Text(text));
        }
        write!(f, "decode('{}', 'hex')", hex::encode(self.0))
    }
}

/// An array, whose type the statement must give.
#[derive(Default)]
pub struct Array(String);

impl Array {
    pub fn push(&mut self, element: impl Element) {
        if !self.0.is_empty() {
            self.0.push(',');
        }
        element.append_to(&mut self.0);
    }
}

impl<E: Element> FromIterator<E> for Array {
    fn from_iter<I: IntoIterator<Item = E>>(elements: I) -> Array {
        let mut array = Array::default();
        elements.into_iter().for_each(|element| array.push(element));
        array
    }
}

impl Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Text(&format!("{{{}}}", self.0)).fmt(f)
    }
}

pub trait Element {
    fn append_to(self, array: &mut String);
}

impl Element for &str {
    fn append_to(self, array: &mut String) {
        array.push('"');
        if self.bytes().any(|byte| matches!(byte, b'\\' | b'"')) {
            array.push_str(&self.replace('\\', r"\\").replace('"', "\\\""));
        } else {
            array.push_str(self);
        }
        array.push('"');
    }
}

impl Element for i64 {
    fn append_to(self, array: &mut String) {
        let _ = write!(array, "{self}");
    }
}

impl<E: Element> Element for Option<E> {
    fn append_to(self, array: &mut String) {
        match self {
            Some(element) => element.append_to(array),
            None => array.push_str("NULL"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_quotes() {
        assert_eq!(Text("\\'; --").to_string(), r" E'\\''; --'");
        let array: Array = [Some(r#"a\",'"#), Some("NULL"), None].into_iter().collect();
        assert_eq!(array.to_string(), r#" E'{"a\\\\\\",''","NULL",NULL}'"#);
    }

    #[test]
    fn only_bytes_that_are_no_text_become_hex() {
        assert_eq!(Bytes("é'".as_bytes()).to_string(), "convert_to('é''', 'UTF8')");
        assert_eq!(Bytes(b"a\0").to_string(), "decode('6100', 'hex')");
        assert_eq!(Bytes(b"\xf1'").to_string(), "decode('f127', 'hex')");
    }
}
