//! YAML or JSON in, a tree of texts out. Each value stays as it was typed: `1.10` is not `1.1`, nor `no` `false`.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::{DuplicateKeyPolicy, Error, Spanned};

use crate::Remark;

/// Of a repeated key the last counts, as it does for Kubernetes, and `notes` says so.
pub fn documents(text: &str, notes: &mut Vec<Remark>) -> Result<Vec<Value>, Remark> {
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::PassThrough };
    let documents: Vec<Spanned<Node>> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| explain(text, &error))?;
    Ok(documents.into_iter().map(|document| as_typed(text, document, notes)).collect())
}

fn explain(text: &str, error: &Error) -> Remark {
    let number = error.location().map(|place| place.line() as usize);
    let line = number.and_then(|number| text.lines().nth(number.checked_sub(1)?)).unwrap_or_default();
    let (place, cause) = (number.map(|number| number.to_string()).unwrap_or_default(), error.without_snippet());
    let message = match cause {
        Error::Budget { .. } => format!("this is too much YAML for one import: {cause}; split the file"),
        _ => format!("this is not valid YAML: {cause}{}", hint(text, line)),
    };
    Remark::new(place, message)
}

fn hint(text: &str, line: &str) -> &'static str {
    if text.contains("{{") {
        "; render a Helm chart with `helm template` first"
    } else if line.trim_start_matches(' ').starts_with('\t') {
        "; indent with spaces, since YAML gives a tab no width"
    } else if line.split_once(": ").is_some_and(|(_, value)| value.trim_start().starts_with(['*', '@', '%', '.'])) {
        "; put the value in quotes, as in schedule: \"*/5 * * * *\""
    } else if text.contains('\u{a0}') {
        "; the file has no-break spaces, so retype the blanks near there"
    } else {
        ""
    }
}

enum Node {
    Null,
    Text(String),
    /// A number or a boolean. Only the source has its spelling.
    Bare,
    List(Vec<Spanned<Node>>),
    Map(Vec<(String, Spanned<Node>)>),
}

fn as_typed(source: &str, node: Spanned<Node>, notes: &mut Vec<Remark>) -> Value {
    match node.value {
        Node::Null => Value::Null,
        Node::Text(text) => text.into(),
        Node::Bare => {
            let span = node.defined.span();
            let place = span.byte_offset().zip(span.byte_len());
            place.and_then(|(start, length)| source.get(start as usize..(start + length) as usize)).into()
        }
        Node::List(items) => items.into_iter().map(|item| as_typed(source, item, notes)).collect(),
        Node::Map(fields) => {
            let mut map = Map::new();
            for (name, field) in fields {
                if map.contains_key(&name) {
                    let message = format!("the key {name} is repeated; the last one counts, as in Kubernetes");
                    notes.push(Remark::new(field.referenced.line(), message));
                }
                map.insert(name, as_typed(source, field, notes));
            }
            map.into()
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Node, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! bare {
    ($($visit:ident: $type:ty),+) => {
        $(fn $visit<E>(self, _: $type) -> Result<Node, E> {
            Ok(Node::Bare)
        })+
    };
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    bare!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(Node::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| fields.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }
}
