//! A history row, in words.

use wasmcron_model::{Attempt, Origin, Outcome, Reason, Run, Status, Time, duration};
use wasmcron_protocol::{Overlap, Policy, Rate};

use super::{Cause, Situation};
use crate::control::words::{count, progress, second, shard, span};

/// Of more earlier attempts than this, only the last is described.
const MAX_TOLD: usize = 3;

impl Situation {
    pub(super) fn story(&self, slot: Time, row: &Run, shards: usize) -> String {
        let name = if shards > 1 { format!("{} ({})", self.name, shard(row)) } else { self.name.clone() };
        let subject = match row.origin {
            Origin::Schedule | Origin::Upstream => format!("Slot {slot} of {name}"),
            Origin::CatchUp => format!("Slot {slot} of {name}, which was missed and caught up,"),
            Origin::Backfill => format!("Slot {slot} of {name}, which was backfilled,"),
            Origin::Trigger => format!("The run of {name} that was triggered for {}", second(slot)),
        };
        let Some((last, earlier)) = row.attempts.split_last() else {
            let fate = match row.status {
                Status::Skipped => format!("was skipped, because {}", self.skip_reason(slot, row)),
                Status::Waiting => self.waiting(row, shards),
                _ => "was cancelled before it started".to_owned(),
            };
            return format!("{subject} {fate}.{}", company(row));
        };
        let fate = match row.status {
            Status::Running => self.running(row, last),
            Status::Waiting if last.outcome == Outcome::Succeeded => {
                format!("has more to do, and {}", self.waiting(row, shards))
            }
            Status::Waiting => format!("{}, and {}", ending(last), self.waiting(row, shards)),
            Status::Cancelled if !matches!(last.outcome, Outcome::Cancelled | Outcome::Replaced) => {
                format!("{}, and was then cancelled", ending(last))
            }
            _ => ending(last),
        };
        format!("{subject} {fate}.{}", before(last, earlier))
    }

    fn skip_reason(&self, slot: Time, row: &Run) -> String {
        match row.reason {
            Some(Reason::Paused) => match self.pause_at(slot + self.cursor.follows.delay) {
                Some((Cause::NamespacePaused, clause)) => clause,
                Some((_, clause)) if self.job.parent.is_some() => clause,
                _ if self.job.parent.is_some() => "the schedule or its job was paused".to_owned(),
                _ if self.job.held => "the job was paused; it is held now, so none of its runs starts".to_owned(),
                _ => "the job was paused".to_owned(),
            },
            Some(Reason::Calendar) => "the job's calendar excepts it".to_owned(),
            Some(Reason::Upstream) => "a job that it runs after did not succeed".to_owned(),
            Some(Reason::NoPing) => "no ping came for it".to_owned(),
            Some(Reason::Overlap) => {
                let open = self.cursor.run.as_ref().map(|run| &run.row);
                let other = open.filter(|open| open.attempts.first().is_some_and(|first| first.started <= row.slot));
                let other = other.map_or_else(|| "another run".to_owned(), |open| format!("run {}", open.id));
                format!("it overlapped {other} (overlap = {})", self.job.policy().overlap)
            }
            Some(Reason::Missed) | None => format!(
                "it was missed: until {} no host that held the job was up, had room and could reach the store \
                 (missed = {})",
                second(row.ended.unwrap_or(row.last_slot)),
                self.job.policy().missed
            ),
        }
    }

    fn waiting(&self, row: &Run, shards: usize) -> String {
        let (job, cursor, now) = (&self.job, &self.cursor, self.fleet.now);
        let (starts, start) = match row.attempts.last().map(|attempt| attempt.outcome) {
            None => ("starts", "start"),
            Some(Outcome::Succeeded) => ("continues", "continue"),
            Some(_) => ("retries", "retry"),
        };
        // A run becomes its shards only when its turn has come.
        let is_whole = shards == 1 && row.attempts.is_empty();
        let ahead = cursor.run.as_ref().filter(|run| run.row.id != row.id && job.policy().overlap != Overlap::Allow);
        match (row.due.filter(|due| *due > now), &self.obstacle, ahead) {
            (Some(due), ..) => format!("{starts} at {}, in {}", second(due), span(due.since(now))),
            (_, _, Some(ahead)) if ahead.holder.is_some() || self.obstacle.is_none() => {
                format!("waits its turn behind run {}", ahead.row.id)
            }
            (_, Some(obstacle), _) => format!("cannot {start}, because {}", obstacle.clause),
            _ if is_whole && cursor.is_resharding(job) => {
                "waits for runs with another number of shards to end".to_owned()
            }
            _ if is_whole && cursor.open_runs() > 1 && job.policy().overlap != Overlap::Allow => {
                format!("waits its turn behind {}", count(cursor.open_runs(), "open run"))
            }
            _ => match &row.group {
                Some(group) => {
                    format!("is in line to {start} for the group {group:?}{}", flow_limits(job.policy(), true))
                }
                None => format!("is in line to {start}{}", flow_limits(job.policy(), false)),
            },
        }
    }

