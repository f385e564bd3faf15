//! Why a slot has no history row.

use std::time::Duration;

use wasmcron_model::Time;
use wasmcron_protocol::stored::Pauses;
use wasmcron_schedule::Schedule;

use super::{Cause, Situation, TICK, has_fixed_delay, is_slot};
use crate::control::words::{count, second, span};

impl Situation {
    pub(super) fn absence(&self, slot: Time) -> (Cause, String) {
        let (job, cursor, name, now) = (&self.job, &self.cursor, &self.name, self.fleet.now);
        let Some(schedule) = &job.policy().schedule else {
            let text = format!("{name} has no run at {slot}. It has no schedule, and runs only when triggered.");
            return (Cause::NotASlot, text);
        };
        let subject = format!("Slot {slot} of {name}");
        let due = slot + cursor.follows.delay;
        let paused = self.pause_at(due);
        if has_fixed_delay(job) && cursor.latest.as_ref().is_some_and(|latest| latest.slot == slot) {
            self.forgotten(&subject, slot)
        } else if has_fixed_delay(job) && !self.is_delay_over_at(slot) {
            (Cause::NotASlot, format!("{name} has no run at {slot}. {}", self.delay_so_far(schedule, slot)))
        } else if !has_fixed_delay(job) && !is_slot(job, slot) {
            (Cause::NotASlot, format!("{slot} is not a slot of {name}. {}", neighbours(schedule, slot)))
        } else if slot <= cursor.created && job.parent.is_some() {
            let text =
                format!("{subject} came before the schedule was set, at {}, and has no run.", second(cursor.created));
            (Cause::BeforeFirstSeen, text)
        } else if slot <= cursor.created {
            let created = second(cursor.created);
            let text = format!(
                "{subject} came before the job was first seen, at {created}, and has no run. \
                 `wasmcron backfill` can run it."
            );
            (Cause::BeforeFirstSeen, text)
        } else if slot <= cursor.position {
            self.forgotten(&subject, slot)
        } else if paused.is_none() && job.policy().except.contains(slot) {
            (Cause::Excepted, format!("{subject} will not run, because the job's calendar excepts it."))
        } else if due > now && slot <= now && job.policy().is_monitor() {
            (Cause::Future, format!("{subject} waits for its ping, for another {}.", span(due.since(now))))
        } else if due > now {
            let jitter = if slot <= now { "is held back by jitter" } else { "is in the future" };
            (Cause::Future, format!("{subject} {jitter}: it is due in {}.{}", span(due.since(now)), self.outlook()))
        } else if let Some((cause, clause)) = paused {
            (cause, format!("{subject} is skipped, because {clause}."))
        } else if let Some(obstacle) = &self.obstacle {
            (obstacle.cause, format!("{subject} has not started, because {}.", obstacle.clause))
        } else {
            let late = span(now.since(due));
            (Cause::Unclaimed, format!("{subject} came due {late} ago. A live host has room, and should claim it now."))
        }
    }

    /// Whether a fixed delay has a slot then that the cursor has yet to pass. Of those to come, only the first is known.
    fn is_delay_over_at(&self, instant: Time) -> bool {
        let slots = self.cursor.slots_of(self.job.policy().slot_schedule().as_ref());
        slots.is_some_and(|slots| slots.next_after(instant - TICK) == Some(instant))
            && (instant <= self.fleet.now || self.cursor.next_slot() == Some(instant))
    }

    fn delay_so_far(&self, schedule: &Schedule, instant: Time) -> String {
        let next = match self.cursor.next_slot() {
            Some(next) => format!("its next slot is {next}"),
            None if self.cursor.awaits_end(schedule) => "it has no next slot until its open run has ended".to_owned(),
            None => "it has no slot left".to_owned(),
        };
        let is_pruned = self.cursor.rows.pruned.is_some_and(|pruned| pruned >= instant);
        let pruned = if is_pruned { " If it had one then, that has been pruned." } else { "" };
        if self.job.policy().is_monitor() {
            return format!("Its {schedule} counts from the last ping, and {next}.{pruned}");
        }
        format!("It runs {}, and {next}.{pruned}", schedule.in_words())
    }

