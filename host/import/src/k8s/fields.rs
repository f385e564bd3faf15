//! A manifest from which fields are taken one by one, so that what is left is what was not carried over.

use std::collections::BTreeSet;

use serde_json::Value;

use super::template::parameters_in;

pub struct Fields<'a> {
    value: Value,
    pub errors: Vec<String>,
    /// The parameters of its template that have no value.
    unset: &'a BTreeSet<String>,
    /// Those of them that the fields which were read refer to.
    pub needed: BTreeSet<String>,
}

impl<'a> Fields<'a> {
    pub fn new(value: Value, unset: &'a BTreeSet<String>) -> Fields<'a> {
        Fields { value, errors: Vec::new(), unset, needed: BTreeSet::new() }
    }

    /// The parameters without a value that `text` refers to.
    fn unset_in(&self, text: &str) -> Vec<String> {
        parameters_in(text).filter(|name| self.unset.contains(*name)).map(str::to_owned).collect()
    }

    /// `path` has slashes, as a JSON pointer does.
    pub fn take(&mut self, path: &str) -> Value {
        self.value.pointer_mut(&format!("/{path}")).map(Value::take).unwrap_or_default()
    }

    fn read<T>(&mut self, path: &str, expected: &str, read: impl FnOnce(&Value) -> Option<T>) -> Option<T> {
        let value = Some(self.take(path)).filter(|value| !value.is_null())?;
        let (result, unset) = (read(&value), self.unset_in(&value.to_string()));
        if result.is_none() && unset.is_empty() {
            self.errors.push(format!("{} must be {expected}", path.replace('/', ".")));
        }
        self.needed.extend(unset);
        result
    }

    pub fn text(&mut self, path: &str) -> Option<String> {
        self.read(path, "text", text)
    }

    pub fn texts(&mut self, path: &str) -> Vec<String> {
        self.read(path, "a list of texts", |list| list.as_array()?.iter().map(text).collect()).unwrap_or_default()
    }

    pub fn number(&mut self, path: &str) -> Option<u32> {
        self.read(path, "a whole number from 0", |value| text(value)?.parse().ok())
    }

    pub fn flag(&mut self, path: &str) -> bool {
        let read = |value: &Value| match text(value)?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "y" => Some(true),
            "false" | "no" | "off" | "n" => Some(false),
            _ => None,
        };
        self.read(path, "true or false", read).unwrap_or_default()
    }

    pub fn is_zero(&self, path: &str) -> bool {
        self.value.pointer(&format!("/{path}")).and_then(Value::as_str).is_some_and(|text| text.parse() == Ok(0))
    }

    pub fn length(&self, path: &str) -> usize {
        self.value.pointer(&format!("/{path}")).and_then(Value::as_array).map_or(0, Vec::len)
    }

    /// The fields right below `path` that still hold something.
    pub fn take_rest(&mut self, path: &str) -> Vec<String> {
        let Value::Object(fields) = self.take(path) else { return Vec::new() };
        fields.into_iter().filter(|(_, value)| !is_empty(value)).map(|(name, _)| name).collect()
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.contains('\0')).map(str::to_owned)
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(is_empty),
        Value::Object(fields) => fields.values().all(is_empty),
        other => other.is_null(),
    }
}
