//! The routes that change a job, a run or the namespace.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wasmcron_model::Time;
use wasmcron_protocol::client::Brake;

use super::Nothing;
use super::table::{Reply, whole};
use crate::control::{Backfilled, Deleted, Error, NamespacePaused, NamespaceResumed, Paused, Renamed, RunView};
use crate::web::request::Call;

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
    /// Go ahead even if a job of that name has runs, state or another revision. The two become one.
    #[serde(default)]
    merge: bool,
}

/// With `all_shards` it is a list.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Retried {
    One(Box<RunView>),
    Shards(Vec<RunView>),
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

pub async fn cancel_keyed(call: Call, Key { key }: Key) -> Reply<RunView> {
    whole(call.control.with_input(call.control.cancel_keyed(&call.subject, &key).await?).await?)
}

pub async fn cancel(call: Call, Shards { all_shards }: Shards) -> Reply<RunView> {
    let (control, run) = (&call.control, &call.subject);
    let run = if all_shards { control.cancel_shards(run).await? } else { control.cancel(run).await? };
    whole(control.with_input(run).await?)
}

pub async fn retry(call: Call, Shards { all_shards }: Shards) -> Reply<Retried> {
    let (control, run) = (&call.control, &call.subject);
    whole(if all_shards {
        Retried::Shards(control.with_inputs(control.retry_shards(run).await?).await?)
    } else {
        Retried::One(control.with_input(control.retry(run).await?).await?.into())
    })
}
