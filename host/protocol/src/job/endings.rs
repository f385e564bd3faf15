//! What follows when an attempt ends.

use std::time::Duration;

use wasmcron_model::{Attempt, Outcome, Status, Time};

use super::Draft;
use crate::Route;
use crate::ids::spread;
use crate::stored::{BRIEF, Ending, Latest, OpenRun, Retry};

/// How often one run may end with more to do.
const MAX_STEPS: u32 = 100_000;

enum Sequel {
    End(Status),
    Again(Duration),
    /// The run fails for a reason that its attempt does not tell.
    GiveUp(String),
}

impl Draft<'_> {
    /// Ends the attempt of the run in the job's record.
    pub(crate) fn end_seated(&mut self, ending: Ending, at: Time) {
        self.job.run = self.job.run.take().and_then(|run| self.settle(*run, ending, at)).map(Box::new);
    }

    /// Ends the run in the job's record. If it is at work it is only marked, and stays open until
    /// its holder confirms or is revoked.
    pub(super) fn interrupt_seated(&mut self, outcome: Outcome) {
        match self.job.run.take() {
            Some(run) if run.holder.is_some() => {
                self.job.run = Some(Box::new(OpenRun { mark: run.mark.or(Some(outcome)), ..*run }));
            }
            Some(run) => self.finish(*run, Status::Cancelled, self.now),
            None => {}
        }
    }

    /// Records an attempt's end. Returns the run if it now waits for another attempt.
    pub(super) fn settle(&mut self, mut run: OpenRun, ending: Ending, at: Time) -> Option<OpenRun> {
        let ending = self.limit.fit(&run.row.id, ending);
        let sequel = self.sequel(&mut run, &ending);
        self.job.fence = self.job.fence.max(run.fence());
        run.logged = run.logged.saturating_add(ending.logged);
        // An invitation that nobody accepted has no attempt, and one that never started leaves none.
        if run.holder.take().is_some()
            && let Some(attempt) = run.row.attempts.pop()
            && let Some(outcome) = ending.outcome
        {
            (run.row.result, run.result_is_altered) = (ending.result, ending.result_is_altered);
            run.row.attempts.push(Attempt {
                ended: Some(at.max(attempt.started)),
                outcome,
                error: if let Sequel::GiveUp(reason) = &sequel { Some(reason.clone()) } else { ending.error },
                fuel: ending.fuel,
                memory: ending.memory,
                progress: ending.progress.or(attempt.progress),
                ..attempt
            });
        }
        match sequel {
            Sequel::End(status) => self.finish(run, status, at),
            Sequel::GiveUp(_) => self.finish(run, Status::Failed, at),
            Sequel::Again(wait) => {
                (run.row.status, run.row.due) = (Status::Waiting, Some(at + wait));
                return Some(run);
            }
        }
        None
    }

    fn sequel(&self, run: &mut OpenRun, ending: &Ending) -> Sequel {
        let policy = self.job.policy();
        let host = run.holder.as_ref().map_or("", |holder| holder.name());
        match ending.outcome {
            Some(Outcome::Succeeded) if !ending.more => Sequel::End(Status::Succeeded),
            Some(Outcome::Cancelled | Outcome::Replaced) => Sequel::End(Status::Cancelled),
            _ if run.mark.is_some() || self.job.flow.replacing.is_some() => Sequel::End(Status::Cancelled),
            None => Sequel::Again(Duration::ZERO),
            Some(Outcome::Succeeded) if run.steps >= MAX_STEPS => {
                Sequel::GiveUp(format!("the run still has more to do after {MAX_STEPS} steps; do more in each"))
            }
            // Each step has `retries` and `takeovers` of its own.
            Some(Outcome::Succeeded) => {
                (run.steps, run.failures, run.losses) = (run.steps + 1, 0, 0);
                // Or whichever host reads the inbox first would end up with all the shards.
                let stays = run.pinned.is_none() && (run.shards > 1 || policy.route == Route::Sticky);
                run.assignee = run.holder.clone().filter(|_| stays);
                Sequel::Again(Duration::ZERO)
            }
            Some(Outcome::HandedOver | Outcome::LeaseLost) if run.pinned.is_some() => Sequel::GiveUp(format!(
                "host {host} is gone or no longer eligible, and a broadcast's run does not move"
            )),
            Some(lost @ (Outcome::HandedOver | Outcome::LeaseLost)) => {
                run.losses = run.losses.saturating_add((lost == Outcome::LeaseLost).into());
                match policy.takeovers {
                    allowed if allowed > 0 && run.losses <= allowed => Sequel::Again(Duration::ZERO),
                    0 if lost == Outcome::HandedOver => Sequel::GiveUp(format!(
                        "host {host} was stopped before this attempt ended, and takeovers = 0 allows no further one; \
                         it may have acted. `wasmcron retry {}` starts it again, and a longer --grace lets such runs end",
                        run.row.id
                    )),
                    allowed => Sequel::GiveUp(format!(
                        "host {host} did not finish this attempt, and takeovers = {allowed} allows no further one; \
                         it may have acted"
                    )),
                }
            }
            Some(_) => {
                run.failures = run.failures.saturating_add(1);
                match ending.retry {
                    Retry::After(wait) if run.failures <= policy.retries => Sequel::Again(wait),
                    Retry::ByPolicy if run.failures <= policy.retries => Sequel::Again(self.backoff(run)),
                    _ => Sequel::End(Status::Failed),
                }
            }
        }
    }

    /// Doubles with each failure, plus up to a fifth, so that runs which failed together spread out.
    fn backoff(&self, run: &OpenRun) -> Duration {
        let policy = self.job.policy();
        let doubled = policy.backoff.saturating_mul(2u32.saturating_pow(run.failures.saturating_sub(1)));
        let permille = (spread(&run.row.id.0, run.failures.into()) % 200) as u32;
        doubled.saturating_add(doubled / 1_000 * permille).min(policy.max_backoff.max(policy.backoff))
    }

    /// Ends a run that the job's counters no longer count.
    pub(super) fn finish(&mut self, run: OpenRun, status: Status, at: Time) {
        let (slot, shard) = (run.row.slot, run.row.shard);
        let sibling_failed =
            |latest: &Latest| latest.slot == slot && latest.shard != shard && latest.status == Status::Failed;
        if !self.job.latest.as_ref().is_some_and(sibling_failed) {
            self.job.latest = Some(Latest { slot, shard, status });
        }
        if self.job.open_runs() == 0 {
            self.job.flow.replacing = None;
        }
        let is_brief = |attempt: &Attempt| at.since(attempt.started) < BRIEF;
        // It also says whether the run in the record has a row, so it stays while one is there.
        if self.job.run.is_none() {
            self.job.brief = status == Status::Succeeded && run.row.attempts.first().is_some_and(is_brief);
        }
        self.job.note_end(status, at);
        self.alert_on_end(&run, status);
        self.tell_dependents_of(&run, status);
        self.release_key(&run.row);
        self.close(run.row, status, at);
    }
}
