//! P1, P2 and P7, from what handlers do.

use std::collections::BTreeMap;
use std::time::Duration;

use wasmcron_model::{Attempt, Outcome, Run, RunId, Status, Time};
use wasmcron_protocol::stored::Ending;
use wasmcron_protocol::{HostId, Start};

use super::flow::Turn;
use super::keyed::address_of;
use crate::Checked;
use crate::violation::{ensure, fail};

/// A run and a fence.
type Key = (RunId, u64);

#[derive(Default)]
pub(crate) struct Attempts {
    /// Every claim that ever landed.
    claims: BTreeMap<Key, Claim>,
    /// The attempts that have started, and have neither ended nor been aborted.
    at_work: BTreeMap<Key, (Start, Turn)>,
    /// The true time until which each incarnation lets its handlers act.
    deadlines: BTreeMap<HostId, Duration>,
    last_loss: Option<Duration>,
}

/// What the store has allowed.
pub(super) struct Grant {
    pub holder: HostId,
    pub number: u32,
    pub turn: Turn,
    pub shards: u32,
    pub parameter: Option<String>,
    /// How many of the run's attempts history shows to have succeeded.
    pub step: u32,
    /// The attempts that the run had before the operator last retried it.
    pub earlier_rounds: u32,
    pub at_most_once: bool,
}

struct Claim {
    grant: Grant,
    /// Whether the store has kept every write that this attempt and its lease rest on.
    trusted: bool,
    started: bool,
    closed: bool,
    ending: Option<Ending>,
}

fn key(start: &Start) -> Key {
    (start.run.clone(), start.fence)
}

impl Attempts {
    pub fn may_act_until(&mut self, host: &HostId, deadline: Duration) {
        self.deadlines.insert(host.clone(), deadline);
    }

    fn can_act(&self, start: &Start, now: Duration) -> bool {
        self.is_trusted(start) && self.deadlines.get(&start.host).is_some_and(|deadline| now < *deadline)
    }

    /// How many of a job's attempts can act.
    pub(super) fn acting(&self, job: &str, now: Duration) -> u32 {
        self.at_work.values().filter(|(start, _)| start.job == job && self.can_act(start, now)).count() as u32
    }

    pub fn is_trusted(&self, start: &Start) -> bool {
        self.claims.get(&key(start)).is_some_and(|claim| claim.trusted)
    }

    pub(super) fn store_lost_writes(&mut self, now: Duration) {
        self.last_loss = Some(now);
        self.claims.values_mut().for_each(|claim| claim.trusted = false);
    }

