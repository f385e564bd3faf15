//! The steps that a batch takes in the store.

use std::collections::BTreeSet;

use wasmcron_model::{Change, Item, Version, Write};

use crate::Read;
use crate::client::{Client, Connection};
use crate::stored::{OutboxBatch, decode};

const TICKETS_PER_READ: usize = 1_000;

/// The record of one outbox's batch, as far as a host knows it.
pub(super) struct Ledger<'a, C> {
    pub client: &'a Client<C>,
    outbox: &'a str,
    pub version: Option<Version>,
    pub batch: OutboxBatch,
}

/// Each step tells whether its write has won. If not, the host must read the record again before it does any more.
impl<'a, C: Connection> Ledger<'a, C> {
    pub async fn read(client: &'a Client<C>, outbox: &'a str) -> Result<Ledger<'a, C>, C::Error> {
        let record = client.connection.read(Read::Get(vec![OutboxBatch::id(outbox)])).await?.records.pop();
        let batch = record.as_ref().map(decode).transpose()?.unwrap_or_default();
        Ok(Ledger { client, outbox, version: record.map(|record| record.version), batch })
    }

    pub async fn open(&mut self, batch: OutboxBatch) -> Result<bool, C::Error> {
        self.batch = batch;
        self.write(self.batch.tickets().collect(), false).await
    }

    /// It writes even if no ticket is left. Only that write shows that none was taken back by another host.
    pub async fn settle(&mut self) -> Result<bool, C::Error> {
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

    pub async fn close(&mut self) -> Result<bool, C::Error> {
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
