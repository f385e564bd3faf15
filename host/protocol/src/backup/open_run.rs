//! Finding where an open run is kept, while hosts move it from one record to the next.

use wasmcron_model::{Kind, Outcome, RecordId, Run, Scan, Status, Time};

use super::export::Export;
use super::{Result, Source};
use crate::stored::{
    Cursor, Ending, Envelope, Message, OpenRun, Queue, RunRecord, Waiting, address_of, decode, is_movable,
};
use crate::{HostId, Read};

/// A run that is in none of its places this often has lost its record.
const SEARCHES: u32 = 8;

/// A run as a restored store has it.
pub(super) enum Place {
    Ended(Run),
    Queued(Waiting),
    /// The run goes back to its cursor with this ending, and the job's policy decides what follows.
    Returned(OpenRun, Ending, Time),
}

impl Place {
    pub fn row(&self) -> &Run {
        match self {
            Place::Ended(row) | Place::Returned(OpenRun { row, .. }, ..) => row,
            Place::Queued(waiting) => waiting.row(),
        }
    }

    /// How many shards the run's slot has. It is 0 for a run that is not yet split into shards, or that never was.
    pub fn shards(&self) -> u32 {
        match self {
            Place::Ended(row) => row.attempts.last().map_or(0, |attempt| attempt.shards),
            Place::Queued(Waiting::Admitted(run) | Waiting::Pending(run)) | Place::Returned(run, ..) => run.shards,
            Place::Queued(Waiting::Slots { .. }) => 0,
        }
    }
}

/// An attempt that is at work counts as lost, since its host will never report to the restored store.
fn interrupted(run: OpenRun, now: Time) -> Place {
    match run.holder {
        Some(_) => Place::Returned(run, Ending::new(Outcome::LeaseLost, None), now),
        None => Place::Queued(Waiting::Admitted(run)),
    }
}

/// Makes up the record of a run that has only its row.
fn orphan(row: Run, now: Time) -> Place {
    let Some(attempt) = row.attempts.last().cloned() else { return Place::Queued(Waiting::Pending(OpenRun::new(row))) };
    let holder = (row.status == Status::Running).then(|| HostId::from(attempt.host.as_str()));
    let (shards, parameter, steps) = (attempt.shards, attempt.parameter, attempt.step);
    interrupted(OpenRun { holder, shards, parameter, steps, ..OpenRun::new(row) }, now)
}

pub(super) fn entry_ids(row: &Run) -> [RecordId; 2] {
    Queue::ALL.map(|queue| queue.id_of(row, 0))
}

impl<C: Source> Export<'_, C> {
    /// The run as it is now, which may be later than `row`. `None` if it has ended and been pruned since.
    pub(super) async fn locate(&self, mut row: Run) -> Result<Option<Place>, C> {
        let now = self.source.snapshot().await?.now;
        for _ in 0..SEARCHES {
            if let Some(place) = self.search(&row, now).await? {
                return Ok(Some(place));
            }
            match self.source.read(Read::Runs(vec![row.id.clone()])).await?.rows.pop() {
                Some(later) if later.status.is_open() => row = later,
                ended => return Ok(ended.map(Place::Ended)),
            }
        }
        Ok(Some(orphan(row, now)))
    }

    async fn search(&self, row: &Run, now: Time) -> Result<Option<Place>, C> {
        let address = address_of(row);
        let own = Scan::Prefix { kind: Kind::Run, prefix: format!("{address}/{}/", row.id), after: None, limit: 1 };
        if let Some(record) = self.source.read(Read::Scan(own)).await?.records.pop() {
            let RunRecord { run, .. } = decode(&record)?;
            let is_only_invited = run.holder.is_none();
            return Ok(Some(if is_only_invited {
                Place::Returned(run, Ending::UNSTARTED, now)
            } else {
                interrupted(run, now)
            }));
        }
        let returned = Envelope::returned(OpenRun::new(row.clone()), Ending::UNSTARTED, now).id();
        let ids = entry_ids(row).into_iter().chain([returned, Cursor::id(&address)]).collect();
        for record in self.source.read(Read::Get(ids)).await?.records {
            if record.id.kind.is_cursor() {
                if let Some(run) = decode::<Cursor>(&record)?.run.filter(|run| run.row.id == row.id) {
                    return Ok(Some(interrupted(*run, now)));
                }
            } else if !Envelope::is_id(&record.id) {
                return Ok(Some(Place::Queued(decode(&record)?)));
            } else if let Message::Returned { run, ending, at } = decode::<Envelope>(&record)?.message {
                return Ok(Some(Place::Returned(*run, ending, at)));
            }
        }
        if is_movable(row)
            && let Some(record) = self.source.read(Read::Scan(Queue::find_pending(row))).await?.records.pop()
        {
            return Ok(Some(Place::Queued(decode(&record)?)));
        }
        Ok(None)
    }
}
