//! Formatted text, as the pieces that `formatToParts` returns.

use serde::Serialize;

use crate::Result;

pub const LITERAL: &str = "literal";

#[derive(Clone, Default)]
pub struct Parts {
    text: String,
    /// The type of each part, and where in the text it ends.
    ends: Vec<(&'static str, usize)>,
    /// What the number in a relative time counts.
    pub unit: Option<&'static str>,
}

#[derive(Serialize)]
struct Part<'a> {
    r#type: &'static str,
    value: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<&'static str>,
}

impl Parts {
    pub fn of(kind: &'static str, text: &str) -> Parts {
        let mut parts = Parts::default();
        parts.push(kind, text);
        parts
    }

    pub fn push(&mut self, kind: &'static str, text: &str) {
        self.text.push_str(text);
        match self.ends.last_mut() {
            Some((LITERAL, end)) if kind == LITERAL => *end = self.text.len(),
            _ if text.is_empty() => {}
            _ => self.ends.push((kind, self.text.len())),
        }
    }

    /// Spaces and marks of direction around a symbol are not part of it.
    pub fn push_symbol(&mut self, kind: &'static str, text: &str) {
        let is_padding =
            |c: char| c.is_whitespace() || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}');
        let rest = text.trim_start_matches(is_padding);
        let symbol = rest.trim_end_matches(is_padding);
        self.push(LITERAL, &text[..text.len() - rest.len()]);
        self.push(kind, symbol);
        self.push(LITERAL, &rest[symbol.len()..]);
    }

    pub fn append(&mut self, other: &Parts) {
        other.iter().for_each(|(kind, text)| self.push(kind, text));
    }

    fn iter(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.ends.iter().scan(0, |start, &(kind, end)| Some((kind, &self.text[std::mem::replace(start, end)..end])))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn to_json(&self) -> Result<String> {
        let part = |(kind, value)| Part { r#type: kind, value, unit: self.unit.filter(|_| kind != LITERAL) };
        Ok(serde_json::to_string(&self.iter().map(part).collect::<Vec<_>>())?)
    }
}
