//! Jobs that run elsewhere, and ping. Their runs are only recorded: no host claims one.
//!
//! A monitor's slot comes due once its grace is over. A ping that arrives before that accounts for it.
//!
//! With `@every` the cursor follows a fixed delay. Each ping is then a slot of its own, from which the next ones count.

use std::time::Duration;

use wasmcron_model::{Item, Origin, Outcome, Reason, RunId, Status, Time, duration};
use wasmcron_schedule::{Schedule, Slots};

use super::slots::{MISSED_AFTER, Standing, Stretch};
use super::{Refusal, Transaction, just_before, one};
use crate::HostId;
use crate::stored::{JobRecord, LogEntry, OpenRun, Started};

/// How far the pinging machine's clock may be ahead.
const EARLY: Duration = Duration::from_secs(5);
/// Runs that have pinged their start and not their end.
const MAX_STARTED: usize = 16;
const MAX_LOG_PIECES: u32 = 100;

#[derive(Clone, Debug)]
pub struct Ping {
    pub signal: Signal,
    /// Pairs a start with its end, where runs overlap.
    pub pair: Option<String>,
    /// Who sent it. It stands in for the host's name.
    pub from: String,
    /// The lines of its body.
    pub log: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Signal {
    Start,
    Success,
    Failure(String),
    /// Adds to the log of a run that has started, and changes nothing else.
    Log,
}

impl Transaction<'_> {
    /// `spare_id` is for a run that is for no slot.
    pub fn ping(&mut self, ping: Ping, spare_id: RunId) -> Result<(), Refusal> {
        self.job.policy().grace.ok_or(Refusal::NoMonitor)?;
        self.account();
        let paired = self.cursor.started.iter().rposition(|started| ping.pair.is_none() || started.pair == ping.pair);
        let mut started = match (paired, &ping.signal) {
            (None, Signal::Log) => return Ok(()),
            (None, _) | (_, Signal::Start) => self.begin_pinged(&ping, spare_id),
            (Some(index), _) => self.cursor.started.remove(index),
        };
        let ends_run = matches!(ping.signal, Signal::Success | Signal::Failure(_));
        if !ping.log.is_empty() && (ends_run || started.pieces <= MAX_LOG_PIECES) {
            let gap = || format!("log truncated: after {MAX_LOG_PIECES} pings, only the one that ends the run is kept");
            let log = if ends_run || started.pieces < MAX_LOG_PIECES { ping.log } else { vec![gap()] };
            started.pieces += 1;
            let entry = |text| LogEntry { at: self.now, attempt: 1, level: "stdout".to_owned(), text };
            let lines: Vec<_> = log.into_iter().map(entry).collect();
            let piece = LogEntry::attach(&lines, &started.run.row.id, 1, started.pieces);
            started.run.logged = started.run.logged.saturating_add(piece.body.len() as u64);
            self.items.push(Item::Attach(piece));
        }
        if ping.signal != Signal::Log {
            self.restart_delay(self.now);
        }
        match ping.signal {
            Signal::Success => self.end_pinged(started.run, Outcome::Succeeded, None),
            Signal::Failure(error) => self.end_pinged(started.run, Outcome::Failed, Some(error)),
            Signal::Start | Signal::Log => self.await_end(started),
        }
        Ok(())
    }

    /// Accounts for slots whose grace is over. If `is_latest`, the last of them fails for all, however late that is.
    pub(super) fn account_for_unpinged(&mut self, schedule: &Schedule, due: Slots, is_latest: bool) {
        let stretches = self.stretches(schedule, due);
        let last = stretches.iter().rfind(|stretch| !stretch.excepted).map(|stretch| stretch.slots.last);
        for Stretch { slots, excepted } in stretches {
            if excepted {
                self.skip(slots, Reason::Calendar);
            } else if is_latest && Some(slots.last) == last {
                if let Some(earlier) = schedule.slots(just_before(slots.first), just_before(slots.last)) {
                    self.skip(earlier, Reason::NoPing);
                }
                self.fail_unpinged(slots.last, due.first);
            } else {
                self.skip(slots, Reason::NoPing);
            }
        }
    }

    /// `first` is the earliest slot that is accounted for with this one.
    fn fail_unpinged(&mut self, slot: Time, first: Time) {
        let grace = self.cursor.follows.delay;
        let mut error = format!("no ping came within {}", duration::format(grace));
        if self.now.since(first + grace) >= MISSED_AFTER {
            error.push_str("; no host was there at the deadline, so one may have been lost");
        }
        (self.cursor.position, self.cursor.skipping) = (slot, None);
        let run = self.pinged_run(self.job.identity.slot_run_id(slot, 0), slot, Origin::Schedule, "-");
        self.end_pinged(run, Outcome::Timeout, Some(error));
    }

