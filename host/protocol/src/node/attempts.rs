//! This host's own attempts, from the store's grant to the record of their end.

use wasmcron_model::{Item, Outcome, Progress, RecordId, Run};

use super::entry::{Claim, Known, Local};
use super::{AttemptId, Effect, Node, Save, SaveError, Start};
use crate::stored::{Cursor, Ending, Envelope, job_of};

impl Node {
    /// Aborts this host's attempts of the detached runs that a cursor replaces or cancels.
    pub(super) fn interrupt_detached(&mut self, job: &str, cursor: &Cursor) {
        if cursor.flow.replacing.is_none() && cursor.cancelling.is_empty() {
            return;
        }
        let outcome = |known: &Known| match known {
            Known::Run(_, record) if cursor.cancelling.contains(&record.run.row.id) => Some(Outcome::Cancelled),
            Known::Run(_, record) if Some(record.serial) <= cursor.flow.replacing => Some(Outcome::Replaced),
            _ => None,
        };
        let runs = self.cache.runs_of(job).filter_map(|(id, entry)| Some((id.clone(), outcome(&entry.known)?)));
        for (id, outcome) in Vec::from_iter(runs) {
            let aborts = Vec::from_iter(self.touch(&id).attempts.iter_mut().filter_map(|local| local.abort(outcome)));
            self.effects.extend(aborts);
        }
    }

    /// Starts the attempt in a record if this host proposed it. One that it can no longer start is
    /// given back untouched.
    pub(super) fn start_granted(&mut self, id: &RecordId) {
        let Some(entry) = self.cache.get_mut(id).filter(|entry| !entry.claims.is_empty()) else { return };
        let (claims, running) = (std::mem::take(&mut entry.claims), self.running.len());
        self.start_claimed(id, claims);
        if self.running.len() == running {
            self.note_release(id);
        }
    }

    fn start_claimed(&mut self, id: &RecordId, claims: Vec<Claim>) {
        let Some(entry) = self.cache.get(id).filter(|entry| entry.current_attempt().is_none()) else { return };
        let Some(run) = entry.known.run() else { return };
        let Some(claim) = claims.into_iter().find(|claim| claim.is_of(run)) else { return };
        let Some(attempt) = run.row.attempts.last() else { return };

        self.last_attempt.0 += 1;
        let can_start = self.claimant() == Some(&claim.holder)
            && self.registry.holds(&run.row.job, &attempt.revision)
            && self.room() > 0
            && !self.pauses.is_paused()
            && run.mark.is_none();
        if can_start {
            self.running.insert(self.last_attempt, id.clone());
            self.loads.started(run.row.job.clone());
            self.effects.push(Effect::Start(Box::new(Start {
                attempt: self.last_attempt,
                host: claim.holder.clone(),
                job: run.row.job.clone(),
                revision: attempt.revision.clone(),
                run: claim.run.clone(),
                origin: run.row.origin,
                slot: run.row.slot,
                shard: run.row.shard,
                number: attempt.number,
                fence: claim.fence,
                shards: run.shards,
                parameter: run.parameter.clone(),
                step: run.steps,
                logged: run.logged,
                input: run.input.clone(),
                key: run.row.key.clone(),
                group: run.row.group.clone(),
                trace: run.trace.as_deref().copied(),
            })));
        }
        let ended = (!can_start).then(|| (Ending::UNSTARTED, self.time()));
        let local = Local { id: self.last_attempt, claim, aborted: false, ended, saves: Vec::new() };
        // Most entries have one attempt, and then none for a long time, so the list keeps no room to spare.
        let attempts = &mut self.touch(id).attempts;
        attempts.reserve_exact(1);
        attempts.push(local);
    }

    /// Aborts the attempts that the record has marked or no longer names, and lets go of those that
    /// have nothing left to write.
    pub(super) fn review_attempts(&mut self, id: &RecordId) {
        let Some(entry) = self.cache.get_mut(id).filter(|entry| !entry.attempts.is_empty()) else { return };
        let run = entry.known.run();
        let mark = run.and_then(|run| run.mark);
        entry.attempts.retain_mut(|local| {
            let is_current = run.is_some_and(|run| local.claim.is_of(run));
            if let Some(outcome) = if is_current { mark } else { Some(Outcome::LeaseLost) } {
                self.effects.extend(local.abort(outcome));
            }
            if !is_current {
                self.effects.extend(answers(local.saves.drain(..), Err(SaveError::Superseded)));
            }
            is_current || local.ended.is_none()
        });
        entry.attempts.shrink_to_fit();
    }

    pub(super) fn abort_all(&mut self, outcome: Outcome) {
        for id in self.running.values() {
            let locals = self.cache.get_mut(id).into_iter().flat_map(|entry| &mut entry.attempts);
            self.effects.extend(locals.filter_map(|local| local.abort(outcome)));
        }
    }

    pub(super) fn save(&mut self, attempt: AttemptId, save: Save) {
        match self.running.get(&attempt).cloned() {
            Some(id) => self.update(&id, attempt, |local| local.saves.push(save)),
            None => self.effects.extend(answers([save], Err(SaveError::Superseded))),
        }
    }

    /// An attempt's history row, unless the attempt has been superseded.
    fn row_of(&self, attempt: AttemptId) -> Option<Run> {
        let entry = self.cache.get(self.running.get(&attempt)?)?;
        entry.current_attempt().filter(|local| local.id == attempt)?;
        Some(entry.known.run()?.row.clone())
    }

    pub(super) fn progress(&mut self, attempt: AttemptId, progress: Progress) {
        if let Some(mut row) = self.row_of(attempt) {
            row.attempts.iter_mut().last().into_iter().for_each(|attempt| attempt.progress = Some(progress));
            self.save(attempt, Save { item: Item::History(row), ticket: None });
        }
    }

    pub(super) fn slow(&mut self, attempt: AttemptId) {
        if let Some(row) = self.row_of(attempt) {
            self.save(attempt, Save { item: Envelope::slow(&row).item(), ticket: None });
        }
    }

    pub(super) fn ended(&mut self, attempt: AttemptId, ending: Ending) {
        if let Some(id) = self.running.remove(&attempt) {
            self.loads.ended(job_of(&id.key), attempt);
            self.note_release(&id);
            let time = self.time();
            self.update(&id, attempt, |local| local.ended = Some((ending, time)));
        }
    }

    /// The first `count` saves of an attempt are in the store, or never will be.
    pub(super) fn saved(&mut self, id: &RecordId, attempt: AttemptId, count: usize, result: Result<(), SaveError>) {
        let locals = self.cache.get_mut(id).into_iter().flat_map(|entry| &mut entry.attempts);
        for local in locals.filter(|local| local.id == attempt) {
            self.effects.extend(answers(local.saves.drain(..count), result.clone()));
        }
    }

    fn update(&mut self, id: &RecordId, attempt: AttemptId, change: impl FnOnce(&mut Local)) {
        if let Some(local) = self.touch(id).attempts.iter_mut().find(|local| local.id == attempt) {
            change(local);
        }
        self.review_attempts(id);
    }
}

impl Local {
    fn abort(&mut self, outcome: Outcome) -> Option<Effect> {
        let is_first = self.ended.is_none() && !std::mem::replace(&mut self.aborted, true);
        is_first.then_some(Effect::Abort(self.id, outcome))
    }
}

fn answers(saves: impl IntoIterator<Item = Save>, result: Result<(), SaveError>) -> impl Iterator<Item = Effect> {
    saves.into_iter().filter_map(move |save| Some(Effect::Saved { ticket: save.ticket?, result: result.clone() }))
}
