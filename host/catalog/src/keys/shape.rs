//! What each reader takes, as JSON Schema. An editor offers the `examples` as completions.

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value as Json, json};
use wasmcron_protocol::Shards;

use crate::values::{MAX_COUNT, METHODS};

pub use self::{args as addresses, args as command, args as secrets, args as statements};
pub use self::{env as databases, env as headers, timeout as slow};
pub use self::{word as database, word as long_text, word as path, word as secret, word as url, word as uuid};

pub fn word() -> Json {
    json!({"type": "string"})
}

fn like(examples: &[&str]) -> Json {
    json!({"type": "string", "examples": examples})
}

/// A number or a boolean is taken as the text that was typed.
fn scalar() -> Json {
    json!({"type": ["string", "number", "boolean"]})
}

fn one_or_list(item: Json) -> Json {
    json!({"anyOf": [{"type": "array", "items": item}, item]})
}

pub fn flag() -> Json {
    json!({"type": "boolean"})
}

pub fn keyword<T: JsonSchema>() -> Json {
    T::json_schema(&mut SchemaGenerator::default()).to_value()
}

pub fn method() -> Json {
    json!({"type": "string", "enum": METHODS.map(|method| method.to_string())})
}

pub fn count<T: Into<Json>>(min: T, max: T) -> Json {
    json!({"type": "integer", "minimum": min.into(), "maximum": max.into()})
}

pub fn runs() -> Json {
    json!({"anyOf": [{"type": "integer", "minimum": 1}, {"const": "none"}]})
}

pub fn ceiling() -> Json {
    json!({"anyOf": [count(0, MAX_COUNT), {"const": "none"}]})
}

pub fn size(min: u64, max: u64) -> Json {
    json!({"anyOf": [like(&["64MiB", "1GiB"]), count(min, max)]})
}

pub fn schedule() -> Json {
    like(&["0 9 * * mon-fri", "*/5 * * * *", "@hourly", "@daily", "@every 30s", "@at 2027-03-01T09:00:00Z", "none"])
}

pub fn timezone() -> Json {
    like(&["UTC", "Europe/Athens", "America/New_York", "Asia/Tokyo"])
}

pub fn duration() -> Json {
    like(&["500ms", "90s", "1h30m", "2d"])
}

pub fn timeout() -> Json {
    like(&["90s", "1h30m", "none"])
}

pub fn rate() -> Json {
    like(&["100/1m", "5/s", "none"])
}

/// Validators see a TOML date as a string.
pub fn bound() -> Json {
    like(&["2027-03-01", "2027-03-01T09:00"])
}

pub fn except() -> Json {
    let ends = json!({"from": bound(), "to": bound()});
    let range =
        json!({"type": "object", "properties": ends, "required": ["from", "to"], "additionalProperties": false});
    one_or_list(json!({"anyOf": [like(&["2027-01-01", "2027-12-24..2027-12-26", "holidays.ics"]), range]}))
}

pub fn args() -> Json {
    one_or_list(scalar())
}

pub fn names(limit: usize) -> Json {
    json!({"anyOf": [{"type": "array", "items": word(), "maxItems": limit}, word()]})
}

pub fn origins() -> Json {
    one_or_list(like(&["https://api.example.com"]))
}

pub fn endpoints() -> Json {
    one_or_list(like(&["db.example.com:5432"]))
}

pub fn secret_headers() -> Json {
    json!({"type": "object", "additionalProperties": {"type": "object", "additionalProperties": {"type": "string"}}})
}

pub fn mounts() -> Json {
    one_or_list(like(&["./out::/out"]))
}

pub fn env() -> Json {
    json!({"type": "object", "additionalProperties": scalar()})
}

pub fn labels() -> Json {
    json!({"anyOf": [env(), one_or_list(like(&["region=eu"]))]})
}

pub fn shards() -> Json {
    json!({"anyOf": [count(1, Shards::MAX), {"type": "array", "items": scalar(), "minItems": 1, "maxItems": Shards::MAX}]})
}
