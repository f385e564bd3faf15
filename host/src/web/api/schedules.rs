//! The routes of keyed schedules.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::value::RawValue;
use wasmcron_protocol::client::ScheduleChange;

use super::Nothing;
use super::looking::{page, page_size};
use super::table::{Reply, whole};
use crate::control::{Error, NewSchedule, ScheduleChanged, ScheduleView};
use crate::web::Fault;
use crate::web::request::Call;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    schedule: String,
    /// An IANA name. The default is UTC.
    timezone: Option<String>,
    /// A string is passed as it is, and any other value as the JSON text that was sent.
    #[schemars(with = "Option<serde_json::Value>")]
    input: Option<Box<RawValue>>,
}

/// The route parses each item, so that an error can name it.
#[derive(Deserialize)]
pub struct Batch(Vec<Box<RawValue>>);

impl JsonSchema for Batch {
    fn schema_name() -> Cow<'static, str> {
        "NewSchedules".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Vec::<NewSchedule>::json_schema(generator)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhichSchedules {
    /// What their keys start with.
    prefix: Option<String>,
    /// The last key of the page before.
    after: Option<String>,
    /// 1 to 1000. The default is 100.
    limit: Option<usize>,
}

pub async fn list(call: Call, WhichSchedules { prefix, after, limit }: WhichSchedules) -> Reply<Vec<ScheduleView>> {
    let (prefix, limit) = (prefix.unwrap_or_default(), page_size(limit, 100)?);
    let schedules = call.control.schedules(&call.subject, &prefix, after.as_deref(), limit + 1).await?;
    page(schedules, limit, |last| call.with("after", &last.key))
}

pub async fn get(call: Call, _: Nothing) -> Reply<ScheduleView> {
    whole(call.control.schedule(&call.subject, &call.key).await?)
}

pub async fn set(mut call: Call, Settings { schedule, timezone, input }: Settings) -> Reply<ScheduleChanged> {
    call.end_turn();
    change(&call, NewSchedule { key: call.key.clone(), schedule, timezone, input }.check()).await
}

pub async fn set_all(call: Call, Batch(items): Batch) -> Reply<Vec<ScheduleChanged>> {
    let parse =
        |(index, item): (usize, &RawValue)| NewSchedule::parse(item.get()).map_err(|why| Error::in_batch(index, why));
    let changes: Vec<_> = items.iter().map(Box::as_ref).enumerate().map(parse).collect::<Result<_, _>>()?;
    let outcomes = call.control.change_schedules(&call.subject, &changes).await?;
    let answer = |(change, outcome): (&ScheduleChange, _)| ScheduleChanged {
        job: call.subject.clone(),
        key: change.key().to_owned(),
        outcome,
    };
    whole(changes.iter().zip(outcomes).map(answer).collect())
}

pub async fn pause(call: Call, _: Nothing) -> Reply<ScheduleChanged> {
    change(&call, ScheduleChange::pause(&call.key)).await
}

pub async fn resume(call: Call, _: Nothing) -> Reply<ScheduleChanged> {
    change(&call, ScheduleChange::resume(&call.key)).await
}

pub async fn delete(call: Call, _: Nothing) -> Reply<ScheduleChanged> {
    change(&call, ScheduleChange::delete(&call.key)).await
}

async fn change(call: &Call, change: Result<ScheduleChange, String>) -> Reply<ScheduleChanged> {
    whole(call.control.change_schedule(&call.subject, change.map_err(Fault::invalid)?).await?)
}
