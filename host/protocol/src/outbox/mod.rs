//! Turns each row of an application's outbox into exactly one request to the store, with no transaction that spans
//! the two.
//!
//! Rows go in batches, and the store holds one [`OutboxBatch`] at a time:
//!
//! 1. A host *opens* a batch. That write lists the rows, and creates a *ticket* for each part of them.
//! 2. It carries the parts out. The one write of each consumes its ticket, and so cannot land twice.
//! 3. It *settles* the batch. That write takes back the tickets that are left, and strikes their rows from the list.
//! 4. It deletes the listed rows from the table, and *closes* the batch.
//!
//! Steps 1, 3 and 4 are conditional on the batch's record. Any host may do steps 3 and 4 for one that has fallen silent,
//! and the rows that were struck then go into a later batch. Time decides only when a host steps in.
//!
//! | module | does |
//! |---|---|
//! | `table` | says what a host asks of the table |
//! | `ledger` | opens, settles and closes a batch |
//! | `ahead` | reads the next batch's rows early, while there is a backlog |
//! | `row` | says what a row asks for |
//! | `parts` | picks the rows of a batch, and which of them share a write |
//! | `apply` | carries the parts out |
//! | `ticketed` | ends a request whose ticket is gone |

mod ahead;
mod apply;
mod ledger;
mod parts;
mod row;
mod table;
mod ticketed;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::time::Duration;

use futures_util::future::join;
use wasmcron_model::Version;

use crate::Uptime;
use crate::client::{Client, Connection};
use crate::stored::OutboxBatch;
use ahead::ReadAhead;
use apply::Outcome;
use ledger::Ledger;
use parts::Part;
pub use row::Row;
pub use table::{Front, ReadRow, Table, Window};

pub const MAX_BATCH_ROWS: usize = 8_000;
/// How long the rows of a job that takes none for now are passed over, so that those behind them get their turn.
const POSTPONE_FOR: Duration = Duration::from_secs(2);

/// What came of one round.
#[derive(Debug, Default)]
pub struct Round {
    /// How many rows were carried out and deleted.
    pub done: usize,
    /// The rows that were given an error.
    pub errors: Vec<(i64, String)>,
    /// The jobs whose rows must wait, and why.
    pub postponed: BTreeMap<String, String>,
    /// The jobs that have been given runs.
    pub enqueued: BTreeSet<String>,
    /// Whether the next round should follow at once.
    pub has_more: bool,
}

/// One host's part in draining an outbox. Exactly-once rests on nothing that it remembers.
pub struct Drainer {
    /// How long another host's batch may stand still before this one finishes it.
    step_in_after: Duration,
    /// The rows of a full batch.
    most_rows: usize,
    /// Lower than that while the store rejects writes as too large.
    limit: usize,
    ahead: Option<ReadAhead>,
    /// Until when each job is passed over. That is counted from when the other jobs have had their turn, or hosts that
    /// race for the batch could fill each one with the rows that wait.
    postponed: BTreeMap<String, Option<Uptime>>,
    /// The token of the last batch that this host has tried to open.
    own: Option<u64>,
    /// Another host's batch, and since when it has had that version.
    watched: Option<(Version, Uptime)>,
    /// Whether a batch may be open although the table has no rows.
    may_be_open: bool,
}

impl Drainer {
    pub fn new(step_in_after: Duration, most_rows: usize) -> Drainer {
        let (ahead, postponed, own, watched) = Default::default();
        Drainer { step_in_after, most_rows, limit: most_rows, ahead, postponed, own, watched, may_be_open: true }
    }

    /// Takes one batch at most. `is_loading` tells whether a job that the store does not have is on its way there.
    pub async fn round<C: Connection<Error: Clone + Display>, T: Table<Error: From<C::Error>>>(
        &mut self,
        client: &Client<C>,
        table: &mut T,
        is_loading: impl AsyncFn(&str) -> bool,
        now: Uptime,
    ) -> Result<Round, T::Error> {
        self.postponed.retain(|_, until| until.is_none_or(|until| until > now));
        let ahead = self.ahead.take().filter(|ahead| ahead.is_fresh(now));
        let (except, limit) = (self.postponed.keys().cloned().collect(), if ahead.is_some() { 1 } else { self.limit });
        let window = Window { except, after: None, limit };
        let front = table.look(&window).await?;
        if front.rows == 0 {
            self.note_turn(now);
        }
        if front.rows == 0 && !self.may_be_open {
            return Ok(Round::default());
        }
        let ledger = Ledger::read(client, &front.outbox).await?;
        self.may_be_open = ledger.batch.is_open();
        if ledger.batch.is_open() {
            return if self.may_finish(&ledger, now) { finish(ledger, table).await } else { Ok(Round::default()) };
        }
        if front.rows == 0 {
            return Ok(Round::default());
        }
        // The rows are read after the record. If it is still the same at the opening, none of them has taken effect.
        let rows = match ahead {
            None => table.read(&window, &front).await?,
            Some(ahead) if ahead.is_next(ledger.version, &front) => ahead.rows,
            Some(_) => return Ok(Round { has_more: true, ..Round::default() }),
        };
        let after = rows.last().map(|(id, _)| id.0);
        let (parts, errors) = parts::divide(rows);
        table.set_errors(&errors).await?;
        // A batch that is not full has either met the end of the table, or left rows behind that must come first.
        let is_full = parts::count_rows(&parts) + errors.len() == self.limit;
        let next = is_full.then_some(Window { after, limit: self.limit, ..window });
        let mut round = Round { has_more: !errors.is_empty(), errors, ..Round::default() };
        if !parts.is_empty() {
            self.take(ledger, &parts, table, is_loading, (next, now), &mut round).await?;
        }
        self.postponed.extend(round.postponed.keys().map(|job| (job.clone(), None)));
        Ok(round)
    }

