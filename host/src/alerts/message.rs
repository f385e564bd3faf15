//! What an alert says, to people and to programs.

use serde_json::{Value, json};
use wasmcron_model::Time;
use wasmcron_protocol::stored::{Alert, Incident, RunRef};

use crate::control::words::{count, second, span};

pub struct Message {
    pub id: String,
    pub at: Time,
    /// As in `job.failing`.
    pub kind: &'static str,
    /// One line, with no text but the job's name that the operator did not write.
    pub headline: String,
    pub details: String,
    pub data: Value,
}

impl Message {
    pub fn new(alert: &Alert, namespace: &str, public_url: Option<&str>) -> Message {
        let (kind, news, mut details) = match &alert.incident {
            Incident::Failing(about @ RunRef { key: Some(_), .. }) => {
                ("schedule.failing", "is failing for one of its keys".to_owned(), ending(about))
            }
            Incident::Recovered(about @ RunRef { key: Some(_), .. }) => {
                ("schedule.recovered", "has recovered for one of its keys".to_owned(), ending(about))
            }
            Incident::Failing(about) => ("job.failing", "is failing".to_owned(), ending(about)),
            Incident::Recovered(about) => ("job.recovered", "has recovered".to_owned(), ending(about)),
            Incident::Slow(about) => ("job.slow", "is taking too long".to_owned(), still_running(about, alert.at)),
            Incident::Missed { slots, made_up } => {
                let when = if slots.count == 1 {
                    format!("at {}", slots.first)
                } else {
                    format!("from {} to {}", slots.first, slots.last)
                };
                let details = format!(
                    "No host was there in time {when}: {made_up} made up, {} skipped.",
                    slots.count.saturating_sub(*made_up)
                );
                ("job.missed", format!("missed {}", count(slots.count, "slot")), details)
            }
            Incident::NoHost { since } => {
                let details = format!("Since {} no live host has held it and been eligible for it.", second(*since));
                ("job.no-host", "has no host".to_owned(), details)
            }
            Incident::HostBack => ("job.host-back", "has a host again".to_owned(), "It can run.".to_owned()),
        };

        let mut data = json!({"job": alert.job, "namespace": namespace});
        let page = match &alert.incident {
            Incident::Failing(about) | Incident::Recovered(about) | Incident::Slow(about) => {
                let RunRef { run, slot, shard, key, attempt } = about;
                extend(&mut data, json!({"run": run, "slot": slot, "shard": shard, "attempt": attempt}));
                key.iter().for_each(|key| data["key"] = json!(key));
                format!("runs/{run}")
            }
            incident => {
                if let Incident::Missed { slots, made_up } = incident {
                    extend(
                        &mut data,
                        json!({"slot": slots.first, "last_slot": slots.last, "count": slots.count, "made_up": made_up}),
                    );
                }
                format!(
                    "jobs/{}",
                    percent_encoding::utf8_percent_encode(&alert.job, percent_encoding::NON_ALPHANUMERIC)
                )
            }
        };
        if let Some(base) = public_url {
            let url = format!("{}/{page}", base.trim_end_matches('/'));
            details = format!("{details}\n{url}");
            data["url"] = url.into();
        }
        let place = if namespace == "default" { String::new() } else { format!(" in {namespace}") };
        Message {
            id: alert.id.clone(),
            at: alert.at,
            kind,
            headline: format!("{}{place} {news}", alert.job),
            details,
            data,
        }
    }
}

fn extend(object: &mut Value, more: Value) {
    if let (Value::Object(object), Value::Object(more)) = (object, more) {
        object.extend(more);
    }
}

fn subject(RunRef { run, slot, shard, key, attempt }: &RunRef) -> String {
    let is_sharded = attempt.as_ref().is_some_and(|attempt| attempt.shards > 1);
    let key = key.as_ref().map(|key| format!("key {key:?}, ")).unwrap_or_default();
    format!(
        "Run {run} ({key}slot {}{})",
        second(*slot),
        if is_sharded { format!(", shard {shard}") } else { String::new() }
    )
}

fn ending(about: &RunRef) -> String {
    let Some(attempt) = &about.attempt else { return format!("{} has ended.", subject(about)) };
    // A slot that got no ping has no host.
    let host = if attempt.host == "-" { String::new() } else { format!(" on host {}", attempt.host) };
    let error = attempt.error.as_ref().map_or(".".to_owned(), |error| format!(": {error}"));
    format!("{} ended as {}{host}{error}", subject(about), attempt.outcome)
}

fn still_running(about: &RunRef, now: Time) -> String {
    let so_far = about
        .attempt
        .as_ref()
        .map(|attempt| format!(" on host {} for {}", attempt.host, span(now.since(attempt.started))));
    format!("{} has been running{}.", subject(about), so_far.unwrap_or_default())
}
