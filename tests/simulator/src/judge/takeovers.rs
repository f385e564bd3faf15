//! P4: how soon the run of a dead or stopped host is claimed again.

use std::collections::BTreeMap;
use std::time::Duration;

use wasmcron_model::{Outcome, Run, RunId};
use wasmcron_protocol::stored::{address_of, job_of};
use wasmcron_protocol::{HostId, Overlap, Policy};

use super::Accounts;
use crate::violation::ensure;
use crate::world::Fleet;
use crate::{Branch, Checked, Coverage, ms, secs};

/// The promise is about the start, which follows the claim's landing by its reply.
const REPLY: Duration = ms(5);

#[derive(Default)]
pub(crate) struct Takeovers {
    /// Runs whose latest attempt has not come to an end of its own.
    unfinished: BTreeMap<RunId, Unfinished>,
}

struct Unfinished {
    job: String,
    holder: HostId,
    absence: Option<Absence>,
    /// Whether the clock was running at the last check.
    timed: bool,
}

#[derive(Clone, Copy)]
struct Absence {
    since: Duration,
    until: Duration,
    released: bool,
}

impl Takeovers {
    /// The host is dead or frozen.
    pub fn silent(&mut self, host: &HostId, since: Duration, until: Duration) {
        self.leave(host, Absence { since, until, released: false });
    }

    pub(super) fn released(&mut self, host: &HostId, now: Duration) {
        self.leave(host, Absence { since: now, until: Duration::MAX, released: true });
    }

    pub(super) fn forget(&mut self, job: &str) {
        self.unfinished.retain(|_, run| run.job != job);
    }

    fn leave(&mut self, host: &HostId, absence: Absence) {
        for run in self.unfinished.values_mut().filter(|run| run.holder == *host) {
            run.absence = run.absence.filter(|earlier| earlier.released).or(Some(absence));
        }
    }

    pub(super) fn claimed(&mut self, row: &Run, holder: &HostId, coverage: &mut Coverage) {
        let run = Unfinished { job: address_of(row).into(), holder: holder.clone(), absence: None, timed: false };
        if let Some(Unfinished { absence: Some(absence), timed: true, .. }) =
            self.unfinished.insert(row.id.clone(), run)
        {
            coverage.reach(if absence.released { Branch::TimedHandOver } else { Branch::TimedTakeover });
        }
    }

    pub(super) fn row_landed(&mut self, row: &Run) {
        if !row.status.is_open()
            || row
                .attempts
                .last()
                .is_some_and(|attempt| [Outcome::Failed, Outcome::Succeeded].contains(&attempt.outcome))
        {
            self.unfinished.remove(&row.id);
        }
    }

    pub(super) fn check(&mut self, accounts: &Accounts, fleet: &Fleet, is_all_held: bool) -> Checked {
        for (id, run) in &mut self.unfinished {
            run.absence.take_if(|absence| absence.until <= fleet.now);
            let Some(absence) = &mut run.absence else { continue };
            let book = &accounts.books[&run.job];
            let Some(parent) = accounts.books.get(job_of(&run.job)) else { continue };
            let (job, current) = (&book.record, &parent.record);
            // After a deploy has forbidden overlap, runs from before it take turns.
            let is_inline = job.detached == 0 && job.run.as_ref().is_some_and(|inline| inline.row.id == *id);
            let takes_turns = job.policy().overlap != Overlap::Allow && !is_inline && book.shares.open_slots() > 1;
            let Policy { concurrency, per_host, rate, .. } = current.policy();
            // A key whose own runs fill the limit hears of a higher one only with its next write.
            let concurrency = concurrency.or(job.policy().concurrency.filter(|_| job.keyed.is_some()));
            let is_held_back = concurrency.or(*per_host).is_some() || rate.is_some() || book.shares.is_pinned(id);
            let waits_for_clock = !fleet.stepped_back.is_zero() && book.rows[id].due > Some(fleet.time);
            let is_behind_older_runs =
                job.admitted.head.zip(book.rows[id].due).is_some_and(|(head, due)| head + secs(1) < due);
            let is_braked =
                is_all_held || !current.job.may_start_runs() || parent.latest.generation != current.generation;
            if is_braked || takes_turns || is_held_back || waits_for_clock || is_behind_older_runs {
                absence.since = fleet.now;
            }
            let able = fleet.able_since(job_of(&run.job), &current.job.definition.revision, true);
            run.timed = able.is_some();
            let Some(able) = able else { continue };
            let waited = fleet.now - absence.since.max(able).max(parent.revised);
            let limit = if absence.released { ms(250) } else { fleet.on_slowest_clock(run.holder.lease()) + secs(1) };
            ensure!(
                P4,
                waited + REPLY <= limit,
                "{id} of {} has waited {waited:?} for a host that had room",
                run.holder
            );
        }
        Ok(())
    }
}
