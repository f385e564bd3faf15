//! What an alert says, to people and to programs.

use serde_json::{Value, json};
use wasmcron_model::{RunId, Time};
use wasmcron_protocol::stored::{Alert, Incident, RunRef};
use wasmcron_schedule::Slots;

use crate::control::words::{count, progress, second, span};

pub struct Message {
    pub id: String,
    pub at: Time,
    /// As in `job.failing`.
    pub kind: &'static str,
    /// One line, with no text but the job's name that the operator did not write.
    pub headline: String,
    pub details: String,
    /// The page of the run or of the job, if the host knows its public address.
    pub link: Option<String>,
    pub data: Value,
}

impl Message {
    pub fn new(alert: &Alert, namespace: &str, public_url: Option<&str>) -> Message {
        let (kind, news, details) = match &alert.incident {
            Incident::Failing(about @ RunRef { key: Some(_), .. }) => {
                ("schedule.failing", "is failing for one of its keys".to_owned(), ending(about))
            }
            Incident::Recovered(about @ RunRef { key: Some(_), .. }) => {
                ("schedule.recovered", "has recovered for one of its keys".to_owned(), ending(about))
            }
            Incident::Stalled { slots, key: key @ Some(_), open } => {
                ("schedule.failing", "is failing for one of its keys".to_owned(), stall(slots, key, open))
            }
            Incident::Stalled { slots, key, open } => ("job.failing", "is failing".to_owned(), stall(slots, key, open)),
            Incident::Counts { about, min_done } => {
                ("job.counts", "has left items undone".to_owned(), counts(about, *min_done))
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
        let run = match &alert.incident {
            Incident::Failing(about)
            | Incident::Recovered(about)
            | Incident::Slow(about)
            | Incident::Counts { about, .. } => {
                let RunRef { run, slot, shard, key, attempt } = about;
                extend(&mut data, json!({"run": run, "slot": slot, "shard": shard, "attempt": attempt}));
                key.iter().for_each(|key| data["key"] = json!(key));
                Some(run)
            }
            Incident::Stalled { slots, key, open } => {
                extend(&mut data, slot_fields(slots));
                key.iter().for_each(|key| data["key"] = json!(key));
                open.as_ref().inspect(|run| data["run"] = json!(run))
            }
            Incident::Missed { slots, made_up } => {
                extend(&mut data, slot_fields(slots));
                data["made_up"] = json!(made_up);
                None
            }
            Incident::NoHost { .. } | Incident::HostBack => None,
        };
        let job = percent_encoding::utf8_percent_encode(&alert.job, percent_encoding::NON_ALPHANUMERIC);
        let page = run.map_or_else(|| format!("jobs/{job}"), |run| format!("runs/{run}"));
        let link = public_url.map(|base| format!("{}/{page}", base.trim_end_matches('/')));
        link.iter().for_each(|link| data["url"] = json!(link));
        let place = if namespace == "default" { String::new() } else { format!(" in {namespace}") };
        Message {
            id: alert.id.clone(),
            at: alert.at,
            kind,
            headline: format!("{}{place} {news}", alert.job),
            details,
            link,
            data,
        }
    }
}

fn slot_fields(slots: &Slots) -> Value {
    json!({"slot": slots.first, "last_slot": slots.last, "count": slots.count})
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

fn stall(slots: &Slots, key: &Option<String>, open: &Option<RunId>) -> String {
    let key = key.as_ref().map(|key| format!(" of key {key:?}")).unwrap_or_default();
    let open = open.as_ref().map(|run| format!(" Run {run} is still open.")).unwrap_or_default();
    let (slots, since) = (count(slots.count, "slot"), second(slots.first));
    format!("No run{key} completes: {slots} since {since} came while an earlier one was unfinished.{open}")
}

fn counts(about: &RunRef, min_done: u64) -> String {
    let reported = about.attempt.as_ref().and_then(|attempt| attempt.progress);
    let is_short = reported.map_or(0, |reported| reported.done) < min_done;
    let wanted = if is_short { format!(" It should have done at least {min_done}.") } else { String::new() };
    let reported = reported.map_or_else(|| "no counts".to_owned(), progress);
    format!("{} succeeded, but reported {reported}.{wanted}", subject(about))
}

fn still_running(about: &RunRef, now: Time) -> String {
    let so_far = about
        .attempt
        .as_ref()
        .map(|attempt| format!(" on host {} for {}", attempt.host, span(now.since(attempt.started))));
    format!("{} has been running{}.", subject(about), so_far.unwrap_or_default())
}
