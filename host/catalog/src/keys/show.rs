//! The canonical spelling of each kind of value.

use std::time::Duration;

use serde_json::{Value as Json, json};
use wasmcron_attempt::{BoundSecret, Database};
use wasmcron_model::{Size, duration};
use wasmcron_native::{CommandLine, Text};
use wasmcron_net::{AllowList, Destination};
use wasmcron_protocol::{Rate, Shards};
use wasmcron_schedule::Moment;

use crate::settings::{Except, Mount};
use crate::values::SECRET;

pub fn plain(value: &impl serde::Serialize) -> Json {
    json!(value)
}

pub fn word(value: &impl ToString) -> Json {
    value.to_string().into()
}

pub fn zone(name: &Option<String>) -> Json {
    name.as_deref().unwrap_or("UTC").into()
}

pub fn span(value: &Duration) -> Json {
    duration::format(*value).into()
}

pub fn timeout(value: &Option<Duration>) -> Json {
    value.as_ref().map_or("none".into(), span)
}

pub fn ceiling(value: &u64) -> Json {
    if *value == u64::MAX { "none".into() } else { plain(value) }
}

pub fn moment(value: &Option<Moment>) -> Json {
    value.as_ref().map_or(Json::Null, word)
}

pub fn except(value: &Except) -> Json {
    value.periods.iter().map(ToString::to_string).chain(value.files.iter().cloned()).collect()
}

pub fn shards(value: &Shards) -> Json {
    match value {
        Shards::List(parameters) => json!(parameters),
        other => other.count().unwrap_or(1).into(),
    }
}

pub fn rate(value: &Option<Rate>) -> Json {
    value.map(|Rate { starts, per }| format!("{starts}/{}", duration::format(per))).into()
}

pub fn bytes(value: &u64) -> Json {
    Size(*value).to_string().into()
}

pub fn table(pairs: &[(String, String)]) -> Json {
    pairs.iter().cloned().collect()
}

pub fn allowed(allowed: &AllowList<impl Destination>) -> Json {
    allowed.patterns().iter().map(ToString::to_string).collect()
}

pub fn databases(databases: &[Database]) -> Json {
    databases.iter().map(|database| (database.name.clone(), database.secret.clone())).collect()
}

pub fn mounts(mounts: &[Mount]) -> Json {
    mounts.iter().map(|mount| format!("{}::{}", mount.host, mount.guest)).collect()
}

pub fn line(line: &Option<CommandLine>) -> Json {
    match line {
        Some(CommandLine::Text(text)) => json!(text),
        Some(CommandLine::Words(words)) => json!(words),
        None => Json::Null,
    }
}

fn text(text: &Text) -> String {
    match text {
        Text::Plain(text) => text.clone(),
        Text::Secret(name) => format!("{SECRET}{name}"),
    }
}

pub fn url(url: &Option<Text>) -> Json {
    url.as_ref().map(text).into()
}

pub fn headers(headers: &[(String, Text)]) -> Json {
    headers.iter().map(|(name, value)| (name.clone(), text(value))).collect()
}

pub fn secret_headers(all: &[BoundSecret]) -> Json {
    let mut origins = json!({});
    for BoundSecret { origin, header, prefix, secret } in all {
        origins[origin.to_string()][header] = format!("{prefix}{SECRET}{secret}").into();
    }
    origins
}

pub fn one_or_many(texts: &[String]) -> Json {
    if let [only] = texts { json!(only) } else { json!(texts) }
}