    /// A deletion waits only a few seconds for the attempts of these runs to stop.
    pub(super) fn distrust<'a>(&mut self, runs: impl Iterator<Item = &'a RunId>) {
        for run in runs {
            self.claims
                .range_mut((run.clone(), 0)..=(run.clone(), u64::MAX))
                .for_each(|(_, claim)| claim.trusted = false);
        }
    }

    pub(super) fn granted(&mut self, run: &RunId, fence: u64, grant: Grant, now: Duration) {
        let trusted = self.last_loss.is_none_or(|loss| now > loss + grant.holder.lease());
        let claim = Claim { grant, trusted, started: false, closed: false, ending: None };
        self.claims.insert((run.clone(), fence), claim);
    }

    pub(super) fn closed(&mut self, run: &RunId, fence: u64, now: Duration) -> Checked {
        let key = (run.clone(), fence);
        if let Some((Start { host, number, .. }, _)) =
            self.at_work.get(&key).filter(|(start, _)| self.can_act(start, now))
        {
            fail!(P2, "attempt {number} of {run} was closed in the store while {host} still let it act");
        }
        self.claims.entry(key).and_modify(|claim| claim.closed = true);
        Ok(())
    }

    pub fn started(&mut self, start: &Start, now: Duration, latest_time: Time) -> Checked {
        let Start { run, host, number, slot, .. } = start;
        let granted = |claim: &&mut Claim| claim.grant.holder == *host && claim.grant.number == *number;
        let Some(claim) = self.claims.get_mut(&key(start)).filter(granted) else {
            fail!(P7, "{host} started attempt {number} of {run}, which the store never granted to it");
        };
        let again = std::mem::replace(&mut claim.started, true);
        ensure!(P1, !again, "{host} started attempt {number} of {run} twice");
        ensure!(P1, *slot <= latest_time, "{run} started at {latest_time} or earlier, before its slot {slot}");
        let Grant { shards, parameter, step, turn, .. } = &claim.grant;
        let is_its_share = start.shard < *shards && (start.shards, &start.parameter) == (*shards, parameter);
        ensure!(Shards, is_its_share, "{start:?} should be one of {shards} shards, with {parameter:?}");
        ensure!(Retries, start.step == *step, "{run} starts step {} after {step} steps", start.step);
        let turn = turn.clone();
        if claim.trusted {
            self.follows_its_predecessors(start)?;
        }
        self.at_work.insert(key(start), (start.clone(), turn));
        // Handlers of dead hosts never report their end.
        self.at_work.retain(|_, (other, _)| {
            self.deadlines.get(&other.host).is_some_and(|until| now < *until + other.host.lease())
        });
        Ok(())
    }

    fn follows_its_predecessors(&self, start: &Start) -> Checked {
        let Start { run, number, fence, .. } = start;
        let grant = &self.claims[&key(start)].grant;
        let all = self.claims.range((run.clone(), 0)..=(run.clone(), u64::MAX));
        for ((_, earlier_fence), earlier) in
            all.filter(|(key, claim)| claim.started && claim.trusted && key.1 != *fence)
        {
            let earlier_number = earlier.grant.number;
            ensure!(P1, earlier_number < *number, "attempt {number} of {run} started after attempt {earlier_number}");
            ensure!(P1, earlier_fence < fence, "{run} started with fence {fence} after {earlier_fence}");
            let asks_for_another = |ending: &Ending| ending.more || ending.outcome == Some(Outcome::Failed);
            let may_follow = !grant.at_most_once
                || earlier.ending.as_ref().is_some_and(asks_for_another)
                || earlier_number <= grant.earlier_rounds;
            ensure!(P2, may_follow, "{run} has takeovers = 0, yet started again after attempt {earlier_number}");
        }
        Ok(())
    }

    pub fn acted(&self, start: &Start, now: Duration) -> Checked {
        let Start { run, host, number, .. } = start;
        let claim = &self.claims[&key(start)];
        if !claim.trusted {
            return Ok(());
        }
        ensure!(P2, !claim.closed, "attempt {number} of {run} acted on {host} after the store had closed it");
        let is_rival = |(other, turn): &&(Start, Turn)| {
            let was_there_first = address_of(other) == address_of(start) && claim.grant.turn.excludes(turn);
            (was_there_first || (other.run == *run && other.fence != start.fence)) && self.can_act(other, now)
        };
        if let Some((rival, _)) = self.at_work.values().find(is_rival) {
            fail!(P2, "{run} acts on {host} while {} can act on {}", rival.run, rival.host);
        }
        Ok(())
    }

    pub fn stopped(&mut self, start: &Start) {
        self.at_work.remove(&key(start));
    }

    pub fn ended(&mut self, start: &Start, ending: &Ending) {
        self.stopped(start);
        self.claims.entry(key(start)).and_modify(|claim| claim.ending = Some(ending.clone()));
    }

    pub(super) fn ending(&self, run: &RunId, fence: u64) -> Option<&Ending> {
        self.claims.get(&(run.clone(), fence))?.ending.as_ref()
    }

    /// History says how an attempt really ended, unless its host could not tell.
    pub(super) fn check_row(&self, row: &Run) -> Checked {
        let known = |attempt: &&Attempt| ![Outcome::Running, Outcome::LeaseLost].contains(&attempt.outcome);
        for attempt in row.attempts.iter().filter(known) {
            let real = self.ending(&row.id, attempt.fence).and_then(|ending| ending.outcome);
            ensure!(
                Records,
                real == Some(attempt.outcome),
                "{} shows {} for an attempt that was {real:?}",
                row.id,
                attempt.outcome
            );
        }
        if row.status == Status::Succeeded {
            let last = row.attempts.last();
            let is_shown = |ending: &Ending| {
                let progress = ending.progress.is_none() || ending.progress == last.and_then(|last| last.progress);
                ending.outcome == Some(Outcome::Succeeded) && !ending.more && ending.result == row.result && progress
            };
            let ending = last.and_then(|last| self.ending(&row.id, last.fence));
            ensure!(Records, ending.is_some_and(is_shown), "{} shows a success, but ended as {ending:?}", row.id);
        }
        Ok(())
    }
}
