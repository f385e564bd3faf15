//! What the next write to a cursor would do, for an operator who asks before it happens.

use wasmcron_model::{Item, Origin, Status, Time, Version};

use super::Transaction;
use crate::Tokens;
use crate::stored::{Cursor, JobRecord, Pauses};

impl Cursor {
    /// How many of the slots that are past would be queued if a host accounted for them now. `pauses` are the namespace's.
    pub fn slots_to_make_up(&self, job: &JobRecord, pauses: &Pauses, now: Time) -> u64 {
        let mut transaction = Transaction::new(job, self, pauses, now);
        transaction.account();
        let queued = |item: &Item| match item {
            Item::History(row) if row.status == Status::Waiting && row.slot > self.position => {
                if matches!(row.origin, Origin::CatchUp | Origin::Schedule) { row.count } else { 0 }
            }
            _ => 0,
        };
        transaction.propose(Version(0), &mut Tokens::new(0)).write.items.iter().map(queued).sum()
    }
}
