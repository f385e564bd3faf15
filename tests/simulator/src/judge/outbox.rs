//! Each row of the outbox that asks for a run, and has no key, becomes exactly one run or stays with an error.

use std::collections::BTreeMap;

use wasmcron_model::{Item, RunId, Write};

use crate::violation::ensure;
use crate::world::Outbox;
use crate::{Branch, Checked, Coverage};

#[derive(Default)]
pub(crate) struct OutboxRuns {
    /// By its input, each row's id and the run that it has become.
    rows: BTreeMap<Vec<u8>, (i64, Option<RunId>)>,
}

impl OutboxRuns {
    /// Returns an input that only this row has.
    pub fn inserted(&mut self, id: i64) -> String {
        let input = format!("row {id}");
        self.rows.insert(input.clone().into_bytes(), (id, None));
        input
    }

    pub(super) fn landed(&mut self, write: &Write, coverage: &mut Coverage) -> Checked {
        for item in &write.items {
            if let Item::Attach(input) = item
                && let Some((id, run)) = self.rows.get_mut(&input.body)
            {
                let earlier = run.replace(input.run.clone());
                ensure!(Enqueued, earlier.is_none(), "row {id} became {}, and was {earlier:?} before", input.run);
                coverage.reach(Branch::RowEnqueued);
            }
        }
        Ok(())
    }

    /// A store that has lost writes may rightly lose or repeat the rows so far.
    pub(super) fn forget(&mut self) {
        self.rows.clear();
    }

    pub fn settled(&self, outbox: &Outbox) -> Checked {
        for (id, run) in self.rows.values() {
            ensure!(Enqueued, run.is_some() != outbox.has_failed(*id), "row {id} has come to {run:?}");
        }
        Ok(())
    }
}
