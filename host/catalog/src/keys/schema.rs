//! The JSON Schema of a job file, for editors.

use serde_json::{Value as Json, json};

use super::{KEYS, Key};
use crate::settings::Settings;

/// The JSON Schema of a job file, in draft 7, which TOML editors know best.
pub fn schema() -> Json {
    let (mut file, mut listed) = (table(), table());
    for key in KEYS {
        let (top, leaf) = key.name.split_once('.').map_or((key.name, None), |(top, leaf)| (top, Some(leaf)));
        let place = &mut file["properties"][top];
        match leaf {
            None => *place = describe(key),
            Some(leaf) => {
                if place.is_null() {
                    *place = table();
                }
                place["properties"][leaf] = describe(key);
            }
        }
        listed["properties"][top] = json!({"$ref": format!("#/properties/{top}")});
    }
    listed["properties"]["name"] = json!({"type": "string", "description": "The job's name."});
    listed["required"] = json!(["name"]);

    file["properties"]["job"] = json!({"type": "array", "items": listed, "description": "One of several jobs."});
    // No key may stand outside of the jobs in a file that has several.
    file["dependencies"] = json!({"job": {"maxProperties": 1}});
    file["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    file["title"] = json!("wasmcron job file");
    file
}

fn table() -> Json {
    json!({"type": "object", "properties": {}, "additionalProperties": false})
}

fn describe(key: &Key) -> Json {
    let (mut shape, default) = ((key.shape)(), (key.show)(&Settings::default()));
    shape["description"] = key.about.trim().into();
    if !default.is_null() {
        shape["default"] = default;
    }
    shape
}
