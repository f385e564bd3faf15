//! What goes into a [`Node`](super::Node), and what comes out.

use std::sync::Arc;
use std::time::Duration;

use wasmcron_model::{
    Item, Name, Origin, Outcome, Poll, Progress, Reason, Record, RecordId, Retention, RunId, Snapshot, Time,
    TraceParent, Write,
};
use wasmcron_schedule::Slots;

use super::Idling;
use crate::stored::{Ending, Input, LoadError, Unreadable};
use crate::{Definition, Found, HostId, Read, Uptime};

#[derive(Clone, Debug)]
pub enum Event {
    /// The jobs that this host can run have changed. `errors` are all the current ones.
    Catalog {
        changed: Vec<(String, Arc<Definition>)>,
        removed: Vec<String>,
        errors: Vec<LoadError>,
    },
    /// From the [`Keeper`](crate::Keeper).
    LeaseHeld {
        host: HostId,
        deadline: Uptime,
    },
    LeaseLost,
    /// Each request gets exactly one reply.
    Replied(RequestId, Result<Reply, StoreFailed>),
    /// This process has left a message for the job, so the node need not wait for a poll to show it.
    Messages(Name),
    /// Some process has told all hosts that the job has a run to start, or, with an empty name, that it has written.
    Woken(Name),
    /// What this host is to do while it is idle, which changes as wake-ups begin or cease to reach it.
    Idling(Idling),
    Save(AttemptId, Save),
    /// Saves the attempt's history row with this progress in it.
    Progress(AttemptId, Progress),
    /// The attempt has outlasted its job's `alert.slow`.
    Slow(AttemptId),
    /// The attempt begins or ceases to wait for something that this host is short of, such as memory.
    Waiting(AttemptId, bool),
    /// Each started attempt ends exactly once, when it can no longer act.
    Ended(AttemptId, Ending),
    /// Claim nothing more, and hand over whatever still runs after `grace`. May be repeated with less.
    Stop {
        grace: Duration,
    },
}

#[derive(Clone, Debug)]
pub enum Effect {
    Ask(RequestId, Request),
    Start(Box<Start>),
    Abort(AttemptId, Outcome),
    /// The save with this ticket is in the store, or never will be.
    Saved {
        ticket: u64,
        result: Result<(), SaveError>,
    },
    /// An [`Alert`](crate::stored::Alert) is due. Every poll says so again until some host claims it.
    Deliver(Box<Record>),
    /// Pruning is best effort, and has no reply.
    Prune(Retention),
    /// These records are due, and are for [`Client::expire`](crate::client::Client::expire). Every poll says so again.
    Expire(Vec<Record>),
    /// The job needs [`Client::maintain`](crate::client::Client::maintain). The node says so again for as long as it does.
    Maintain(Name),
    /// Nobody works on the order with this key, which needs [`Client::finish_order`](crate::client::Client::finish_order).
    /// Every poll says so again.
    FinishOrder(Name),
    /// For [`Keeper::advertise`](crate::Keeper::advertise).
    Advertise(String),
    /// For [`Keeper::report_load`](crate::Keeper::report_load).
    ReportLoad(u32),
    /// For [`Keeper::report_held`](crate::Keeper::report_held).
    ReportHeld(Option<Time>),
    Notice(Notice),
    /// Nothing runs and everything is recorded, so the lease can be released.
    Stopped,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub(super) u64);

#[derive(Clone, Debug)]
pub enum Request {
    Poll(Poll),
    Commit(Vec<Write>),
    /// A write that cannot win. Any answer to it shows that this host can reach the store to write.
    Probe(Write),
    Read(Read),
}

#[derive(Clone, Debug)]
pub enum Reply {
    /// With this host's wall clock, as the reply arrived.
    Snapshot(Snapshot, Time),
    /// One for each write.
    Verdicts(Vec<Verdict>),
    Found(Found),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Won,
    Lost,
    /// The store will never take this write as it is, and says why.
    Rejected(String),
    /// The store has no room, and the write has not landed.
    Full,
}

impl From<bool> for Verdict {
    fn from(won: bool) -> Verdict {
        if won { Verdict::Won } else { Verdict::Lost }
    }
}

/// No answer came. A commit may have landed, or may land later.
#[derive(Clone, Copy, Debug)]
pub struct StoreFailed;

/// Names an attempt within this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttemptId(pub(super) u64);

/// An attempt that the store has granted to this host, for the revision that the host now holds.
#[derive(Clone, Debug)]
pub struct Start {
    pub attempt: AttemptId,
    pub host: HostId,
    pub job: Name,
    pub revision: Name,
    pub run: RunId,
    pub origin: Origin,
    pub slot: Time,
    pub shard: u32,
    pub shards: u32,
    pub parameter: Option<String>,
    pub number: u32,
    pub fence: u64,
    /// How many of the run's earlier attempts ended with more to do, and how much they all logged.
    pub step: u32,
    pub logged: u64,
    pub input: Input,
    pub key: Option<String>,
    pub group: Option<String>,
    pub trace: Option<TraceParent>,
}

/// A checkpoint, a state key or a piece of log. It lands only while its attempt is the run's latest,
/// and after the attempt's earlier saves.
#[derive(Clone, Debug)]
pub struct Save {
    pub item: Item,
    /// Asks for a [`Effect::Saved`].
    pub ticket: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SaveError {
    /// Its attempt is no longer the run's latest.
    Superseded,
    /// With the store's reason.
    Rejected(String),
}

/// Something that an operator would want in the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    Skipped {
        job: Name,
        /// Of the schedule.
        key: Option<String>,
        slots: Slots,
        reason: Reason,
        /// Otherwise they join a row that is there already.
        is_first: bool,
    },
    /// This host made its revision the current one.
    Revised {
        job: Name,
        revision: String,
    },
    /// This host holds a superseded revision, and leaves the job to the others.
    StandingBy {
        job: Name,
        revision: String,
        current: String,
    },
    /// This host holds a file of a job that has been renamed, and does not run it.
    Renamed {
        job: Name,
        to: Name,
    },
    /// The store's clock has jumped, and this host holds until it has reason to believe the new time.
    ClockDoubted {
        expected: Time,
        read: Time,
    },
    /// This host goes on, at this time.
    ClockBelieved(Time),
    /// The whole namespace was paused, or resumed.
    Held(bool),
    Revoked {
        host: HostId,
    },
    /// This host closed an attempt that its holder will never finish.
    Orphaned {
        job: Name,
        run: RunId,
        host: HostId,
    },
    /// The store went back on writes that it had acknowledged.
    LostWrites,
    Unreadable(Unreadable),
    /// The store rejected a write that could not be made smaller.
    Rejected {
        record: RecordId,
        reason: String,
    },
}
