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
//! | `row` | says what a row asks for |
//! | `parts` | picks the rows of a batch, and which of them share a write |
//! | `apply` | carries the parts out |
//! | `ticketed` | ends a request whose ticket is gone |

mod apply;
mod parts;
mod row;
mod ticketed;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::time::Duration;

use wasmcron_model::{Change, Item, Version, Write};

use crate::client::{Client, Connection};
use crate::stored::{OutboxBatch, RowId, decode};
use crate::{Read, Uptime};
use apply::Outcome;
use parts::Part;
pub use row::Row;

const MAX_BATCH_ROWS: usize = 4_000;
const TICKETS_PER_READ: usize = 1_000;
/// How long the rows of a job that takes none for now are passed over, so that those behind them get their turn.
const POSTPONE_FOR: Duration = Duration::from_secs(2);

/// A row, or why its columns cannot be read.
pub type ReadRow = (RowId, Result<Row, String>);

/// The application's table. A row is *pending* while it has no error.
pub trait Table {
    type Error;

    /// Counts the first pending rows, up to `limit`, that are for none of these jobs.
    fn look(&mut self, except: &[&str], limit: usize) -> impl Future<Output = Result<Front, Self::Error>>;
    /// Reads as many such rows afresh, from the lowest id on.
    fn read(&mut self, except: &[&str], front: &Front) -> impl Future<Output = Result<Vec<ReadRow>, Self::Error>>;
    /// The rows that have these ids now, pending or not.
    fn find(&mut self, ids: &[i64]) -> impl Future<Output = Result<Vec<RowId>, Self::Error>>;
    fn delete(&mut self, ids: &[i64]) -> impl Future<Output = Result<(), Self::Error>>;
    fn set_errors(&mut self, errors: &[(i64, String)]) -> impl Future<Output = Result<(), Self::Error>>;
}

pub struct Front {
    /// The same for every host that reaches this table, by whatever address, and for no other table.
    pub outbox: String,
    pub rows: usize,
}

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
    patience: Duration,
    /// Lower while the store rejects writes as too large.
    limit: usize,
    /// Until when each job is passed over. That is counted from the next round, so a slow one cannot use it up.
    postponed: BTreeMap<String, Option<Uptime>>,
    /// The token of the last batch that this host has tried to open.
    own: Option<u64>,
    /// Another host's batch, and since when it has had that version.
    watched: Option<(Version, Uptime)>,
    /// Whether a batch may be open although the table has no rows.
    may_be_open: bool,
}

/// The record of one outbox's batch, as far as a host knows it.
struct Ledger<'a, C> {
    client: &'a Client<C>,
    outbox: &'a str,
    version: Option<Version>,
    batch: OutboxBatch,
}

impl Drainer {
    pub fn new(patience: Duration) -> Drainer {
        let (postponed, own, watched) = Default::default();
        Drainer { patience, limit: MAX_BATCH_ROWS, postponed, own, watched, may_be_open: true }
    }

    /// Takes one batch at most. `is_loading` tells whether a job that the store does not have is on its way there.
    pub async fn round<C: Connection<Error: Clone + Display>, T: Table<Error: From<C::Error>>>(
        &mut self,
        client: &Client<C>,
        table: &mut T,
        is_loading: impl AsyncFn(&str) -> bool,
        now: Uptime,
    ) -> Result<Round, T::Error> {
        self.postponed.retain(|_, until| *until.get_or_insert(now + POSTPONE_FOR) > now);
        let except = Vec::from_iter(self.postponed.keys().map(String::as_str));
        let front = table.look(&except, self.limit).await?;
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
        let (parts, errors) = parts::divide(table.read(&except, &front).await?);
        table.set_errors(&errors).await?;
        let mut round = Round { has_more: !errors.is_empty(), errors, ..Round::default() };
        if !parts.is_empty() {
            self.take(ledger, &parts, table, is_loading, &mut round).await?;
        }
        self.postponed.extend(round.postponed.keys().map(|job| (job.clone(), None)));
        Ok(round)
    }

    fn may_finish<C>(&mut self, ledger: &Ledger<C>, now: Uptime) -> bool {
        self.watched = self.watched.filter(|(version, _)| Some(*version) == ledger.version);
        self.watched = self.watched.or(ledger.version.map(|version| (version, now)));
        self.own == Some(ledger.batch.token) || self.watched.is_some_and(|(_, since)| now >= since + self.patience)
    }

    async fn take<C: Connection<Error: Clone + Display>, T: Table<Error: From<C::Error>>>(
        &mut self,
        mut ledger: Ledger<'_, C>,
        parts: &[Part],
        table: &mut T,
        is_loading: impl AsyncFn(&str) -> bool,
        round: &mut Round,
    ) -> Result<(), T::Error> {
        let (token, rows) = (ledger.client.connection.token(), parts.iter().map(|part| part.rows.len()).sum::<usize>());
        (self.own, self.may_be_open) = (Some(token), true);
        let batch = OutboxBatch { token, parts: parts.iter().map(|part| part.rows.clone()).collect() };
        let opened = ledger.open(batch).await;
        if opened.as_ref().is_err_and(C::is_rejection) {
            self.limit = rows.div_ceil(2);
        }
        if !opened? {
            return Ok(());
        }
        let outcomes = apply::carry_out(ledger.client, &ledger.batch, parts, is_loading).await?;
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
        self.limit = limit.unwrap_or(MAX_BATCH_ROWS.min(self.limit << u8::from(has_advanced)));
        table.delete(&done).await?;
        table.set_errors(&errors).await?;
        self.may_be_open = !ledger.close().await?;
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

/// Each step tells whether its write has won. If not, the host must read the record again before it does any more.
impl<'a, C: Connection> Ledger<'a, C> {
    async fn read(client: &'a Client<C>, outbox: &'a str) -> Result<Ledger<'a, C>, C::Error> {
        let record = client.connection.read(Read::Get(vec![OutboxBatch::id(outbox)])).await?.records.pop();
        let batch = record.as_ref().map(decode).transpose()?.unwrap_or_default();
        Ok(Ledger { client, outbox, version: record.map(|record| record.version), batch })
    }

    async fn open(&mut self, batch: OutboxBatch) -> Result<bool, C::Error> {
        self.batch = batch;
        self.write(self.batch.tickets().collect(), false).await
    }

    /// It writes even if no ticket is left. Only that write shows that none was taken back by another host.
    async fn settle(&mut self) -> Result<bool, C::Error> {
        let tickets = Vec::from_iter((0..self.batch.parts.len()).map(|part| self.batch.ticket(part)));
        let mut left = BTreeSet::new();
        for tickets in tickets.chunks(TICKETS_PER_READ) {
            let found = self.client.connection.read(Read::Get(tickets.to_vec())).await?;
            left.extend(found.records.into_iter().map(|record| record.id));
        }
        for (rows, ticket) in self.batch.parts.iter_mut().zip(&tickets) {
            if left.contains(ticket) {
                rows.clear();
            }
        }
        self.write(left.into_iter().map(Item::Consume).collect(), true).await
    }

    async fn close(&mut self) -> Result<bool, C::Error> {
        if !std::mem::take(&mut self.batch).is_open() {
            return Ok(true);
        }
        self.write(Vec::new(), true).await
    }

    async fn write(&mut self, items: Vec<Item>, uses_reserve: bool) -> Result<bool, C::Error> {
        let version = self.client.tokens().version();
        let change = Change::Put(self.batch.record(self.outbox, version));
        let write = Write { expect: self.version.replace(version), change, items, uses_reserve };
        Ok(self.client.connection.commit(vec![write]).await? == [true])
    }
}
