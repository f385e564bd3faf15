//! Serde adapters that write a run as arrays, in half the bytes of its public JSON. A store copies, logs
//! and keeps each of those bytes for every run.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Attempt, Origin, Outcome, Progress, Reason, Run, RunId, Status, Time};

type Text<'a> = Cow<'a, str>;
type Micros = i64;

/// Id, job, slot, status and end: what a back end's indexes need.
type Head<'a> = (Text<'a>, Text<'a>, Micros, Status, Option<Micros>);

/// All else of a run: last slot, count, shard, origin, reason, due time, result and attempts.
#[derive(Serialize, Deserialize)]
pub struct Tail<'a>(Micros, u64, u32, Origin, Option<Reason>, Option<Micros>, Option<Text<'a>>, Vec<Try<'a>>);

type Try<'a> = (u32, Text<'a>, Text<'a>, u64, Micros, Option<Micros>, Outcome, u64, u64, Rare<'a>);

/// What few attempts have. As an object, it can take further fields.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Rare<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shards: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parameter: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    progress: Option<Progress>,
    #[serde(skip_serializing_if = "Option::is_none")]
    step: Option<u32>,
}

impl Tail<'_> {
    pub fn of(run: &Run) -> Tail<'_> {
        let (due, result) = (run.due.map(Time::micros), run.result.as_deref().map(Text::from));
        let attempts = run.attempts.iter().map(pack).collect();
        Tail(run.last_slot.micros(), run.count, run.shard, run.origin, run.reason, due, result, attempts)
    }

    pub fn into_run(self, id: RunId, job: String, slot: Time, status: Status, ended: Option<Time>) -> Run {
        let Tail(last_slot, count, shard, origin, reason, due, result, attempts) = self;
        let (last_slot, due) = (Time::from_micros(last_slot), due.map(Time::from_micros));
        let (result, attempts) = (result.map(Text::into_owned), attempts.into_iter().map(unpack).collect());
        Run { id, job, slot, last_slot, count, shard, origin, status, reason, due, ended, result, attempts }
    }
}

fn pack(attempt: &Attempt) -> Try<'_> {
    let Attempt { number, host, revision, fence, started, ended, outcome, fuel, memory, .. } = attempt;
    let rare = Rare {
        error: attempt.error.as_deref().map(Text::from),
        shards: Some(attempt.shards).filter(|shards| *shards != 1),
        parameter: attempt.parameter.as_deref().map(Text::from),
        progress: attempt.progress,
        step: Some(attempt.step).filter(|step| *step != 0),
    };
    (
        *number,
        host.into(),
        revision.into(),
        *fence,
        started.micros(),
        ended.map(Time::micros),
        *outcome,
        *fuel,
        *memory,
        rare,
    )
}

fn unpack((number, host, revision, fence, started, ended, outcome, fuel, memory, rare): Try) -> Attempt {
    Attempt {
        number,
        host: host.into_owned(),
        revision: revision.into_owned(),
        fence,
        started: Time::from_micros(started),
        ended: ended.map(Time::from_micros),
        outcome,
        error: rare.error.map(Text::into_owned),
        fuel,
        memory,
        shards: rare.shards.unwrap_or(1),
        parameter: rare.parameter.map(Text::into_owned),
        progress: rare.progress,
        step: rare.step.unwrap_or(0),
    }
}

pub fn serialize<S: Serializer>(run: &Run, serializer: S) -> Result<S::Ok, S::Error> {
    let head: Head =
        (Text::from(&run.id.0), Text::from(&run.job), run.slot.micros(), run.status, run.ended.map(Time::micros));
    (head, Tail::of(run)).serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Run, D::Error> {
    let ((id, job, slot, status, ended), tail) = <(Head, Tail)>::deserialize(deserializer)?;
    Ok(tail.into_run(RunId(id.into()), job.into(), Time::from_micros(slot), status, ended.map(Time::from_micros)))
}
