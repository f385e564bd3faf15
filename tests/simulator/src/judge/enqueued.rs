//! The runs that handlers ask for: each becomes one run, unless its key was cancelled first.

use std::collections::{BTreeMap, BTreeSet};

use wasmcron_model::{Change, Item, RunId, Status};

use super::{Book, Landing, Ledger, RowChange};
use crate::violation::ensure;
use crate::world::Note;
use crate::{Branch, Checked, Coverage, SINK};

#[derive(Clone, Default)]
pub(super) struct Requests {
    /// By the parent's run, and which of its children it is.
    children: BTreeMap<(RunId, u64), RunId>,
    asked: BTreeSet<RunId>,
    /// Keys that were cancelled before they had a run.
    void: BTreeSet<RunId>,
}

impl Requests {
    pub fn includes(&self, run: &RunId) -> bool {
        self.asked.contains(run)
    }

    /// Takes in the requests that a parent's write carries.
    pub fn landed(&mut self, landing: &Landing, coverage: &mut Coverage) -> Checked {
        for (run, note) in landing.write.items.iter().filter_map(Note::enqueued) {
            let is_new = self.asked.insert(run.clone());
            let earlier = self.children.insert((note.run.clone(), note.value), run.clone());
            let is_one_to_one = if is_new { earlier.is_none() } else { earlier.as_ref() == Some(&run) };
            ensure!(Enqueued, is_one_to_one, "{note:?} asks for {run}, and asked for {earlier:?} before");
            coverage.reach(if is_new { Branch::Enqueued } else { Branch::EnqueuedAgain });
        }
        Ok(())
    }

    /// Judges a write to the job that they are for.
    pub fn check(&mut self, book: &Book, rows: &[RowChange], landing: &Landing, coverage: &mut Coverage) -> Checked {
        for RowChange { old, new } in rows {
            if let Some(id) = new.as_ref().map(|new| &new.id).filter(|_| old.is_none()) {
                ensure!(Enqueued, !self.void.contains(id), "{id} was enqueued after its key was cancelled");
            } else if let Some(old) = old.as_ref().filter(|_| new.is_none()) {
                ensure!(Enqueued, !self.includes(&old.id), "{} was enqueued twice", old.id);
            }
        }
        for item in &landing.write.items {
            let Item::Record(Change::Delete(letter)) = item else { continue };
            let Some(id) = letter.key.strip_suffix("/cancel").and_then(|key| key.rsplit('/').next()) else { continue };
            let id = RunId(id.into());
            match book.rows.get(&id) {
                None => drop(self.void.insert(id)),
                Some(_) if book.shares.is_admitted(&id) => {}
                Some(row) => {
                    ensure!(
                        Enqueued,
                        row.status == Status::Cancelled,
                        "{id} was cancelled in time, and is {}",
                        row.status
                    );
                    coverage.reach(Branch::CancelledByKey);
                }
            }
        }
        Ok(())
    }

    pub fn settled(&self, ledger: &Ledger) -> Checked {
        for id in self.asked.difference(&self.void) {
            let status = ledger.books.get(SINK).and_then(|book| book.rows.get(id)).map(|row| row.status);
            let has_ended = matches!(status, Some(Status::Succeeded | Status::Failed | Status::Cancelled));
            ensure!(Enqueued, has_ended, "{id} was enqueued, and is {status:?}");
        }
        Ok(())
    }
}
