//! This host's own attempts, from the store's grant to the record of their end.

use wasmcron_model::{Item, Outcome, Progress, RecordId, Run};

use super::cell::{Cell, Known, Local};
use super::{AttemptId, Command, Node, Save, SaveError, Start};
use crate::stored::{BRIEF, Ending, Mail, owner};

impl Node {
    /// Aborts this host's attempts of a job that are in records created no later than `serial`.
    pub(super) fn replace(&mut self, job: &str, serial: u64) {
        let is_replaced = |cell: &Cell| matches!(&cell.known, Known::Run(_, record) if record.serial <= serial);
        let replaced: Vec<_> =
            self.cells.runs_of(job).filter(|(_, cell)| is_replaced(cell)).map(|(id, _)| id.clone()).collect();
        for id in replaced {
            let locals = self.cells.get_mut(&id).into_iter().flat_map(|cell| &mut cell.attempts);
            self.commands.extend(locals.filter_map(|local| local.abort(Outcome::Replaced)));
        }
    }

    /// Starts the attempt in a record if this host proposed it. One that it can no longer start is
    /// given back untouched.
    pub(super) fn start_granted(&mut self, id: &RecordId) {
        let Some(cell) = self.cells.get_mut(id) else { return };
        let claims = std::mem::take(&mut cell.claims);
        let Some(cell) = self.cells.get(id).filter(|cell| !claims.is_empty() && cell.current_attempt().is_none())
        else {
            return;
        };
        let Some(run) = cell.known.run() else { return };
        let Some(claim) = claims.into_iter().find(|claim| claim.is_of(run)) else { return };
        let Some(attempt) = run.row.attempts.last() else { return };

        self.last_attempt.0 += 1;
        let can_start = self.claimant() == Some(&claim.holder)
            && self.offers.holds(&run.row.job, &attempt.revision)
            && self.room() > 0
            && run.mark.is_none();
        if can_start {
            self.running.insert(self.last_attempt, id.clone());
            self.loads.started(run.row.job.clone());
            if matches!(&cell.known, Known::Job(_, job) if job.unlisted().is_some()) {
                self.unlisted.push_back((self.now + BRIEF, self.last_attempt));
            }
            self.commands.push(Command::Start(Box::new(Start {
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
            })));
        }
        let ended = (!can_start).then(|| (Ending::UNSTARTED, self.time()));
        let local = Local { id: self.last_attempt, claim, aborted: false, listed: false, ended, saves: Vec::new() };
        self.touch(id).attempts.push(local);
    }

    /// Aborts the attempts that the record has marked or no longer names, and lets go of those that
    /// have nothing left to write.
    pub(super) fn review_attempts(&mut self, id: &RecordId) {
        let Some(cell) = self.cells.get_mut(id).filter(|cell| !cell.attempts.is_empty()) else { return };
        let run = cell.known.run();
        let mark = run.and_then(|run| run.mark);
        cell.attempts.retain_mut(|local| {
            let is_current = run.is_some_and(|run| local.claim.is_of(run));
            if let Some(outcome) = if is_current { mark } else { Some(Outcome::LeaseLost) } {
                self.commands.extend(local.abort(outcome));
            }
            if !is_current {
                self.commands.extend(answers(local.saves.drain(..), Err(SaveError::Superseded)));
            }
            is_current || local.ended.is_none()
        });
    }

    pub(super) fn abort_all(&mut self, outcome: Outcome) {
        for id in self.running.values() {
            let locals = self.cells.get_mut(id).into_iter().flat_map(|cell| &mut cell.attempts);
            self.commands.extend(locals.filter_map(|local| local.abort(outcome)));
        }
    }

    pub(super) fn save(&mut self, attempt: AttemptId, save: Save) {
        match self.running.get(&attempt).cloned() {
            Some(id) => self.update(&id, attempt, |local| {
                local.listed |= matches!(save.item, Item::History(_));
                local.saves.push(save);
            }),
            None => self.commands.extend(answers([save], Err(SaveError::Superseded))),
        }
    }

    /// An attempt and its history row, unless it has been superseded.
    fn row_of(&self, attempt: AttemptId) -> Option<(&Local, Run)> {
        let cell = self.cells.get(self.running.get(&attempt)?)?;
        Some((cell.current_attempt().filter(|local| local.id == attempt)?, cell.known.run()?.row.clone()))
    }

    /// Saves the rows of attempts that were expected to be brief, and are not.
    pub(super) fn list_attempts(&mut self) {
        while let Some((_, attempt)) =
            self.unlisted.pop_front_if(|(due, attempt)| *due <= self.now || !self.running.contains_key(attempt))
        {
            if let Some((Local { listed: false, .. }, row)) = self.row_of(attempt) {
                self.save(attempt, Save { item: Item::History(row), ticket: None });
            }
        }
    }

    pub(super) fn progress(&mut self, attempt: AttemptId, progress: Progress) {
        if let Some((_, mut row)) = self.row_of(attempt) {
            row.attempts.iter_mut().last().into_iter().for_each(|attempt| attempt.progress = Some(progress));
            self.save(attempt, Save { item: Item::History(row), ticket: None });
        }
    }

    pub(super) fn slow(&mut self, attempt: AttemptId) {
        if let Some((_, row)) = self.row_of(attempt) {
            self.save(attempt, Save { item: Mail::slow(&row), ticket: None });
        }
    }

    pub(super) fn ended(&mut self, attempt: AttemptId, ending: Ending) {
        if let Some(id) = self.running.remove(&attempt) {
            self.loads.ended(&owner(&id).key, attempt);
            let time = self.time();
            self.update(&id, attempt, |local| local.ended = Some((ending, time)));
        }
    }

    /// The first `count` saves of an attempt are in the store, or never will be.
    pub(super) fn saved(&mut self, id: &RecordId, attempt: AttemptId, count: usize, result: Result<(), SaveError>) {
        let locals = self.cells.get_mut(id).into_iter().flat_map(|cell| &mut cell.attempts);
        for local in locals.filter(|local| local.id == attempt) {
            self.commands.extend(answers(local.saves.drain(..count), result.clone()));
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
    fn abort(&mut self, outcome: Outcome) -> Option<Command> {
        let is_first = self.ended.is_none() && !std::mem::replace(&mut self.aborted, true);
        is_first.then_some(Command::Abort(self.id, outcome))
    }
}

fn answers(saves: impl IntoIterator<Item = Save>, result: Result<(), SaveError>) -> impl Iterator<Item = Command> {
    saves.into_iter().filter_map(move |save| Some(Command::Saved { ticket: save.ticket?, result: result.clone() }))
}