    pub(super) fn no_slot_yet(&self) -> (Cause, String) {
        if let after @ [_, ..] = &self.job.policy().after[..] {
            let (name, after, outlook) = (&self.job.name, after.join(" and "), self.outlook());
            return (Cause::Upstream, format!("{name} has not run yet. It runs after {after}.{outlook}"));
        }
        let (name, outlook) = (&self.name, self.outlook());
        let has_run = self.cursor.rows.pruned.is_some() && (self.job.parent.is_none() || self.cursor.latest.is_some());
        let what = if has_run { "has no run left in its history" } else { "has not run yet" };
        let text = match (self.job.policy().next_to_run(self.cursor.position), &self.job.policy().schedule) {
            (Some(next), _) if !self.cursor.follows.delay.is_zero() => {
                let due = second(next + self.cursor.follows.delay);
                format!("{name} {what}: its next slot is {next}, which after jitter or grace is due at {due}.{outlook}")
            }
            (Some(next), _) => format!("{name} {what}: its next slot is {next}.{outlook}"),
            (None, Some(schedule)) => format!("{name} {what}, and its schedule, {schedule}, has no slot left."),
            (None, None) if let Some(first) = self.cursor.pending.head.into_iter().chain(self.cursor.turns).min() => {
                let waiting = count(self.cursor.pending.waiting(), "delayed run");
                format!("{name} {what}. It has {waiting}, and none is due before {}.{outlook}", second(first))
            }
            (None, None) => format!("{name} {what}: it has no schedule, and runs only when triggered.{outlook}"),
        };
        (Cause::NoSlotYet, text)
    }

    /// Those of the job itself, without a keyed schedule's own.
    fn job_pauses(&self) -> &Pauses {
        self.job.parent.as_ref().map_or(&self.job.pauses, |parent| &parent.job.pauses)
    }

    /// The pause that a slot which is due then falls in, as a clause.
    pub(super) fn pause_at(&self, due: Time) -> Option<(Cause, String)> {
        let covering =
            |pauses: &Pauses| pauses.spans(self.fleet.now).find(|(from, until)| *from < due && due <= *until);
        let (cause, subject, (from, until)) = match (covering(&self.job.pauses), covering(&self.pauses)) {
            (Some(span), _) if covering(self.job_pauses()).is_none() => (Cause::Paused, "the schedule", span),
            (Some(span), _) => (Cause::Paused, "the job", span),
            (None, span) => (Cause::NamespacePaused, "the whole namespace", span?),
        };
        let held = if cause == Cause::Paused && self.job.held { ", and is held" } else { "" };
        Some(match until {
            Time::MAX => (cause, format!("{subject} has been paused since {}{held}", second(from))),
            _ => (cause, format!("{subject} was paused from {} to {}", second(from), second(until))),
        })
    }

    /// The cursor has passed the slot, so either it had a row, or it was no slot then.
    fn forgotten(&self, subject: &str, slot: Time) -> (Cause, String) {
        if self.cursor.rows.pruned.is_none_or(|pruned| pruned < slot) {
            let text = format!("{subject} has no run, because {} had another schedule at the time.", self.owner());
            return (Cause::ScheduleChanged, text);
        }
        let (history, keep_for) =
            (self.job.policy().history, wasmcron_model::duration::format(self.job.policy().keep_for));
        let or_else = if self.job.place == 0 { "" } else { ", unless the job had another schedule then" };
        let text = match (&self.job.parent, self.cursor.latest.as_ref().filter(|latest| latest.slot == slot)) {
            (None, _) => format!("{subject} has been pruned{or_else}. The job keeps {history} runs"),
            (Some(_), Some(latest)) => {
                format!(
                    "{subject} ended as {}, and has been pruned. The job keeps {history} runs of all its keys together",
                    latest.status
                )
            }
            (Some(_), None) => format!(
                "{subject} has been pruned, unless the key had another schedule then. The job keeps {history} runs of all its keys together"
            ),
        };
        let text = format!("{text}, for up to {keep_for}.");
        (Cause::Pruned, text)
    }

    /// A sentence on what would keep a coming slot from running, if anything would.
    fn outlook(&self) -> String {
        match (&self.obstacle, self.job.pauses.since().filter(|_| !self.job.held && !self.pauses.is_paused())) {
            (_, Some(since)) if !self.job_pauses().is_paused() => {
                format!(" The schedule has been paused since {}.", second(since))
            }
            (_, Some(since)) => format!(" The job has been paused since {}.", second(since)),
            (Some(obstacle), None) => format!(" At present it could not start, because {}.", obstacle.clause),
            (None, None) => String::new(),
        }
    }
}

fn neighbours(schedule: &Schedule, instant: Time) -> String {
    let within = |days: u64| schedule.slots(instant - Duration::from_secs(days * 86_400), instant);
    let previous = [1, 32, 400, 20_000].into_iter().find_map(within).map(|slots| slots.last);
    let nearest = match (previous, schedule.next_after(instant)) {
        (Some(previous), Some(next)) => format!("the nearest slots are {previous} and {next}"),
        (Some(only), None) | (None, Some(only)) => format!("the nearest slot is {only}"),
        (None, None) => "it has no slot near that".to_owned(),
    };
    let bound = match (schedule.starts(), schedule.ends()) {
        (Some(starts), _) if instant < starts => format!(" from {starts} on"),
        (_, Some(ends)) if instant > ends => format!(" until {}", second(ends)),
        _ => String::new(),
    };
    format!("Its schedule is {schedule}{bound}, and {nearest}.")
}
