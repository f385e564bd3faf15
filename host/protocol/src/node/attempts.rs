//! This host's own attempts, from the store's grant to the record of their end.

use wasmcron_model::{Outcome, RecordId};

use super::cell::{Claim, Local};
use super::{AttemptId, Command, Node, Save, Start};
use crate::stored::Ending;

impl Node {
    /// How many more attempts this host may claim.
    pub(super) fn room(&self) -> usize {
        (self.settings.concurrency as usize).saturating_sub(self.running.len() + self.reserved)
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
        let Some(claim) = Claim::of(run).filter(|claim| claims.contains(claim)) else { return };
        let Some(attempt) = run.row.attempts.last() else { return };

        self.last_attempt.0 += 1;
        let can_start = self.claimant() == Some(&claim.holder)
            && self.offers.holds(&run.row.job, &attempt.revision)
            && self.room() > 0
            && run.mark.is_none();
        if can_start {
            self.running.insert(self.last_attempt, id.clone());
            self.commands.push(Command::Start(Start {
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
            }));
        }
        let ended = (!can_start).then(|| (Ending::UNSTARTED, self.time()));
        let local = Local { id: self.last_attempt, claim, aborted: false, ended, saves: Vec::new() };
        self.touch(id).attempts.push(local);
    }

    /// Aborts the attempts that the record has marked or no longer names, and lets go of those that
    /// have nothing left to write.
    pub(super) fn review_attempts(&mut self, id: &RecordId) {
        let Some(cell) = self.cells.get_mut(id).filter(|cell| !cell.attempts.is_empty()) else { return };
        let run = cell.known.run();
        let (named, mark) = (run.and_then(Claim::of), run.and_then(|run| run.mark));
        cell.attempts.retain_mut(|local| {
            let is_current = named.as_ref() == Some(&local.claim);
            if let Some(outcome) = if is_current { mark } else { Some(Outcome::LeaseLost) } {
                self.commands.extend(local.abort(outcome));
            }
            if !is_current {
                self.commands.extend(answers(local.saves.drain(..), false));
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
            Some(id) => self.update(&id, attempt, |local| local.saves.push(save)),
            None => self.commands.extend(answers([save], false)),
        }
    }

    pub(super) fn ended(&mut self, attempt: AttemptId, ending: Ending) {
        if let Some(id) = self.running.remove(&attempt) {
            let time = self.time();
            self.update(&id, attempt, |local| local.ended = Some((ending, time)));
        }
    }

    /// The first `count` saves of an attempt are in the store.
    pub(super) fn saved(&mut self, id: &RecordId, attempt: AttemptId, count: usize) {
        let locals = self.cells.get_mut(id).into_iter().flat_map(|cell| &mut cell.attempts);
        for local in locals.filter(|local| local.id == attempt) {
            self.commands.extend(answers(local.saves.drain(..count), true));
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

fn answers(saves: impl IntoIterator<Item = Save>, accepted: bool) -> impl Iterator<Item = Command> {
    saves.into_iter().filter_map(move |save| Some(Command::Saved { ticket: save.ticket?, accepted }))
}