    fn running(&self, row: &Run, attempt: &Attempt) -> String {
        let Attempt { host, started, .. } = attempt;
        let inline = self.cursor.run.as_ref().filter(|run| run.row.id == row.id);
        let holder = inline.and_then(|run| run.holder.as_ref());
        let mut alive = self.fleet.members.iter().filter(|member| member.state.is_alive());
        if !alive.any(|member| holder.map_or(member.id.name() == host, |holder| member.id == *holder)) {
            let outlook = match &self.obstacle {
                Some(obstacle) => format!("nobody takes over, because {}", obstacle.clause),
                None => "another host is about to settle it".to_owned(),
            };
            return format!("started on host {host} at {}, but that host is gone, and {outlook}", second(*started));
        }
        let marked = if inline.is_some_and(|run| run.mark.is_some()) { ", and has been told to stop" } else { "" };
        let progress = attempt.progress.map(|so_far| format!(" ({})", progress(so_far))).unwrap_or_default();
        format!("has been running on host {host} for {}{progress}{marked}", span(self.fleet.now.since(*started)))
    }
}

/// From the most to the least in need of an explanation.
const BY_CONCERN: [Status; 6] =
    [Status::Failed, Status::Cancelled, Status::Waiting, Status::Running, Status::Skipped, Status::Succeeded];

pub(super) fn most_telling(shards: &[Run]) -> Option<&Run> {
    BY_CONCERN.iter().find_map(|status| shards.iter().find(|row| row.status == *status))
}

/// A sentence on all shards, if there are several.
pub(super) fn tally(shards: &[Run]) -> String {
    if shards.len() < 2 {
        return String::new();
    }
    let counts = BY_CONCERN.map(|status| (shards.iter().filter(|row| row.status == status).count(), status));
    let counts: Vec<_> =
        counts.iter().filter(|(rows, _)| *rows > 0).map(|(rows, status)| format!("{rows} {status}")).collect();
    format!(" Of its {} shards: {}.", shards.len(), counts.join(", "))
}

/// The settings that may hold a run in line.
fn flow_limits(policy: &Policy, has_group: bool) -> String {
    let limits = [
        policy.concurrency.map(|limit| format!("concurrency = {limit}")),
        policy.per_host.map(|limit| format!("per_host = {limit}")),
        policy.per_group.filter(|_| has_group).map(|limit| format!("per_group = {limit}")),
        policy.rate.map(|Rate { starts, per }| format!("rate = {starts}/{}", duration::format(per))),
    ];
    let limits: Vec<String> = limits.into_iter().flatten().collect();
    if limits.is_empty() { String::new() } else { format!(" ({})", limits.join(", ")) }
}

/// How an attempt ended, to follow its subject.
fn ending(attempt: &Attempt) -> String {
    let verb = match attempt.outcome {
        Outcome::Running => "was still running",
        Outcome::Succeeded => "succeeded",
        Outcome::Failed => "failed",
        Outcome::Trapped => "trapped",
        Outcome::Timeout => "timed out",
        Outcome::OutOfFuel => "ran out of fuel",
        Outcome::OutOfMemory => "ran out of memory",
        Outcome::LeaseLost => "was cut off by a lost lease",
        Outcome::HandedOver => "was interrupted by a shutdown",
        Outcome::Replaced => "was replaced by a newer slot",
        Outcome::Cancelled => "was cancelled",
    };
    let took = span(attempt.ended.unwrap_or(attempt.started).since(attempt.started));
    let error = attempt.error.as_ref().map(|error| format!(" ({error})")).unwrap_or_default();
    format!("{verb} on host {} after {took}{error}", attempt.host)
}

/// A sentence on the attempts before the last, if there were any.
fn before(last: &Attempt, earlier: &[Attempt]) -> String {
    let Some(previous) = earlier.last() else { return String::new() };
    if previous.outcome == Outcome::Succeeded {
        return format!(" That is step {}: the earlier ones had more to do.", last.step + 1);
    }
    let kind = if matches!(previous.outcome, Outcome::LeaseLost | Outcome::HandedOver) { "takeover" } else { "retry" };
    let told = if earlier.len() <= MAX_TOLD { earlier } else { std::slice::from_ref(previous) };
    let told: Vec<String> =
        told.iter().map(|attempt| format!("attempt {} {}", attempt.number, ending(attempt))).collect();
    format!(" That is attempt {}, a {kind}: {}.", last.number, told.join("; "))
}

/// A sentence on the other slots of the row, if it has any.
fn company(row: &Run) -> String {
    match row.count {
        ..=1 => String::new(),
        slots => format!(" That goes for {} in a row, from {} to {}.", count(slots, "slot"), row.slot, row.last_slot),
    }
}
