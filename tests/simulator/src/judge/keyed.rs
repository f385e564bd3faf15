//! Each keyed schedule has a book of its own, and is held to all that a job is. This module finds the job that a write
//! went by, and checks what only keyed schedules promise.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use wasmcron_model::{Change, Item, Kind, Name, Origin, Record, RunId};
use wasmcron_protocol::Start;
use wasmcron_protocol::stored::{
    Cursor, JobRecord, Life, Message, Parent, StoredJob, address, decode, job_of, readdress,
};

use super::{Book, JobState, Judge, Landing, read};
use crate::violation::{ensure, fail};
use crate::{Branch, Checked, secs};

/// Every generation of each job's record, also those that the store has lost, with when the next one came.
#[derive(Default)]
pub(super) struct Generations(BTreeMap<Name, Vec<Generation>>);

type Generation = (Arc<JobRecord>, Option<Duration>);

impl Generations {
    pub fn landed(&mut self, job: &Arc<JobRecord>, now: Duration) {
        let all = self.0.entry(job.name.clone()).or_default();
        all.last_mut().into_iter().for_each(|(_, superseded)| *superseded = Some(now));
        all.push((job.clone(), None));
    }

    fn is_leaving(&self, job: &str) -> bool {
        let latest = self.0.get(job).and_then(|all| all.last());
        latest.is_some_and(|(job, _)| matches!(job.life, Life::Deleting { .. } | Life::Moving { .. }))
    }

    /// A cursor that has just been created or moved names no generation of this job, and goes by the latest.
    fn of(&self, address: &str, cursor: &Cursor) -> Checked<&(Arc<JobRecord>, Option<Duration>)> {
        let all = self.0.get(job_of(address)).map_or(&[][..], Vec::as_slice);
        match all.iter().rfind(|(job, _)| job.generation == cursor.generation).or(all.last()) {
            Some(found) => Ok(found),
            None => fail!(Records, "{address:?} belongs to no job"),
        }
    }
}

/// The address of the cursor that has granted an attempt.
pub(super) fn address_of(start: &Start) -> Name {
    let key = start.key.as_ref().filter(|_| start.origin != Origin::Trigger);
    key.map_or_else(|| start.job.clone(), |key| address(&start.job, key))
}

impl Judge {
    pub(super) fn keyed_landed(&mut self, landing: &Landing) -> Checked {
        let name = landing.write.change.id().key.as_str();
        let Change::Put(record) = &landing.write.change else { return self.keyed_deleted(name, landing) };
        let Some(mut book) = self.accounts.books.remove(name) else { return self.open_book(record, None, landing) };
        let (cursor, before): (Cursor, _) = (read(decode(record))?, &book.record.cursor);
        let (job, superseded) = self.generations.of(name, &cursor)?;
        let is_calm = landing.fleet.calm_from + secs(2) < landing.fleet.now && landing.from.is_some();
        let is_outdated =
            is_calm && self.last_loss.is_none() && superseded.is_some_and(|at| at + secs(2) < landing.fleet.now);
        let acts = cursor.position > before.position || cursor.fence > before.fence;
        ensure!(
            Commands,
            !(is_outdated && acts && landing.consumed.is_empty()),
            "{name:?} goes by an old record of its job"
        );

        // A deletion accounts for the last slots under the pauses that it then forgets.
        let mut ruled_by = cursor.clone();
        if cursor.is_deleted() {
            ruled_by.keyed.clone_from(&before.keyed);
        }
        book.latest = Arc::new(Parent::new(job.clone(), None).job_for(name, &ruled_by));
        if book.policies.last() != Some(book.latest.policy()) {
            book.policies.push(book.latest.policy().clone());
        }
        let (old, new) = (&before.follows.schedule, &cursor.follows.schedule);
        for (reached, branch) in [
            (old.is_some() && new.is_some() && old != new, Branch::KeyRescheduled),
            (
                landing.consumed.iter().any(|message| matches!(message, Message::Edit { .. })),
                Branch::KeyEditedByMessage,
            ),
            (before.is_parked() && cursor.fence > before.fence, Branch::KeyUnparked),
            (cursor.position < before.position, Branch::KeyRewound),
        ] {
            self.coverage.reach_if(reached, branch);
        }
        let verdict = self.work_landed(&mut book, Some(cursor), landing);
        self.accounts.books.insert(name.to_owned(), book);
        verdict
    }

