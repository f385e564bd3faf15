//! How often a host polls. While nothing happens it rests, since some stores charge for each request.
//!
//! A poll tells when the next record falls due, and every write is announced by a wake-up. So a host that rests is late
//! only for a write whose wake-up is lost, or on a store that carries none.

use std::time::Duration;

use wasmcron_model::{Kind, Snapshot};

use super::Node;
use crate::Uptime;
use crate::stored::{Keyed, OVERDUE_AFTER};

pub(super) const INTERVAL: Duration = Duration::from_millis(125);
pub const LONGEST_REST: Duration = Duration::from_millis(2_500);
/// Well above the time for which one wake-up stands for all of a process's writes.
const AWAKE_FOR: Duration = Duration::from_secs(2);

/// What an idle host does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Idling {
    #[default]
    Polls,
    RestsUntilWoken,
    /// No wake-up can reach it, but the store charges for requests.
    RestsRegardless,
}

#[derive(Default)]
pub(super) struct Pace {
    pub idling: Idling,
    awake_until: Uptime,
    pub rests_until: Uptime,
}

impl Pace {
    /// How much later than a busy host another may learn of a write.
    pub fn poll_delay(&self) -> Duration {
        if self.idling == Idling::RestsRegardless { LONGEST_REST } else { Duration::ZERO }
    }

    pub fn stay_awake(&mut self, now: Uptime) {
        (self.awake_until, self.rests_until) = (now + AWAKE_FOR, self.rests_until.min(now + INTERVAL));
    }
}

impl Node {
    pub fn is_resting(&self) -> bool {
        self.pace.idling != Idling::Polls && self.now >= self.pace.awake_until
    }

    /// Decides, after a poll, whether the next one can wait.
    pub(super) fn set_pace(&mut self, snapshot: &Snapshot) {
        let is_stuck = |holder: &String| Keyed::parked_job(holder).is_some_and(|job| !self.can_start_keyed(job));
        let is_quiet =
            snapshot.holders.iter().all(is_stuck) && snapshot.due.iter().all(|it| it.id.kind == Kind::Namespace);
        // A short lease needs proof of work more often.
        let Some(longest) = self.claimant().filter(|_| is_quiet).map(|own| LONGEST_REST.min(own.lease() / 6)) else {
            return self.pace.stay_awake(self.now);
        };
        if self.is_resting() {
            // A cursor falls due some time after its slot, and this host must see by then who has claimed that.
            let until_due =
                snapshot.next_due.map(|due| due.since(snapshot.now).saturating_sub(OVERDUE_AFTER + INTERVAL));
            let rest = until_due.map_or(longest, |until_due| longest.min(until_due - until_due / 10));
            self.pace.rests_until = self.fleet.next_expiry().into_iter().fold(self.now + rest, Uptime::min);
        }
    }
}
