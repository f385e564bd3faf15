//! OpenShift's templates: objects with parameters in them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// A parameter is repeated wherever it is used, so the objects can outgrow their file by far.
pub const MAX_FILLED_BYTES: usize = 8 << 20;

/// The objects with the parameters' defaults filled in, and the parameters that need a value and have none.
/// References to those stay as they are.
pub fn process(mut template: Value, room: &mut usize) -> Result<(Vec<Value>, BTreeSet<String>), &'static str> {
    let mut objects = template["objects"].take();
    let (mut values, mut unset) = (BTreeMap::new(), BTreeSet::new());
    for parameter in template["parameters"].as_array().into_iter().flatten() {
        let text = |field| parameter.get(field).and_then(Value::as_str).unwrap_or_default();
        let needs_value = text("required").eq_ignore_ascii_case("true") || !text("generate").is_empty();
        if text("value").is_empty() && needs_value {
            unset.insert(text("name").to_owned());
        } else {
            values.insert(text("name"), text("value"));
        }
    }
    fill(&mut objects, &values, room).ok_or("the parameters add over 8 MiB to the objects; split the file")?;
    Ok((objects.as_array_mut().map(std::mem::take).unwrap_or_default(), unset))
}

/// The names in `${NAME}` and `${{NAME}}`.
pub fn parameters_in(text: &str) -> impl Iterator<Item = &str> {
    text.split('$').skip(1).filter_map(|rest| Some(reference(rest)?.0))
}

/// The name in the braces that `text` starts with, and what follows them.
fn reference(text: &str) -> Option<(&str, &str)> {
    text.strip_prefix("{{").map_or_else(|| text.strip_prefix('{')?.split_once('}'), |inner| inner.split_once("}}"))
}

/// `None` if there is no room.
fn fill(value: &mut Value, values: &BTreeMap<&str, &str>, room: &mut usize) -> Option<()> {
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(|item| fill(item, values, room)),
        Value::Object(fields) => fields.values_mut().try_for_each(|field| fill(field, values, room)),
        Value::String(text) => {
            let mut parts = text.split('$');
            let mut filled = parts.next().unwrap_or_default().to_owned();
            for part in parts {
                let known = reference(part).and_then(|(name, rest)| Some([*values.get(name)?, rest]));
                *room = room.checked_sub(known.map_or(0, |[value, _]| value.len()))?;
                filled.extend(known.unwrap_or(["$", part]));
            }
            // Double braces ask for the value as JSON, which may be a list of words.
            let is_json = text.starts_with("${{");
            let list = is_json.then(|| serde_json::from_str::<Vec<String>>(&filled).ok()).flatten();
            *value = list.map_or(filled.into(), Value::from);
            Some(())
        }
        _ => Some(()),
    }
}
