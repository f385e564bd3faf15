//! Arrays in Postgres's spelling, as in `{1,NULL,"a b"}`.

use postgres_protocol::Oid;
use serde_json::value::RawValue;

use super::values::{self, JSON, JSONB};
use crate::bounds::ROW_BYTES;
use crate::reply::row_too_large;
use crate::{Array, Error, Value};

/// The most that Postgres has.
const DIMENSIONS: usize = 6;

/// What an array's type says of its elements.
#[derive(Clone, Copy)]
pub struct Element {
    pub oid: Oid,
    pub delimiter: char,
}

/// Whether a value's text is worth a look at its type. An array that does not start at 1 is `[0:1]={7,8}`.
pub fn may_be_array(text: &str) -> bool {
    text.starts_with(['{', '[']) && text.ends_with('}')
}

pub fn decode(text: String, element: Element) -> Result<Value, Error> {
    let rest = &text[text.find('{').ok_or_else(malformed)?..];
    let elements = Reader { rest, element, bytes: 0 }.elements(1)?;
    Ok(Value::Array(Box::new(Array { elements, text })))
}

struct Reader<'a> {
    rest: &'a str,
    element: Element,
    /// The size of the values so far, which can be many times that of their text.
    bytes: usize,
}

impl Reader<'_> {
    fn skip(&mut self, c: char) -> bool {
        self.rest.strip_prefix(c).map(|rest| self.rest = rest).is_some()
    }

    fn elements(&mut self, depth: usize) -> Result<Vec<Value>, Error> {
        if depth > DIMENSIONS || !self.skip('{') {
            return Err(malformed());
        }
        let mut elements = Vec::new();
        while !self.skip('}') {
            if !elements.is_empty() && !self.skip(self.element.delimiter) {
                return Err(malformed());
            }
            elements.push(if self.rest.starts_with('{') {
                Value::Array(Box::new(Array { elements: self.elements(depth + 1)?, text: String::new() }))
            } else {
                self.scalar()?
            });
        }
        Ok(elements)
    }

    fn scalar(&mut self) -> Result<Value, Error> {
        let value = if self.skip('"') {
            values::decode(self.element.oid, Some(self.quoted().ok_or_else(malformed)?.as_bytes()))
        } else {
            let word;
            (word, self.rest) =
                self.rest.split_at(self.rest.find([self.element.delimiter, '}']).ok_or_else(malformed)?);
            values::decode(self.element.oid, (word != "NULL").then_some(word.as_bytes()))
        };
        self.bytes += value.size();
        if self.bytes > ROW_BYTES { Err(row_too_large()) } else { Ok(value) }
    }

    /// Reads an element from after its opening quote.
    fn quoted(&mut self) -> Option<String> {
        let (mut text, mut chars) = (String::new(), self.rest.chars());
        loop {
            match chars.next()? {
                '"' => break,
                '\\' => text.push(chars.next()?),
                c => text.push(c),
            }
        }
        self.rest = chars.as_str();
        Some(text)
    }
}

fn malformed() -> Error {
    Error::abandoned("the server sent an array that cannot be read; cast it to text")
}

/// Spells a JSON array as an array of these elements. A number keeps its digits.
pub fn from_json(json: &str, element: Element) -> Result<String, Error> {
    let mut text = String::new();
    write(json, element, 1, &mut text).map(|()| text)
}

fn write(json: &str, element: Element, depth: usize, text: &mut String) -> Result<(), Error> {
    let not_json = |error| Error::refused(format_args!("it is not valid JSON: {error}"));
    if depth > DIMENSIONS {
        return Err(Error::refused(format_args!("an array may have {DIMENSIONS} dimensions")));
    }
    let quote = |value: &str| format!("\"{}\"", value.replace('\\', r"\\").replace('"', "\\\""));
    text.push('{');
    for (at, value) in serde_json::from_str::<Vec<&RawValue>>(json).map_err(not_json)?.into_iter().enumerate() {
        text.extend((at > 0).then_some(element.delimiter));
        match value.get() {
            "null" => text.push_str("NULL"),
            json if [JSON, JSONB].contains(&element.oid) => text.push_str(&quote(json)),
            json if json.starts_with('[') => write(json, element, depth + 1, text)?,
            json if json.starts_with('"') => {
                text.push_str(&quote(&serde_json::from_str::<String>(json).map_err(not_json)?));
            }
            json => text.push_str(&quote(json)),
        }
    }
    text.push('}');
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: Element = Element { oid: 25, delimiter: ',' };

    #[test]
    fn arbitrary_text_survives_as_an_element_and_is_never_a_panic() {
        wasmcron_test_kit::cap!();
        for text in wasmcron_test_kit::mangled(&[r#"[0:1]={{a,NULL},{"b\"\\ é",""}}"#, r#"[["a",null],[1e3]]"#], 3_000)
        {
            let spelled = from_json(&serde_json::json!([text, null]).to_string(), TEXT).unwrap();
            let Ok(Value::Array(array)) = decode(spelled, TEXT) else { panic!("{text:?}") };
            assert_eq!(array.elements, [Value::Text(text.clone()), Value::Null]);
            let _ = (from_json(&text, TEXT), decode(text, TEXT));
        }
    }

    #[test]
    fn depth_and_size_are_bounded() {
        let nested = |open: &str, close: &str, depth| open.repeat(depth) + &close.repeat(depth);
        assert!(from_json(&nested("[", "]", 6), TEXT).is_ok() && decode(nested("{", "}", 6), TEXT).is_ok());
        assert!(from_json(&nested("[", "]", 7), TEXT).is_err() && decode(nested("{", "}", 7), TEXT).is_err());
        assert_eq!(decode(format!("{{{}1}}", "1,".repeat(2 << 20)), TEXT), Err(row_too_large()));
    }
}
