//! Beginning attempts, and deciding what follows when one ends.

use std::time::Duration;

use wasmcron_model::{Attempt, Outcome, Status, Time};

use super::Draft;
use crate::HostId;
use crate::ids::spread;
use crate::stored::{Ending, Latest, Letter, OpenRun, Retry};

/// A run lists its latest attempts only, which keeps its record bounded.
const MAX_LISTED_ATTEMPTS: usize = 100;

/// A host that holds the job's current revision and may start attempts.
#[derive(Clone, Copy)]
pub(crate) struct Claimant<'a> {
    pub host: &'a HostId,
    pub room: usize,
}

impl Draft<'_> {
    /// Begins as many attempts as the job has due, its policy admits and the host has room for.
    pub(crate) fn claim(&mut self, Claimant { host, room }: Claimant) {
        let mut room = room.min(Letter::PAGE as usize);
        if room > 0 && self.job.seated_due().is_some_and(|due| due <= self.now) {
            self.job.run = self.job.run.take().map(|run| self.begin(run, host));
            room -= 1;
        }
        for _ in 0..room {
            let Some(run) = self.job.admits().then(|| self.dequeue()).flatten() else { break };
            let run = self.begin(run, host);
            if self.job.run.is_none() {
                self.job.run = Some(run);
            } else {
                self.job.detached = self.job.detached.saturating_add(1);
                self.detached.push(run);
            }
        }
    }

    /// Whether a run could start now, but only the inbox can tell which.
    pub(crate) fn needs_inbox(&self) -> bool {
        self.job.admits() && self.queue.hides_head() && self.queue.head().is_some_and(|head| head <= self.now)
    }

    fn begin(&mut self, mut run: OpenRun, host: &HostId) -> OpenRun {
        // The clock term keeps fences growing even after the store lost its last writes.
        self.job.fence = self.job.fence.saturating_add(1).max(self.now.micros().unsigned_abs());
        let attempts = &mut run.row.attempts;
        attempts.push(Attempt {
            number: attempts.last().map_or(1, |attempt| attempt.number.saturating_add(1)),
            host: host.name().to_owned(),
            revision: self.job.definition.revision.clone(),
            fence: self.job.fence,
            started: self.now,
            ended: None,
            outcome: Outcome::Running,
            error: None,
            fuel: 0,
            memory: 0,
        });
        attempts.drain(..attempts.len().saturating_sub(MAX_LISTED_ATTEMPTS));
        (run.row.status, run.row.due, run.holder) = (Status::Running, None, Some(host.clone()));
        run
    }

    /// Ends the attempt of the run in the job's record.
    pub(crate) fn end_seated(&mut self, ending: Ending, at: Time) {
        self.job.run = self.job.run.take().and_then(|run| self.settle(run, ending, at));
    }

    /// Ends the run in the job's record. If it is at work it is only marked, and stays open until
    /// its holder confirms or is revoked.
    pub(super) fn interrupt_seated(&mut self, outcome: Outcome) {
        match self.job.run.take() {
            Some(run) if run.holder.is_some() => {
                self.job.run = Some(OpenRun { mark: run.mark.or(Some(outcome)), ..run })
            }
            Some(run) => self.finish(run, Status::Cancelled, self.now),
            None => {}
        }
    }

    /// Records an attempt's end. Returns the run if it now waits for another attempt.
    pub(super) fn settle(&mut self, mut run: OpenRun, ending: Ending, at: Time) -> Option<OpenRun> {
        let sequel = self.sequel(&mut run, &ending);
        run.holder = None;
        run.row.result = ending.result;
        if let Some(attempt) = run.row.attempts.pop()
            && let Some(outcome) = ending.outcome
        {
            let error = match (outcome, &sequel) {
                (Outcome::LeaseLost | Outcome::HandedOver, Sequel::End(Status::Failed)) => {
                    Some(self.given_up(&attempt))
                }
                _ => ending.error,
            };
            let ended = Some(at.max(attempt.started));
            run.row.attempts.push(Attempt {
                ended,
                outcome,
                error,
                fuel: ending.fuel,
                memory: ending.memory,
                ..attempt
            });
        }
        match sequel {
            Sequel::End(status) => {
                self.finish(run, status, at);
                None
            }
            Sequel::Again(wait) => {
                (run.row.status, run.row.due) = (Status::Waiting, Some(at + wait));
                Some(run)
            }
        }
    }

    fn sequel(&self, run: &mut OpenRun, ending: &Ending) -> Sequel {
        let policy = self.job.policy();
        let again_if = |allowed: bool, wait| if allowed { Sequel::Again(wait) } else { Sequel::End(Status::Failed) };
        match ending.outcome {
            Some(Outcome::Succeeded) => Sequel::End(Status::Succeeded),
            Some(Outcome::Cancelled | Outcome::Replaced) => Sequel::End(Status::Cancelled),
            _ if run.mark.is_some() => Sequel::End(Status::Cancelled),
            None => Sequel::Again(Duration::ZERO),
            Some(Outcome::HandedOver) => again_if(policy.takeovers > 0, Duration::ZERO),
            Some(Outcome::LeaseLost) => {
                run.losses = run.losses.saturating_add(1);
                again_if(run.losses <= policy.takeovers, Duration::ZERO)
            }
            Some(_) => {
                run.failures = run.failures.saturating_add(1);
                match ending.retry {
                    Retry::Never => Sequel::End(Status::Failed),
                    Retry::After(wait) => again_if(run.failures <= policy.retries, wait),
                    Retry::ByPolicy => again_if(run.failures <= policy.retries, self.backoff(run)),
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

    fn given_up(&self, attempt: &Attempt) -> String {
        format!(
            "host {} did not finish this attempt, and takeovers = {} allows no further one; it may have acted",
            attempt.host,
            self.job.policy().takeovers
        )
    }

    fn finish(&mut self, run: OpenRun, status: Status, at: Time) {
        self.job.latest = Some(Latest { slot: run.row.slot, status });
        self.close(run.row, status, at);
    }
}

enum Sequel {
    End(Status),
    Again(Duration),
}
