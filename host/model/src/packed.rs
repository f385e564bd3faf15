//! Serde adapters that write a run as arrays, in a third of the bytes of its public JSON. A store copies, logs
//! and keeps each of those bytes for every run.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Attempt, Origin, Outcome, Progress, Reason, Run, RunId, Status, Time};

type Text<'a> = Cow<'a, str>;

/// An instant, in microseconds from another one nearby. It wraps, so that no stored value can make it panic.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Offset(i64);

impl Offset {
    pub fn of(time: Time, base: Time) -> Offset {
        Offset(time.micros() - base.micros())
    }

    pub fn time(self, base: Time) -> Time {
        Time::from_micros(base.micros().wrapping_add(self.0))
    }

    /// A fence is a reading of the clock too, as a rule.
    pub fn of_fence(fence: u64, base: Time) -> Offset {
        Offset(fence.cast_signed().wrapping_sub(base.micros()))
    }

    pub fn fence(self, base: Time) -> u64 {
        base.micros().wrapping_add(self.0).cast_unsigned()
    }
}

/// Id, job, slot, status and end: what a back end's indexes need.
type Head<'a> = (Text<'a>, Text<'a>, i64, Status, Option<Offset>);

/// All else of a run: last slot, count, shard, origin, reason, due time, result and attempts. Offsets are from its slot.
#[derive(Serialize, Deserialize)]
pub struct Tail<'a>(Offset, u64, u32, Origin, Option<Reason>, Option<Offset>, Option<Text<'a>>, Vec<Try<'a>>);

/// Number, host, revision, fence, start, end, outcome, fuel and memory.
type Try<'a> = (u32, Text<'a>, Text<'a>, Offset, Offset, Option<Offset>, Outcome, u64, u64, Rare<'a>);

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
        let offset = |time| Offset::of(time, run.slot);
        let (due, result) = (run.due.map(offset), run.result.as_deref().map(Text::from));
        let attempts = run.attempts.iter().map(|attempt| pack(attempt, run.slot)).collect();
        Tail(offset(run.last_slot), run.count, run.shard, run.origin, run.reason, due, result, attempts)
    }

    pub fn into_run(self, id: RunId, job: String, slot: Time, status: Status, ended: Option<Time>) -> Run {
        let Tail(last_slot, count, shard, origin, reason, due, result, attempts) = self;
        let (last_slot, due) = (last_slot.time(slot), due.map(|due| due.time(slot)));
        let attempts = attempts.into_iter().map(|attempt| unpack(attempt, slot)).collect();
        let result = result.map(Text::into_owned);
        Run { id, job, slot, last_slot, count, shard, origin, status, reason, due, ended, result, attempts }
    }
}

fn pack(attempt: &Attempt, slot: Time) -> Try<'_> {
    let Attempt { number, host, revision, fence, started, ended, outcome, fuel, memory, .. } = attempt;
    let rare = Rare {
        error: attempt.error.as_deref().map(Text::from),
        shards: Some(attempt.shards).filter(|shards| *shards != 1),
        parameter: attempt.parameter.as_deref().map(Text::from),
        progress: attempt.progress,
        step: Some(attempt.step).filter(|step| *step != 0),
    };
    let (started, ended) = (Offset::of(*started, slot), ended.map(|ended| Offset::of(ended, slot)));
    let fence = Offset::of_fence(*fence, slot);
    (*number, host.into(), revision.into(), fence, started, ended, *outcome, *fuel, *memory, rare)
}

fn unpack((number, host, revision, fence, started, ended, outcome, fuel, memory, rare): Try, slot: Time) -> Attempt {
    Attempt {
        number,
        host: host.into_owned(),
        revision: revision.into_owned(),
        fence: fence.fence(slot),
        started: started.time(slot),
        ended: ended.map(|ended| ended.time(slot)),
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
    let ended = run.ended.map(|ended| Offset::of(ended, run.slot));
    let head: Head = (Text::from(&run.id.0), Text::from(&run.job), run.slot.micros(), run.status, ended);
    (head, Tail::of(run)).serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Run, D::Error> {
    let ((id, job, slot, status, ended), tail) = <(Head, Tail)>::deserialize(deserializer)?;
    let slot = Time::from_micros(slot);
    Ok(tail.into_run(RunId(id.into()), job.into(), slot, status, ended.map(|ended| ended.time(slot))))
}