    fn open_book(&mut self, record: &Record, moved: Option<&Book>, landing: &Landing) -> Checked {
        let (name, cursor) = (record.id.key.as_str(), read(decode(record))?);
        // A write that lands late may create a cursor beside the queues of one that has gone. Both go with the job.
        // The store may have lost the write that began the job's removal.
        let stored = landing.memory.get(&JobRecord::id(job_of(name))).map(decode::<StoredJob>).transpose();
        let is_live = read(stored)?.is_some_and(|stored| stored.job().is_some_and(|job| job.is_live()));
        if !is_live && self.generations.is_leaving(job_of(name)) {
            return Ok(());
        }
        let job = Parent::new(self.generations.of(name, &cursor)?.0.clone(), None).job_for(name, &cursor);
        let mut book = Book::new(JobState { job: Arc::new(job), cursor }, landing.memory);
        moved.into_iter().for_each(|old| book.inherit(old));
        self.accounts.books.insert(name.to_owned(), book);
        self.had_keys.insert(job_of(name).into());
        Ok(())
    }

    pub(super) fn keyed_deleted(&mut self, name: &str, landing: &Landing) -> Checked {
        let mut moved = landing.write.items.iter().filter_map(|item| match item {
            Item::Record(Change::Put(record)) if record.id.kind == Kind::Schedule => Some(record),
            _ => None,
        });
        // A cursor that was created while its job was leaving has had no book, and gets one at its new address.
        let Some(book) = self.accounts.books.remove(name) else {
            return moved.try_for_each(|record| self.open_book(record, None, landing));
        };
        let is_live = self.accounts.books.get(job_of(name)).is_some_and(|job| job.latest.is_live());
        let is_spent = book.record.is_deleted() && book.open_rows == 0;
        ensure!(Removals, is_spent || !is_live || self.last_loss.is_some(), "{name:?} has lost its cursor");
        self.coverage.reach_if(is_live, Branch::KeyExpired);
        self.saves.forget(|key| book.rows.contains_key(&RunId(key.into())));
        self.attempts.distrust(book.claims.keys());
        self.takeovers.forget(name);
        // Where two jobs become one and both have this key, its runs join the receiver's cursor.
        if let Some(Life::Moving { to }) = self.accounts.books.get(job_of(name)).map(|job| job.latest.life.clone()) {
            self.accounts.books.get_mut(readdress(name, &to).as_str()).into_iter().for_each(|it| it.inherit(&book));
        }
        for record in moved {
            ensure!(Removals, book.claims.is_empty(), "{name:?} was moved while its attempts were at work");
            self.coverage.reach(Branch::KeyMoved);
            self.open_book(record, Some(&book), landing)?;
        }
        Ok(())
    }

    /// `concurrency` holds for a job's own runs and those of all its keys together. A deploy that changes it takes a
    /// moment to reach the keys, so only a job that has always had the same limit is checked.
    pub fn check_shared_limit(&mut self, start: &Start, now: Duration) -> Checked {
        self.coverage.reach_if(address_of(start) != start.job, Branch::KeyStarted);
        let Some(all) = self.generations.0.get(&start.job).filter(|_| self.had_keys.contains(&start.job)) else {
            return Ok(());
        };
        let mut limits = all.iter().map(|(job, _)| job.policy().concurrency);
        let first = limits.next().flatten();
        if let Some(limit) = first.filter(|_| limits.all(|limit| limit == first) && self.last_loss.is_none()) {
            let acting = self.attempts.acting(&start.job, now);
            ensure!(
                Concurrency,
                acting <= limit,
                "{} has {acting} runs at work, with concurrency = {limit}",
                start.job
            );
            self.coverage.reach_if(acting == limit && address_of(start) != start.job, Branch::KeyAtConcurrency);
        }
        Ok(())
    }
}