    fn note_turn(&mut self, now: Uptime) {
        self.postponed.values_mut().for_each(|until| _ = until.get_or_insert(now + POSTPONE_FOR));
    }

    fn may_finish<C>(&mut self, ledger: &Ledger<C>, now: Uptime) -> bool {
        self.watched = self.watched.filter(|(version, _)| Some(*version) == ledger.version);
        self.watched = self.watched.or(ledger.version.map(|version| (version, now)));
        self.own == Some(ledger.batch.token) || self.watched.is_some_and(|(_, since)| now >= since + self.step_in_after)
    }

    async fn take<C: Connection<Error: Clone + Display>, T: Table<Error: From<C::Error>>>(
        &mut self,
        mut ledger: Ledger<'_, C>,
        parts: &[Part],
        table: &mut T,
        is_loading: impl AsyncFn(&str) -> bool,
        (next, now): (Option<Window>, Uptime),
        round: &mut Round,
    ) -> Result<(), T::Error> {
        let (token, rows) = (ledger.client.connection.token(), parts::count_rows(parts));
        (self.own, self.may_be_open) = (Some(token), true);
        let batch = OutboxBatch { token, parts: parts.iter().map(|part| part.rows.clone()).collect() };
        let opened = ledger.open(batch).await;
        if opened.as_ref().is_err_and(C::is_rejection) {
            self.limit = rows.div_ceil(2);
        }
        if !opened? {
            return Ok(());
        }
        self.note_turn(now);
        let carried_out = apply::carry_out(ledger.client, &ledger.batch, parts, is_loading);
        let (outcomes, next) = join(carried_out, ReadAhead::read(table, next)).await;
        let (outcomes, next) = (outcomes?, next?);
        if !ledger.settle().await? {
            return Ok(());
        }

        let (mut done, mut errors, mut limit) = (Vec::new(), Vec::new(), None);
        for ((part, outcome), listed) in parts.iter().zip(outcomes).zip(&ledger.batch.parts) {
            let ids = part.rows.iter().map(|row| row.0);
            if part.adds_runs() && !listed.is_empty() {
                round.enqueued.insert(part.job.clone());
            }
            match outcome {
                Outcome::Done => done.extend(ids),
                Outcome::Unknown(_) | Outcome::TooLarge(_) if !listed.is_empty() => done.extend(ids),
                Outcome::Unknown(None) => {}
                Outcome::Unknown(Some(why)) | Outcome::Repeat(why) => _ = round.postponed.insert(part.job.clone(), why),
                Outcome::TooLarge(_) if rows > 1 => limit = Some(rows / 2),
                Outcome::TooLarge(why) | Outcome::Failed(why) => errors.extend(ids.map(|id| (id, why.clone()))),
            }
        }
        let has_advanced = !done.is_empty() || !errors.is_empty();
        self.limit = limit.unwrap_or(self.most_rows.min(self.limit << u8::from(has_advanced)));
        table.delete(&done).await?;
        table.set_errors(&errors).await?;
        self.may_be_open = !ledger.close().await?;
        // The rows that were read ahead may be those of a job that is passed over from now on.
        let is_of_use = !next.is_empty() && !self.may_be_open && round.postponed.is_empty();
        self.ahead = is_of_use.then_some(ReadAhead { rows: next, closed: ledger.version, since: now });
        (round.done, round.has_more) = (done.len(), true);
        round.errors.extend(errors);
        Ok(())
    }
}

/// Ends a batch without carrying out any more of it.
async fn finish<C: Connection, T: Table<Error: From<C::Error>>>(
    mut ledger: Ledger<'_, C>,
    table: &mut T,
) -> Result<Round, T::Error> {
    if !ledger.settle().await? {
        return Ok(Round::default());
    }
    let listed = BTreeSet::from_iter(ledger.batch.parts.iter().flatten().copied());
    let present = table.find(&Vec::from_iter(listed.iter().map(|row| row.0))).await?;
    let done = Vec::from_iter(present.into_iter().filter(|row| listed.contains(row)).map(|row| row.0));
    table.delete(&done).await?;
    ledger.close().await?;
    Ok(Round { done: done.len(), has_more: true, ..Round::default() })
}
