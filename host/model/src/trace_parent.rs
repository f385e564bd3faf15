//! A place in a trace, as W3C Trace Context spells it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The span that some work is part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct TraceParent {
    pub trace: [u8; 16],
    pub span: [u8; 8],
    pub is_sampled: bool,
}

impl TraceParent {
    /// Reads a `traceparent` header. A later version than `00` may have more fields.
    pub fn parse(text: &str) -> Option<TraceParent> {
        let mut fields = text.trim().split('-');
        let mut number = |digits: usize| {
            let is_hex = |field: &&str| field.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
            u128::from_str_radix(fields.next().filter(|field| field.len() == digits).filter(is_hex)?, 16).ok()
        };
        let (version, trace, span, flags) = (number(2)?, number(32)?, number(16)? as u64, number(2)?);
        let is_valid = version != 0xff && trace != 0 && span != 0 && (version > 0 || fields.next().is_none());
        is_valid.then_some(TraceParent {
            trace: trace.to_be_bytes(),
            span: span.to_be_bytes(),
            is_sampled: flags & 1 == 1,
        })
    }
}

impl fmt::Display for TraceParent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (trace, span) = (u128::from_be_bytes(self.trace), u64::from_be_bytes(self.span));
        write!(f, "00-{trace:032x}-{span:016x}-{:02x}", u8::from(self.is_sampled))
    }
}

impl From<TraceParent> for String {
    fn from(parent: TraceParent) -> String {
        parent.to_string()
    }
}

impl TryFrom<String> for TraceParent {
    type Error = &'static str;

    fn try_from(text: String) -> Result<TraceParent, &'static str> {
        TraceParent::parse(&text).ok_or("this is no traceparent")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_valid_header_is_read() {
        let ids = "0123456789abcdef0123456789abcdef-00000000000000a1";
        let read = |text: String| TraceParent::parse(&text).map(String::from);
        assert_eq!(read(format!(" 00-{ids}-03 ")), Some(format!("00-{ids}-01")));
        assert_eq!(read(format!("07-{ids}-00-more")), Some(format!("00-{ids}-00")));
        for bad in [
            String::new(),
            format!("00-{ids}"),
            format!("00-{ids}-01-more"),
            format!("ff-{ids}-01"),
            format!("00-{ids}-+1"),
            format!("00-{}-01", ids.to_uppercase()),
            format!("00-{}-01", &ids[1..]),
            format!("00-{}-01", ids.replace("a1", "00")),
        ] {
            assert_eq!(read(bad.clone()), None, "{bad}");
        }
    }
}
