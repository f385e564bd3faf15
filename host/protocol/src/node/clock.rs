//! The store's clock, and whether to believe it.
//!
//! A reading that this host's monotonic clock did not lead it to expect is doubted. Meanwhile the host keeps the old
//! time and holds: it accounts for no slot, starts no run and deletes nothing.

use std::time::Duration;

use wasmcron_model::Time;

use crate::{CLOCK_TOLERANCE, Uptime};

/// How long a jump must last before it is believed.
const DOUBT_FOR: Duration = Duration::from_secs(30);
/// Hosts' wall clocks may be this far off, so they cannot judge a smaller jump.
const SKEW: Duration = Duration::from_secs(600);
const DAY: Duration = Duration::from_secs(86_400);
/// A fleet that was down for longer may as well have been started with a wrong date.
const LONGEST_DOWNTIME: Duration = Duration::from_secs(180 * 86_400);

/// How long after such a leap nothing is deleted for its age, which no correction of the clock could undo.
const SPARE_FOR: Duration = Duration::from_secs(3_600);
/// Longer than a client goes on sending one write.
pub(super) const PROVEN_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Clock {
    /// The last reading that was believed.
    trusted: Option<Reading>,
    doubted_since: Option<Uptime>,
    /// Since when the readings have gone on without a jump.
    steady_since: Uptime,
    /// When this host believed a jump of over a day into the future, or started over a week after the fleet last worked,
    /// and by how much.
    leapt: Option<(Uptime, Duration)>,
}

/// The store read its clock between `sent` and `received`.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub time: Time,
    pub sent: Uptime,
    pub received: Uptime,
}

impl Clock {
    /// The store's time, and never ahead of it. `None` before the first reading.
    pub fn time(&self, now: Uptime) -> Option<Time> {
        self.trusted.map(|reading| reading.time + now.saturating_sub(reading.received))
    }

    pub fn is_doubted(&self) -> bool {
        self.doubted_since.is_some()
    }

    /// Whether this host has seen for itself that the last minute took a minute.
    pub fn is_proven(&self, now: Uptime) -> bool {
        now >= self.steady_since + PROVEN_AFTER
    }

    pub fn has_just_leapt(&self, now: Uptime) -> bool {
        self.leapt.is_some_and(|(leapt, _)| now < leapt + SPARE_FOR)
    }

    /// Whether that leap was longer than a fleet is ever down, so that even expired keys may be worth keeping.
    pub fn has_just_leapt_far(&self, now: Uptime) -> bool {
        self.has_just_leapt(now) && self.leapt.is_some_and(|(_, by)| by > LONGEST_DOWNTIME)
    }

    /// Whether this instant is surely in the future, by more than a clock may step.
    pub fn is_far_ahead(&self, time: Time, now: Uptime) -> bool {
        let latest = |reading: Reading| reading.time + now.saturating_sub(reading.sent) * 11 / 10;
        self.trusted.is_some_and(|reading| time > latest(reading) + CLOCK_TOLERANCE)
    }

    /// `wall` is this host's wall clock. `renewals` are the times that hosts last wrote into their leases.
    pub fn read(&mut self, reading: Reading, wall: Time, renewals: impl Iterator<Item = Time>) {
        let now = reading.received;
        let Some(trusted) = self.trusted else { return self.read_first(reading, wall, renewals) };
        let earliest = trusted.time + reading.sent.saturating_sub(trusted.received) * 9 / 10;
        let has_jumped = self.is_far_ahead(reading.time, now) || reading.time + CLOCK_TOLERANCE < earliest;
        let expected = trusted.time + now.saturating_sub(trusted.received);
        let is_plausible =
            distance(reading.time, expected) <= SKEW || distance(reading.time, wall) <= distance(expected, wall);
        if !has_jumped || (is_plausible && self.doubted_since.is_some_and(|since| now >= since + DOUBT_FOR)) {
            self.leapt = if reading.time.since(expected) > DAY {
                Some((now, reading.time.since(expected)))
            } else {
                self.leapt.filter(|_| !has_jumped)
            };
            self.steady_since = if has_jumped { now } else { self.steady_since };
            (self.trusted, self.doubted_since) = (Some(reading), None);
        } else {
            self.doubted_since.get_or_insert(now);
        }
    }

    /// A host that has just started expects the time at which the fleet was last at work.
    fn read_first(&mut self, reading: Reading, wall: Time, renewals: impl Iterator<Item = Time>) {
        let is_suspect = |last: &Time| {
            let downtime = reading.time.since(*last);
            last.since(reading.time) > SKEW
                || downtime > LONGEST_DOWNTIME
                || downtime.min(reading.time.since(wall)) > DAY
        };
        let last = renewals.min_by_key(|renewed| distance(*renewed, reading.time));
        let expected = last.filter(is_suspect);
        self.leapt = last.map(|last| (reading.received, reading.time.since(last))).filter(|(_, by)| *by > DAY * 7);
        self.trusted = Some(Reading { time: expected.unwrap_or(reading.time), ..reading });
        (self.doubted_since, self.steady_since) = (expected.map(|_| reading.received), reading.received);
    }
}

fn distance(one: Time, other: Time) -> Duration {
    one.since(other).max(other.since(one))
}