    /// Fails the runs that pinged their start a whole grace ago.
    pub(super) fn expire_started(&mut self) {
        while self.cursor.ping_deadline(self.job).is_some_and(|deadline| deadline <= self.now) {
            let grace = duration::format(self.job.policy().grace.unwrap_or_default());
            let run = self.cursor.started.remove(0).run;
            self.end_pinged(run, Outcome::Timeout, Some(format!("it started, and no ping ended it within {grace}")));
        }
    }

    fn begin_pinged(&mut self, ping: &Ping, spare_id: RunId) -> Started {
        let run = match self.take_pinged_slot() {
            Some(slot) => self.pinged_run(self.job.identity.slot_run_id(slot, 0), slot, Origin::Schedule, &ping.from),
            None => self.pinged_run(spare_id, self.now, Origin::Trigger, &ping.from),
        };
        Started { run, pair: ping.pair.clone(), since: self.now, pieces: 0 }
    }

    /// Moves the cursor to the slot that a ping is for, if there is one.
    fn take_pinged_slot(&mut self) -> Option<Time> {
        let schedule = self.cursor.follows.schedule.clone()?;
        let slot = self.pinged_slot(&schedule)?;
        if self.standing_after(just_before(slot)).0 != Standing::Open {
            return None;
        }
        self.restart_delay(just_before(slot));
        self.pass_slots(&schedule, just_before(slot), |transaction, slots| transaction.skip(slots, Reason::NoPing));
        (self.cursor.position, self.cursor.skipping) = (slot, None);
        Some(slot)
    }

    /// The latest slot that has come, or is just about to. Under a fixed delay it is the ping's own instant.
    fn pinged_slot(&self, schedule: &Schedule) -> Option<Time> {
        let next = self.cursor.next_slot()?;
        if self.has_fixed_delay() {
            return (self.now > self.cursor.position).then_some(self.now);
        }
        let early = schedule.next_after(next).map_or(EARLY, |after| EARLY.min(after.since(next) / 4));
        let come = schedule.slots(self.cursor.position, self.now).map(|come| come.last);
        come.or((next <= self.now + early).then_some(next))
    }

    fn pinged_run(&mut self, id: RunId, slot: Time, origin: Origin, from: &str) -> OpenRun {
        let mut run = OpenRun { shards: 1, ..OpenRun::new(self.job.waiting_row(id, one(slot), origin, self.now)) };
        run.begin(&HostId::from(from), &self.job.definition.revision, self.cursor.fence, self.now);
        (self.cursor.fence, run.holder) = (run.fence(), None);
        run
    }

    /// A start takes the place of an earlier one that no ping could tell from it. It keeps that one's deadline, or a
    /// job that dies after each start would never fail.
    fn await_end(&mut self, mut started: Started) {
        let all = &mut *self.cursor.started;
        let twin = all.iter().position(|other| other.pair == started.pair);
        let replaced = twin.or((all.len() >= MAX_STARTED).then_some(0)).map(|index| all.remove(index));
        self.items.push(Item::History(started.run.row.clone()));
        started.since = replaced.as_ref().map_or(started.since, |replaced| replaced.since);
        all.insert(all.partition_point(|other| other.since <= started.since), started);
        if let Some(replaced) = replaced {
            self.end_pinged(replaced.run, Outcome::Replaced, None);
        }
    }

    fn end_pinged(&mut self, mut run: OpenRun, outcome: Outcome, error: Option<String>) {
        if let Some(attempt) = run.row.attempts.last_mut() {
            (attempt.ended, attempt.outcome, attempt.error) = (Some(self.now.max(attempt.started)), outcome, error);
        }
        let status = match outcome {
            Outcome::Succeeded => Status::Succeeded,
            Outcome::Replaced | Outcome::Cancelled => Status::Cancelled,
            _ => Status::Failed,
        };
        self.finish(run, status, self.now);
    }

    /// Gives up on a run that has pinged its start, and tells whether this was one.
    pub(super) fn cancel_pinged(&mut self, id: &RunId) -> bool {
        let Some(index) = self.cursor.started.iter().position(|started| started.run.row.id == *id) else {
            return false;
        };
        let run = self.cursor.started.remove(index).run;
        self.end_pinged(run, Outcome::Cancelled, None);
        true
    }
}

impl JobRecord {
    pub(crate) fn refuse_if_monitor(&self) -> Result<(), Refusal> {
        if self.policy().is_monitor() { Err(Refusal::Monitor) } else { Ok(()) }
    }
}
