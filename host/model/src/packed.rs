//! Serde adapters that write a run as arrays, and leave out what is as usual. A store copies, logs
//! and keeps each byte for every run.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Attempt, Name, Origin, Outcome, Progress, Reason, Run, RunId, Status, Time};

type Text<'a> = Cow<'a, str>;

/// An instant, in microseconds from another one nearby. It wraps, so that no stored value can make it panic.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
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

/// All else of a run. Offsets are from its slot.
#[derive(Serialize, Deserialize)]
pub struct Tail<'a>(Vec<Try<'a>>, #[serde(default, skip_serializing_if = "is_default")] RareOfRun<'a>);

/// Host, revision, start, end, fuel and memory.
#[derive(Serialize, Deserialize)]
struct Try<'a>(
    Text<'a>,
    Text<'a>,
    Offset,
    Option<Offset>,
    u64,
    u64,
    #[serde(default, skip_serializing_if = "is_default")] RareOfTry<'a>,
);

/// Declares an object that has only the fields which are not as usual, and which can take further ones.
macro_rules! rare {
    ($name:ident { $($field:ident: $type:ty,)+ }) => {
        #[derive(Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        struct $name<'a> {
            $(#[serde(skip_serializing_if = "Option::is_none")] $field: Option<$type>,)+
        }
    };
}

rare!(RareOfRun {
    last_slot: Offset,
    count: u64,
    shard: u32,
    origin: Origin,
    reason: Reason,
    due: Offset,
    result: Text<'a>,
    key: Text<'a>,
    group: Text<'a>,
});

rare!(RareOfTry {
    number: u32,
    fence: Offset,
    outcome: Outcome,
    error: Text<'a>,
    shards: u32,
    parameter: Text<'a>,
    progress: Progress,
    step: u32,
});

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn unless<T: PartialEq>(usual: T, value: T) -> Option<T> {
    (value != usual).then_some(value)
}

fn usual_outcome(ended: Option<Offset>) -> Outcome {
    if ended.is_some() { Outcome::Succeeded } else { Outcome::Running }
}

impl Tail<'_> {
    pub fn of(run: &Run) -> Tail<'_> {
        let offset = |time| Offset::of(time, run.slot);
        let rare = RareOfRun {
            last_slot: unless(run.slot, run.last_slot).map(offset),
            count: unless(1, run.count),
            shard: unless(0, run.shard),
            origin: unless(Origin::Schedule, run.origin),
            reason: run.reason,
            due: run.due.map(offset),
            result: run.result.as_deref().map(Text::from),
            key: run.key.as_deref().map(Text::from),
            group: run.group.as_deref().map(Text::from),
        };
        Tail(run.attempts.iter().map(|attempt| pack(attempt, run.slot)).collect(), rare)
    }

    pub fn into_run(self, id: RunId, job: Name, slot: Time, status: Status, ended: Option<Time>) -> Run {
        let Tail(attempts, rare) = self;
        Run {
            id,
            job,
            slot,
            last_slot: rare.last_slot.map_or(slot, |last| last.time(slot)),
            count: rare.count.unwrap_or(1),
            shard: rare.shard.unwrap_or(0),
            origin: rare.origin.unwrap_or(Origin::Schedule),
            status,
            reason: rare.reason,
            due: rare.due.map(|due| due.time(slot)),
            ended,
            result: rare.result.map(Text::into_owned),
            attempts: attempts.into_iter().map(|attempt| unpack(attempt, slot)).collect(),
            key: rare.key.map(Text::into_owned),
            group: rare.group.map(Text::into_owned),
        }
    }
}

fn pack(attempt: &Attempt, slot: Time) -> Try<'_> {
    let (started, ended) = (Offset::of(attempt.started, slot), attempt.ended.map(|ended| Offset::of(ended, slot)));
    let rare = RareOfTry {
        number: unless(1, attempt.number),
        fence: unless(started, Offset::of_fence(attempt.fence, slot)),
        outcome: unless(usual_outcome(ended), attempt.outcome),
        error: attempt.error.as_deref().map(Text::from),
        shards: unless(1, attempt.shards),
        parameter: attempt.parameter.as_deref().map(Text::from),
        progress: attempt.progress,
        step: unless(0, attempt.step),
    };
    let (host, revision) = (Text::from(&*attempt.host), Text::from(&*attempt.revision));
    Try(host, revision, started, ended, attempt.fuel, attempt.memory, rare)
}

fn unpack(Try(host, revision, started, ended, fuel, memory, rare): Try, slot: Time) -> Attempt {
    Attempt {
        number: rare.number.unwrap_or(1),
        host: host.into(),
        revision: revision.into(),
        fence: rare.fence.unwrap_or(started).fence(slot),
        started: started.time(slot),
        ended: ended.map(|ended| ended.time(slot)),
        outcome: rare.outcome.unwrap_or(usual_outcome(ended)),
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
    let head: Head = (Text::from(&*run.id.0), Text::from(&*run.job), run.slot.micros(), run.status, ended);
    (head, Tail::of(run)).serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Run, D::Error> {
    let ((id, job, slot, status, ended), tail) = <(Head, Tail)>::deserialize(deserializer)?;
    let slot = Time::from_micros(slot);
    Ok(tail.into_run(RunId(id.into()), job.into(), slot, status, ended.map(|ended| ended.time(slot))))
}
