//! The runs that handlers ask for: each becomes one run, which a cancel by its key reaches until it is admitted.

use std::collections::BTreeMap;

use wasmcron_model::{RunId, Status};
use wasmcron_protocol::stored::{Command, Message};

use super::{Accounts, Book, Landing};
use crate::violation::ensure;
use crate::world::Note;
use crate::{Branch, Checked, Coverage, SINK};

#[derive(Clone, Default)]
pub(super) struct Requests {
    /// By the parent's run, and which of its children it is.
    children: BTreeMap<(RunId, u64), RunId>,
}

impl Requests {
    /// Takes in a write that adds runs.
    pub fn landed(&mut self, landing: &Landing, coverage: &mut Coverage) -> Checked {
        for (run, note) in landing.write.items.iter().filter_map(Note::enqueued) {
            let earlier = self.children.insert((note.run.clone(), note.value), run.clone());
            ensure!(Enqueued, earlier.is_none(), "{note:?} became {run}, and was {earlier:?} before");
            coverage.reach(Branch::Enqueued);
        }
        Ok(())
    }

    pub fn settled(&self, accounts: &Accounts) -> Checked {
        for id in self.children.values() {
            // A run for a job that the store has lost is swept up.
            let status = accounts.books.get(SINK).and_then(|book| book.rows.get(id)).map(|row| row.status);
            let has_ended = matches!(status, Some(Status::Succeeded | Status::Failed | Status::Cancelled));
            ensure!(Enqueued, has_ended || accounts.strays.contains(id), "{id} was enqueued, and is {status:?}");
        }
        Ok(())
    }
}

/// Judges a write to the cursor of the job that the runs are for.
pub(super) fn check(book: &Book, landing: &Landing, coverage: &mut Coverage) -> Checked {
    for message in &landing.consumed {
        if let Message::Command { command: Command::Withdraw(id), .. } = message
            && let Some(row) = book.rows.get(id).filter(|_| !book.shares.is_admitted(id))
        {
            ensure!(Enqueued, row.status == Status::Cancelled, "{id} was cancelled in time, and is {}", row.status);
            coverage.reach(Branch::CancelledByKey);
        }
    }
    Ok(())
}
