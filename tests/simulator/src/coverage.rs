//! Counts the rare branches, so that a simulator which stops reaching one is noticed.

use std::collections::BTreeMap;
use std::fmt;

macro_rules! branches {
    ($($(#[$doc:meta])* $name:ident,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Branch {
            $($(#[$doc])* $name,)+
        }

        const ALL: &[Branch] = &[$(Branch::$name),+];
    };
}

branches! {
    Start,
    Takeover,
    /// In conditions under which P4 set a deadline.
    TimedTakeover,
    HandOver,
    TimedHandOver,
    TakeoversSpent,
    Retry,
    Detached,
    /// A write to a cursor ended a detached attempt, with no message.
    EndedWithCursor,
    /// A claim won, but its host could no longer start the attempt.
    GivenBack,
    SelfFenced,
    Replaced,
    Cancelled,
    CaughtUp,
    SkippedMissed,
    SkippedOverlap,
    SkippedPaused,
    ResumedFromCheckpoint,
    SaveRefused,
    /// A write won after its sender had given up on it.
    LateLanding,
    ClaimLandedAfterDeath,
    Duplicate,
    WriteRejected,
    LeaseExpired,
    /// A host let its lease run out, because its other requests failed.
    LeaseWithheld,
    LeaseRevoked,
    LeaseForgotten,
    LostWritesNoticed,
    StandBy,
    ScheduleChanged,
    Rollback,
    /// Hosts that came with an earlier revision took over at once.
    RollbackByRestart,
    /// A revision that was displaced for want of a host came back with one.
    Returned,
    Fallback,
    Dormant,
    Pruned,
    HostFull,
    CommandResent,
    CancelledDetached,
    Held,
    HeldAll,
    Deleted,
    Renamed,
    Merged,
    RemovalFinishedByHost,
    SweptStrays,
    ClockDoubted,
    Rewound,
    StoreFull,
    RetriedByOperator,
    Backfilled,
    Sharded,
    Resharded,
    Broadcast,
    /// A broadcast's run failed with its host.
    Stranded,
    InvitationAccepted,
    InvitationVoid,
    AtConcurrency,
    AtPerHost,
    AtPerGroup,
    AtRate,
    NextStep,
    SkippedCalendar,
    SkippedUpstream,
    Followed,
    FollowedSeveral,
    FollowedTrigger,
    /// A slot that was skipped upstream ran after all.
    FollowedRetry,
    Enqueued,
    /// A later attempt asked for a run that an earlier one had enqueued.
    EnqueuedAgain,
    CancelledByKey,
    /// A row of the outbox became a run.
    RowEnqueued,
    /// These are of keyed schedules.
    KeyStarted,
    KeyRescheduled,
    KeyEditedByMessage,
    KeyUnparked,
    KeyAtConcurrency,
    KeyMoved,
    KeyExpired,
    KeyRewound,
    /// `replace` gave a waiting run another time or input.
    Moved,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage(BTreeMap<Branch, u64>);

impl Coverage {
    pub(crate) fn reach(&mut self, branch: Branch) {
        *self.0.entry(branch).or_default() += 1;
    }

    pub(crate) fn reach_if(&mut self, reached: bool, branch: Branch) {
        if reached {
            self.reach(branch);
        }
    }

    pub(crate) fn add(&mut self, other: &Coverage) {
        other.0.iter().for_each(|(branch, count)| *self.0.entry(*branch).or_default() += count);
    }

    pub fn count(&self, branch: Branch) -> u64 {
        self.0.get(&branch).copied().unwrap_or(0)
    }

    pub fn unreached(&self) -> Vec<Branch> {
        ALL.iter().copied().filter(|branch| self.count(*branch) == 0).collect()
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        ALL.iter().try_for_each(|branch| writeln!(f, "{:>12}  {branch:?}", self.count(*branch)))
    }
}
