//! Retrying or cancelling many runs with one order.
//!
//! The order's runs are stored in pages, and the write of the last page gives the order. After that each page becomes
//! commands in a write that is conditional on the order's record. So each run gets its command once, whoever works on
//! the order, and any host can finish it.

use std::collections::{BTreeMap, BTreeSet};

use wasmcron_model::{Change, Item, Name, Record, RecordId, Run, Status, Version, Write};

use super::keys::ROWS_PER_READ;
use super::{Client, Connection, Result, Tries, live};
use crate::stored::{
    Action, Chosen, Cursor, Envelope, JobRecord, Order, OrderKind, Parent, Receipt, address_of, decode, encode, owner,
    schedule_key,
};
use crate::{Read, Refusal};

/// A page's commands are all due at once, so a longer page would keep other work out of the hosts' polls.
const RUNS_PER_PAGE: usize = 256;
const PAGES_PER_WRITE: usize = 16;

impl<C: Connection> Client<C> {
    /// Those of a job's rows that a retry would not refuse.
    pub async fn retriable(&self, name: &str, mut rows: Vec<Run>) -> Result<Vec<Run>, C> {
        let (job, own) = self.live_job(name).await?;
        job.refuse_if_monitor()?;
        let keyed = rows.iter().filter(|row| schedule_key(row).is_some()).map(|row| Cursor::id(&address_of(row)));
        let keyed = Vec::from_iter(BTreeSet::from_iter(keyed));
        let (parent, mut cursors) = (Parent::new(job.clone(), None), BTreeMap::new());
        if !keyed.is_empty() {
            for record in self.connection.read(Read::Get(keyed)).await?.records {
                let cursor: Cursor = decode(&record)?;
                cursors.insert(record.id.key.clone(), (parent.job_for(&record.id.key, &cursor), cursor));
            }
        }
        cursors.insert(job.name.clone(), (JobRecord::clone(&job), own));
        rows.retain(|row| cursors.get(&address_of(row)).is_some_and(|(job, it)| job.check_retry(it, row).is_ok()));
        Ok(rows)
    }

    /// Stores an order for these runs with its one entry in the audit log, and returns its key. `runs` is not empty.
    pub async fn give_order(&self, job: &str, kind: OrderKind, runs: &[Chosen], detail: String) -> Result<Name, C> {
        let (at, receipt, mut tokens) = (self.now().await?, self.connection.token(), self.tokens());
        let (key, mut version) = (Name::from(format!("{receipt:016x}")), tokens.version());
        let mut order = Order { kind, at, is_given: false, pages: 0, next_page: 0 };
        let put = |record| Item::Record(Change::Put(record));
        // The receipt keeps a late copy of this write from bringing the order back.
        let first = vec![put(order.record(&key, version, at))];
        self.commit_for(kind, Write::new(None, Change::Put(Receipt::Sent.record(receipt, at)), first)).await?;

        for runs_of_write in runs.chunks(RUNS_PER_PAGE * PAGES_PER_WRITE) {
            let (now, mut items) = (self.now().await?, Vec::new());
            for page in runs_of_write.chunks(RUNS_PER_PAGE) {
                items.push(put(Record::plain(Order::page_id(&key, order.pages), Version(0), encode(&page))));
                order.pages += 1;
            }
            order.is_given = order.pages as usize * RUNS_PER_PAGE >= runs.len();
            if order.is_given {
                let action = Action { detail: Some(detail.clone()), ..self.action(kind.as_str(), job, at) };
                items.extend(action.items(tokens.version()).chain([put(Receipt::Done.record(receipt, now))]));
            }
            let expect = std::mem::replace(&mut version, tokens.version());
            let write = Write::new(Some(expect), Change::Put(order.record(&key, version, now)), items);
            let has_landed = self.commit_for(kind, write).await?
                || self.get::<Order>(Order::id(&key)).await?.is_some_and(|(stored, _)| stored == version)
                || self.get::<Receipt>(Receipt::id(receipt)).await?.is_some_and(|(_, it)| it == Receipt::Done);
            if !has_landed {
                return Err(Refusal::Contended("the order".to_owned()).into());
            }
        }
        Ok(key)
    }

    /// Works on an order for as long as it can go on, and tells whether it is finished. If not, hosts take it up.
    pub async fn finish_order(&self, key: &str) -> Result<bool, C> {
        while let Some((version, order)) = self.get::<Order>(Order::id(key)).await? {
            let (page, kind) = (Order::page_id(key, order.next_page), order.kind);
            let rows = if order.is_given { self.unchanged_rows(page.clone()).await? } else { Vec::new() };
            for name in BTreeSet::from_iter(rows.iter().map(|row| &row.job)) {
                // The order waits for a rename or a deletion, and then goes by what that has made of its rows.
                let Ok((_, job)) = live(name, self.get(JobRecord::id(name)).await?) else { return Ok(false) };
                // The keys come first, since a cancelled run's row may be pruned at once.
                self.mark_keys(&job, &rows, kind == OrderKind::Cancel).await?;
            }
            // Waiting runs are cancelled first, or each would start in the place of one that was stopped.
            let rank = |row: &Run| order.at.micros().unsigned_abs() + u64::from(row.status == Status::Running);
            let command = |row: &Run| Envelope::command(&address_of(row), kind.command(row.id.clone()), rank(row));
            let commands = Vec::from_iter(rows.iter().map(command));

            let rest = Order { next_page: order.next_page.saturating_add(1), ..order };
            let change = if rest.next_page < rest.pages {
                Change::Put(rest.record(key, self.tokens().version(), self.now().await?))
            } else {
                Change::Delete(Order::id(key))
            };
            let items = commands.iter().map(Envelope::item).chain([Item::Record(Change::Delete(page))]).collect();
            // If the write loses, someone else has sent the same commands.
            self.commit_for(kind, Write::new(Some(version), change, items)).await?;
            if !self.await_delivery(commands.iter().map(Envelope::id).collect(), kind).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn unchanged_rows(&self, page: RecordId) -> Result<Vec<Run>, C> {
        let (page, mut rows) = (self.get::<Vec<Chosen>>(page).await?.map_or_else(Vec::new, |(_, it)| it), Vec::new());
        for chosen in page.chunks(ROWS_PER_READ) {
            let found = self.connection.read(Read::Runs(chosen.iter().map(|run| run.0.clone()).collect())).await?;
            rows.extend(found.rows.into_iter().filter(|row| chosen.contains(&Chosen::of(row))));
        }
        Ok(rows)
    }

    /// Tells whether the messages have been delivered. There may be no host to do that.
    async fn await_delivery(&self, mut messages: Vec<RecordId>, kind: OrderKind) -> Result<bool, C> {
        let mut tries = Tries::new();
        while !messages.is_empty() {
            for cursor in BTreeSet::from_iter(messages.iter().map(owner)) {
                self.deliver_once(&cursor.key, kind == OrderKind::Cancel).await?;
            }
            let before = messages.len();
            let left = self.connection.read(Read::Get(messages)).await?.records;
            messages = left.into_iter().map(|record| record.id).collect();
            if messages.len() < before {
                tries = Tries::new();
            } else if !tries.wait(&self.connection).await {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Cancelling is how a store that is full of waiting runs is emptied.
    async fn commit_for(&self, kind: OrderKind, write: Write) -> Result<bool, C> {
        self.commit(Write { uses_reserve: kind == OrderKind::Cancel, ..write }).await
    }
}
