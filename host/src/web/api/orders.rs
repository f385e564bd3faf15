//! The routes that change a job or a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use wasmcron_model::{Run, Time, duration};

use super::Nothing;
use super::table::{Reply, whole};
use crate::control::{Backfilled, Paused, Trigger, Triggered, When};
use crate::web::Fault;
use crate::web::request::Call;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRun {
    /// A string is passed as it is, and any other value as the JSON text that was sent.
    #[schemars(with = "Option<serde_json::Value>")]
    input: Option<Box<RawValue>>,
    at: Option<Time>,
    /// A delay, as in `30m`.
    #[serde(rename = "in")]
    delay: Option<String>,
    /// The same key twice is one run.
    key: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Range {
    from: Time,
    to: Time,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Key {
    key: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Shards {
    /// Also the other shards of the run's slot.
    #[serde(default)]
    all_shards: bool,
}

/// With `all_shards` it is a list.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Retried {
    One(Box<Run>),
    Shards(Vec<Run>),
}

pub async fn trigger(call: Call, NewRun { input, at, delay, key }: NewRun) -> Reply<Triggered> {
    let when = match (at, delay) {
        (Some(_), Some(_)) => return Err(Fault::invalid("give either `at` or `in`")),
        (Some(at), None) => When::At(at),
        (None, delay) => {
            When::In(delay.as_deref().map(duration::parse).transpose().map_err(Fault::invalid)?.unwrap_or_default())
        }
    };
    let input =
        input.as_deref().map(as_text).transpose().map_err(|why| Fault::invalid(format!("in `input`: {why}")))?;
    whole(call.control.trigger(&call.subject, Trigger { when, input, key }).await?)
}

/// Only a string is parsed. Parsing any other value could round its numbers, and reorder or drop its keys.
fn as_text(input: &RawValue) -> serde_json::Result<String> {
    if input.get().starts_with('"') { serde_json::from_str(input.get()) } else { Ok(input.get().to_owned()) }
}

pub async fn pause(call: Call, _: Nothing) -> Reply<Paused> {
    whole(call.control.set_paused(&call.subject, true).await?)
}

pub async fn resume(call: Call, _: Nothing) -> Reply<Paused> {
    whole(call.control.set_paused(&call.subject, false).await?)
}

pub async fn backfill(call: Call, Range { from, to }: Range) -> Reply<Backfilled> {
    whole(call.control.backfill(&call.subject, from, to).await?)
}

pub async fn cancel_keyed(call: Call, Key { key }: Key) -> Reply<Run> {
    whole(call.control.cancel_keyed(&call.subject, &key).await?)
}

pub async fn cancel(call: Call, Shards { all_shards }: Shards) -> Reply<Run> {
    let (control, run) = (&call.control, &call.subject);
    whole(if all_shards { control.cancel_shards(run).await? } else { control.cancel(run).await? })
}

pub async fn retry(call: Call, Shards { all_shards }: Shards) -> Reply<Retried> {
    let (control, run) = (&call.control, &call.subject);
    whole(if all_shards {
        Retried::Shards(control.retry_shards(run).await?)
    } else {
        Retried::One(control.retry(run).await?.into())
    })
}
