//! What follows when an attempt ends.

use std::time::Duration;

use wasmcron_model::{Attempt, Outcome, Status, Time};

use super::Transaction;
use crate::Route;
use crate::ids::spread;
use crate::stored::{Ending, Latest, OpenRun, Retry};

/// How often one run may end with more to do.
const MAX_STEPS: u32 = 100_000;

enum NextAction {
    End(Status),
    Again(Duration),
    /// The run fails for a reason that its attempt does not tell.
    GiveUp(String),
}

impl Transaction<'_> {
    /// Ends the attempt of the inline run.
    pub(crate) fn end_inline(&mut self, ending: Ending, at: Time) {
        self.cursor.run = self.cursor.run.take().and_then(|run| self.settle(*run, ending, at)).map(Box::new);
    }

    /// Ends the inline run. If it is at work it is only marked, and stays open until
    /// its holder confirms or is revoked.
    pub(super) fn interrupt_inline(&mut self, outcome: Outcome) {
        match self.cursor.run.take() {
            Some(run) if run.holder.is_some() => {
                self.cursor.run = Some(Box::new(OpenRun { mark: run.mark.or(Some(outcome)), ..*run }));
            }
            Some(run) => self.finish(*run, Status::Cancelled, self.now),
            None => {}
        }
    }

    /// Records an attempt's end. Returns the run if it now waits for another attempt.
    pub(super) fn settle(&mut self, mut run: OpenRun, ending: Ending, at: Time) -> Option<OpenRun> {
        let ending = self.limit.fit(&run.row.id, ending);
        let next_action = self.next_action(&mut run, &ending);
        self.cursor.fence = self.cursor.fence.max(run.fence());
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
                error: if let NextAction::GiveUp(reason) = &next_action { Some(reason.clone()) } else { ending.error },
                fuel: ending.fuel,
                memory: ending.memory,
                progress: ending.progress.or(attempt.progress),
                ..attempt
            });
        }
        match next_action {
            NextAction::End(status) => self.finish(run, status, at),
            NextAction::GiveUp(_) => self.finish(run, Status::Failed, at),
            NextAction::Again(wait) => {
                (run.row.status, run.row.due) = (Status::Waiting, Some(at + wait));
                return Some(run);
            }
        }
        None
    }

    fn next_action(&self, run: &mut OpenRun, ending: &Ending) -> NextAction {
        let policy = self.job.policy();
        let host = run.holder.as_ref().map_or("", |holder| holder.name());
        match ending.outcome {
            Some(Outcome::Succeeded) if !ending.more => NextAction::End(Status::Succeeded),
            Some(Outcome::Cancelled | Outcome::Replaced) => NextAction::End(Status::Cancelled),
            _ if run.mark.is_some() || self.cursor.flow.replacing.is_some() => NextAction::End(Status::Cancelled),
            None => NextAction::Again(Duration::ZERO),
            Some(Outcome::Succeeded) if run.steps >= MAX_STEPS => {
                NextAction::GiveUp(format!("the run still has more to do after {MAX_STEPS} steps; do more in each"))
            }
            // Each step has `retries` and `takeovers` of its own.
            Some(Outcome::Succeeded) => {
                (run.steps, run.failures, run.losses) = (run.steps + 1, 0, 0);
                // A shard keeps its host, since the first host to read the queue would otherwise end up with them all.
                let stays = run.pinned.is_none() && (run.shards > 1 || policy.route == Route::Sticky);
                run.assignee = run.holder.clone().filter(|_| stays);
                NextAction::Again(Duration::ZERO)
            }
            Some(Outcome::HandedOver | Outcome::LeaseLost) if run.pinned.is_some() => NextAction::GiveUp(format!(
                "host {host} is gone or no longer eligible, and a broadcast's run does not move"
            )),
            Some(lost @ (Outcome::HandedOver | Outcome::LeaseLost)) => {
                run.losses = run.losses.saturating_add((lost == Outcome::LeaseLost).into());
                match policy.takeovers {
                    allowed if allowed > 0 && run.losses <= allowed => NextAction::Again(Duration::ZERO),
                    0 if lost == Outcome::HandedOver => NextAction::GiveUp(format!(
                        "host {host} was stopped before this attempt ended, and takeovers = 0 allows no further one; \
                         it may have acted. `wasmcron retry {}` starts it again, and a longer --grace lets such runs end",
                        run.row.id
                    )),
                    allowed => NextAction::GiveUp(format!(
                        "host {host} did not finish this attempt, and takeovers = {allowed} allows no further one; \
                         it may have acted"
                    )),
                }
            }
            Some(_) => {
                run.failures = run.failures.saturating_add(1);
                match ending.retry {
                    Retry::After(wait) if run.failures <= policy.retries => NextAction::Again(wait),
                    Retry::ByPolicy if run.failures <= policy.retries => NextAction::Again(self.backoff(run)),
                    _ => NextAction::End(Status::Failed),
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
        if !self.cursor.latest.as_ref().is_some_and(sibling_failed) {
            self.cursor.latest = Some(Latest { slot, shard, status });
        }
        if self.cursor.open_runs() == 0 {
            self.cursor.flow.replacing = None;
        }
        self.cursor.rows.log_bytes = self.cursor.rows.log_bytes.saturating_add(run.logged);
        // A monitor counts from its last ping, and not from a slot that failed for want of one.
        if !self.job.policy().is_monitor() {
            self.restart_delay(at);
        }
        self.cursor.note_end(status, at);
        self.leave_group(&run);
        self.note_outcome(&run, status, at);
        self.tell_dependents_of(&run, status);
        self.close(run.row, status, at);
    }
}
