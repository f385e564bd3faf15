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
    /// The first reading since the jump that is in doubt.
    doubted: Option<Reading>,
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

impl Reading {
    /// The latest that the store's clock can show by `now`, unless it jumps.
    fn latest(self, now: Uptime) -> Time {
        self.time + now.saturating_sub(self.sent) * 11 / 10 + CLOCK_TOLERANCE
    }

    fn has_jumped_from(self, earlier: Reading) -> bool {
        let earliest = earlier.time + self.sent.saturating_sub(earlier.received) * 9 / 10;
        self.time > earlier.latest(self.received) || self.time + CLOCK_TOLERANCE < earliest
    }
}

impl Clock {
    /// The store's time, and never ahead of it. `None` before the first reading.
    pub fn time(&self, now: Uptime) -> Option<Time> {
        self.trusted.map(|reading| reading.time + now.saturating_sub(reading.received))
    }

    pub fn is_doubted(&self) -> bool {
        self.doubted.is_some()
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
        self.trusted.is_some_and(|reading| time > reading.latest(now))
    }

    /// `wall` is this host's wall clock. `renewals` are the times that hosts last wrote into their leases.
    pub fn read(&mut self, reading: Reading, wall: Time, renewals: impl Iterator<Item = Time>) {
        let now = reading.received;
        let Some(trusted) = self.trusted else { return self.read_first(reading, wall, renewals) };
        let has_jumped = reading.has_jumped_from(trusted);
        // A further jump must last as long as the first.
        let doubted = self.doubted.filter(|first| !reading.has_jumped_from(*first)).unwrap_or(reading);
        let expected = trusted.time + now.saturating_sub(trusted.received);
        let is_plausible =
            distance(reading.time, expected) <= SKEW || distance(reading.time, wall) <= distance(expected, wall);
        if !has_jumped || (is_plausible && now >= doubted.received + DOUBT_FOR) {
            self.leapt = if reading.time.since(expected) > DAY {
                Some((now, reading.time.since(expected)))
            } else {
                self.leapt.filter(|_| !has_jumped)
            };
            self.steady_since = if has_jumped { now } else { self.steady_since };
            (self.trusted, self.doubted) = (Some(reading), None);
        } else {
            self.doubted = Some(doubted);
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
        (self.doubted, self.steady_since) = (expected.map(|_| reading), reading.received);
    }
}

fn distance(one: Time, other: Time) -> Duration {
    one.since(other).max(other.since(one))
}
