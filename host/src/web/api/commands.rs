//! The routes that change a job, a run or the namespace.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use wasmcron_model::{Run, Time, duration};
use wasmcron_protocol::client::Brake;

use super::Nothing;
use super::table::{Reply, whole};
use crate::control::{
    Backfilled, Deleted, Error, NamespacePaused, NamespaceResumed, Paused, Renamed, Trigger, Triggered, When,
};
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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hold {
    /// Also start no waiting, retried or triggered run.
    #[serde(default)]
    hold: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewName {
    to: String,
    /// Go ahead even if a job of that name has runs or state. The two become one.
    #[serde(default)]
    merge: bool,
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

pub async fn pause(call: Call, Hold { hold }: Hold) -> Reply<Paused> {
    whole(call.control.set_brake(&call.subject, if hold { Brake::Hold } else { Brake::Pause }).await?)
}

pub async fn resume(call: Call, _: Nothing) -> Reply<Paused> {
    whole(call.control.set_brake(&call.subject, Brake::Resume).await?)
}

pub async fn pause_all(call: Call, _: Nothing) -> Reply<NamespacePaused> {
    whole(call.control.pause_all().await?)
}

pub async fn resume_all(call: Call, _: Nothing) -> Reply<NamespaceResumed> {
    whole(call.control.resume_all().await?)
}

pub async fn delete(call: Call, _: Nothing) -> Reply<Deleted> {
    whole(call.control.delete(&call.subject).await?)
}

pub async fn rename(call: Call, NewName { to, merge }: NewName) -> Reply<Renamed> {
    match call.control.rename(&call.subject, &to, merge).await {
        Err(error @ Error::WouldMerge { .. }) => {
            Err(Error::Conflict(format!("{error}; set `merge` to go ahead")).into())
        }
        done => whole(done?),
    }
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
