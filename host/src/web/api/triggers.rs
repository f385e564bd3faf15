//! The route that adds runs.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use wasmcron_model::{Time, duration};
use wasmcron_protocol::client::{self, When};

use super::table::{Reply, whole};
use crate::control::{Error, Triggered, input_text};
use crate::web::Fault;
use crate::web::request::Call;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewRun {
    /// A string is passed as it is, and any other value as the JSON text that was sent.
    #[schemars(with = "Option<serde_json::Value>")]
    input: Option<Box<RawValue>>,
    at: Option<Time>,
    /// A delay, as in `30m`.
    #[serde(rename = "in")]
    delay: Option<String>,
    /// The same request twice is one run. Another request with this key is a conflict.
    key: Option<String>,
    /// Gives the key's waiting run this time, input and group. If it has started or ended, a new run is added.
    #[serde(default)]
    replace: bool,
    /// Whose run it is. Groups take turns, and each keeps to the job's `per_group`.
    group: Option<String>,
}

/// One [`NewRun`] or an array of them. The route parses it, so that an error can name its item.
#[derive(Deserialize)]
pub struct NewRuns(Box<RawValue>);

impl JsonSchema for NewRuns {
    fn schema_name() -> Cow<'static, str> {
        "NewRuns".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"oneOf": [generator.subschema_for::<NewRun>(), generator.subschema_for::<Vec<NewRun>>()]})
    }
}

/// An array is answered with an array.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Added {
    One(Triggered),
    Batch(Vec<Triggered>),
}

pub async fn trigger(mut call: Call, NewRuns(body): NewRuns) -> Reply<Added> {
    call.end_turn();
    let (control, job) = (&call.control, &call.subject);
    if !body.get().starts_with('[') {
        let run = parse(&call, &body).map_err(|why| Fault::invalid(format!("in the JSON body: {why}")))?;
        return whole(Added::One(control.trigger(job, run).await?));
    }
    let items: Vec<&RawValue> = serde_json::from_str(body.get()).map_err(Fault::invalid)?;
    let mut runs = Vec::new();
    for (index, item) in items.into_iter().enumerate() {
        runs.push(parse(&call, item).map_err(|why| Error::in_batch(index, why))?);
    }
    whole(Added::Batch(Fault::unless_all(control.trigger_all(job, runs).await?)?))
}

fn parse(call: &Call, json: &RawValue) -> Result<client::NewRun, String> {
    if !json.get().starts_with('{') {
        return Err(r#"a run is an object, as in {"input": 42}"#.to_owned());
    }
    let NewRun { input, at, delay, key, replace, group } =
        serde_json::from_str(json.get()).map_err(|error| error.to_string())?;
    let when = match (at, delay) {
        (Some(_), Some(_)) => return Err("give either `at` or `in`".to_owned()),
        (Some(at), None) => When::At(at),
        (None, delay) => When::In(
            delay.as_deref().map(duration::parse).transpose().map_err(|why| why.to_string())?.unwrap_or_default(),
        ),
    };
    let input = input.as_deref().map(input_text).transpose()?;
    Ok(client::NewRun { when, input, key, replace, group, trace: call.trace, ..call.control.new_run() })
}
