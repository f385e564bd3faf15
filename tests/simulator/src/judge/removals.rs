//! A deleted job leaves nothing behind, and a renamed one loses nothing.

use std::collections::BTreeMap;

use wasmcron_model::{HistoryQuery, Kind, Memory, Origin, Record, Run, Scan, Status};
use wasmcron_protocol::stored::{Life, Tombstone, state_id};

use super::{Book, Judge, Landing};
use crate::violation::ensure;
use crate::{Branch, Checked};

/// What a job had when its cursor was deleted.
#[derive(Clone)]
pub(super) struct Departure {
    rows: Vec<Run>,
    state: BTreeMap<String, Vec<u8>>,
}

pub(super) fn rows_of(job: &str, memory: &Memory) -> Vec<Run> {
    memory.history(&HistoryQuery { job: Some(job.into()), limit: u32::MAX, ..HistoryQuery::default() })
}

pub(super) fn records_of(job: &str, kind: Kind, memory: &Memory) -> Vec<Record> {
    memory.scan(&Scan::Prefix { kind, prefix: format!("{job}/"), after: None, limit: u32::MAX })
}

impl Judge {
    pub(super) fn cursor_deleted(&mut self, book: Book, landing: &Landing) -> Checked {
        let (name, life) = (book.record.job.name.to_string(), &book.record.job.life);
        ensure!(
            Removals,
            matches!(life, Life::Deleting { .. } | Life::Moving { .. }),
            "{name} lost its cursor as {life:?}"
        );
        self.saves.forget(|key| key == name || book.rows.contains_key(&wasmcron_model::RunId(key.into())));
        self.attempts.distrust(book.claims.keys());
        self.takeovers.forget(&name);
        if let Life::Moving { to } = life {
            ensure!(Removals, book.claims.is_empty(), "{name} was renamed while its attempts were at work");
            self.saves.forget(|key| key == to);
            self.accounts.books.get_mut(to.as_str()).into_iter().for_each(|receiver| receiver.inherit(&book));
        }
        let state = records_of(&name, Kind::State, landing.memory).into_iter();
        let state = state.map(|record| (record.id.key[name.len() + 1..].to_owned(), record.body)).collect();
        self.accounts.departures.insert(name.clone(), Departure { rows: rows_of(&name, landing.memory), state });
        Ok(())
    }

    pub(super) fn tombstone_landed(&mut self, name: &str, tombstone: &Tombstone, landing: &Landing) -> Checked {
        let Some(departure) = self.accounts.departures.get(name).filter(|_| !tombstone.clearing).cloned() else {
            self.coverage.reach_if(!tombstone.clearing, Branch::SweptStrays);
            return Ok(());
        };
        self.accounts.departures.remove(name);
        let memory = landing.memory;
        for kind in [Kind::State, Kind::Run] {
            ensure!(
                Removals,
                records_of(name, kind, memory).is_empty(),
                "{name} is gone, and has records of kind {kind}"
            );
        }
        self.coverage.reach_if(landing.from.is_some(), Branch::RemovalFinishedByHost);
        let Some(to) = &tombstone.renamed_to else {
            self.coverage.reach(Branch::Deleted);
            let left = departure.rows.iter().find(|row| memory.run(&row.id).is_some());
            ensure!(Removals, left.is_none(), "{name} is deleted, and has {left:?}");
            return Ok(());
        };
        self.coverage.reach(if tombstone.merged.is_some() { Branch::Merged } else { Branch::Renamed });
        let was_pruned = self.accounts.pruned.contains(name) || self.accounts.pruned.contains(to.as_str());
        for row in departure.rows {
            let moved = memory.run(&row.id);
            let is_doubled = tombstone.merged.is_some_and(|since| row.slot > since) && row.attempts.is_empty();
            // A backfill that follows the job to its new name makes new rows for the slots that were skipped.
            let backfills = |other: &Run| {
                other.origin == Origin::Backfill && other.slot <= row.last_slot && row.slot <= other.last_slot
            };
            let is_backfilled = || row.status == Status::Skipped && rows_of(to, memory).iter().any(backfills);
            let may_be_gone = || if row.status.is_open() { is_doubled } else { was_pruned || is_backfilled() };
            ensure!(
                Removals,
                moved.map_or_else(may_be_gone, |moved| moved.job == *to),
                "{row:?} became {moved:?} in a rename"
            );
        }
        for (key, value) in departure.state {
            let moved = memory.get(&state_id(to, &key));
            let is_kept = moved.is_some_and(|moved| moved.body == value || tombstone.merged.is_some());
            ensure!(Removals, is_kept, "{name} lost its state {key:?} in a rename");
        }
        Ok(())
    }
}
