//! A run that has not ended, wherever it is kept.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmcron_model::{
    Attempt, Kind, Name, Outcome, Progress, Record, RecordId, Run, Status, Time, TraceParent, Version, packed,
};

use super::{address_of, encode, is_default};
use crate::HostId;

/// A run lists its latest attempts only, which keeps its record bounded.
const MAX_LISTED_ATTEMPTS: usize = 100;

/// An open run lives in its job's cursor, in one of its job's queues, or, for one attempt, in a record of its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenRun {
    #[serde(with = "packed")]
    pub row: Run,
    /// Set exactly while an attempt is open.
    #[serde(default, skip_serializing_if = "is_default")]
    pub holder: Option<HostId>,
    /// Asks the holder to abort with this outcome.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mark: Option<Outcome>,
    /// Attempts that count against `retries`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failures: u32,
    /// Attempts that count against `takeovers`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub losses: u32,
    /// How many shards its slot has; 0 until it is admitted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shards: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub parameter: Option<String>,
    /// The host that should get its next attempt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub assignee: Option<HostId>,
    /// A broadcast's run never moves: it is for this host, or after an operator's retry, for this name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pinned: Option<HostId>,
    /// Attempts that ended with more to do.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps: u32,
    /// Bytes of log that its attempts have stored.
    #[serde(default, skip_serializing_if = "is_default")]
    pub logged: u64,
    /// As in the [`Ending`] of its latest attempt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub result_is_altered: bool,
    /// Someone chose an instant in the future for the run, so a correction of the clock leaves its due time alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_delayed: bool,
    /// The run follows triggered runs upstream.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_follower: bool,
    /// An operator has opened the run again after it had ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_reopened: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub input: Input,
    /// Each `replace` draws a new one. It is part of the key of the run's entry in the pending queue, so that a write
    /// which rests on an older entry loses.
    #[serde(default, skip_serializing_if = "is_default")]
    pub edition: u32,
    /// The span that enqueued the run. It is boxed because most runs have none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trace: Option<Box<TraceParent>>,
}

/// A run's input is always among its attachments. A small one also travels with the run, which spares its attempt a read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Input {
    /// Only the attachments can tell.
    #[default]
    Attached,
    Absent,
    Inline(Name),
}

impl Input {
    const MAX_INLINE_BYTES: usize = 512;

    pub fn of(input: Option<&str>) -> Input {
        match input {
            Some(input) if input.len() > Input::MAX_INLINE_BYTES => Input::Attached,
            Some(input) => Input::Inline(input.into()),
            None => Input::Absent,
        }
    }
}

impl OpenRun {
    pub fn new(row: Run) -> OpenRun {
        OpenRun {
            row,
            holder: None,
            mark: None,
            failures: 0,
            losses: 0,
            shards: 0,
            parameter: None,
            assignee: None,
            pinned: None,
            steps: 0,
            logged: 0,
            result_is_altered: false,
            is_delayed: false,
            is_follower: false,
            is_reopened: false,
            input: Input::Attached,
            edition: 0,
            trace: None,
        }
    }

    pub(crate) fn fence(&self) -> u64 {
        self.row.attempts.last().map_or(0, |attempt| attempt.fence)
    }

    /// Opens the next attempt. The clock keeps fences growing even after the store lost its last writes.
    pub(crate) fn begin(&mut self, host: &HostId, revision: &str, last_fence: u64, now: Time) {
        let attempts = &mut self.row.attempts;
        attempts.reserve_exact(1);
        attempts.push(Attempt {
            number: attempts.last().map_or(1, |attempt| attempt.number.saturating_add(1)),
            host: host.name().into(),
            revision: revision.into(),
            fence: last_fence.saturating_add(1).max(now.micros().unsigned_abs()),
            started: now,
            ended: None,
            outcome: Outcome::Running,
            error: None,
            fuel: 0,
            memory: 0,
            shards: self.shards,
            parameter: self.parameter.clone(),
            progress: attempts.last().and_then(|attempt| attempt.progress),
            step: self.steps,
        });
        attempts.drain(..attempts.len().saturating_sub(MAX_LISTED_ATTEMPTS));
        (self.row.status, self.row.due, self.holder) = (Status::Running, None, Some(host.clone()));
    }
}

/// A run for the length of one attempt, apart from its job's cursor. A write to the cursor creates it,
/// and the write that deletes it sends the run back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunRecord {
    pub run: OpenRun,
    /// The cursor's serial at its creation. As part of the key, it makes sure that no key is used twice.
    pub serial: u64,
    /// Tells it from the record that another host proposed at the same serial, in a write that lost.
    pub author: u32,
    /// Set until the attempt begins.
    #[serde(default, skip_serializing_if = "is_default")]
    pub invitation: Option<Invitation>,
}

/// Asks a host, which is not the one that wrote to the job, to begin an attempt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invitation {
    pub host: HostId,
    pub revision: String,
    pub last_fence: u64,
    /// From then on any host may send the run back.
    pub expires: Time,
}

impl RunRecord {
    pub(crate) fn id(&self) -> RecordId {
        RecordId::new(
            Kind::Run,
            format!("{}/{}/{}-{:08x}", address_of(&self.run.row), self.run.row.id, self.serial, self.author),
        )
    }

    pub fn record(&self, version: Version) -> Record {
        let (invitation, holder) = (self.invitation.as_ref(), self.run.holder.as_ref());
        Record {
            id: self.id(),
            version,
            due: invitation.map(|invitation| invitation.expires),
            holder: holder.map(HostId::to_string).or_else(|| invitation.map(|invitation| invitation.host.as_invitee())),
            body: encode(self),
        }
    }
}

/// What a handler asks for in case its attempt fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Retry {
    #[default]
    ByPolicy,
    Never,
    After(Duration),
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    /// `None` if it was claimed but never started: such an attempt leaves no trace.
    pub outcome: Option<Outcome>,
    pub result: Option<String>,
    /// The result is not what the handler returned, as when a secret in it was masked. No dependent may get it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub result_is_altered: bool,
    pub error: Option<String>,
    pub retry: Retry,
    pub fuel: u64,
    pub memory: u64,
    /// The handler has more to do, if this attempt succeeded.
    pub more: bool,
    pub progress: Option<Progress>,
    /// Bytes of log that it stored.
    pub logged: u64,
}

impl Ending {
    pub const UNSTARTED: Ending = Ending {
        outcome: None,
        result: None,
        result_is_altered: false,
        error: None,
        retry: Retry::ByPolicy,
        fuel: 0,
        memory: 0,
        more: false,
        progress: None,
        logged: 0,
    };

    pub fn new(outcome: Outcome, error: Option<String>) -> Ending {
        Ending { outcome: Some(outcome), error, ..Ending::UNSTARTED }
    }
}
