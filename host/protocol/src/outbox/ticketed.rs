//! The store, for requests whose writes consume tickets.

use std::time::Duration;

use wasmcron_model::{Item, Kind, RecordId, Snapshot, Write};

use crate::client::{Client, Connection};
use crate::stored::Unreadable;
use crate::{Found, Read, Refusal};

/// A procedure whose write loses would try again, or take that for a sign that the write had landed before. Neither is
/// right once its ticket is gone, so this connection ends the procedure then.
pub(super) struct Ticketed<'a, C> {
    store: &'a C,
    /// The ticket for a procedure that does not put it into its write by itself.
    ticket: Option<RecordId>,
}

#[derive(Clone)]
pub(super) enum Failure<E> {
    /// A ticket is gone. Either its write has landed, or another host has taken it back.
    Spent,
    Refused(Refusal),
    Store(E),
}

impl<'a, C: Connection> Ticketed<'a, C> {
    /// The client has no origin, since nothing from an outbox is in the audit log.
    pub fn client(of: &'a Client<C>, ticket: Option<RecordId>) -> Client<Ticketed<'a, C>> {
        Client::new(Ticketed { store: &of.connection, ticket }, &of.namespace, "")
    }
}

impl<C: Connection> Connection for Ticketed<'_, C> {
    type Error = Failure<C::Error>;

    async fn snapshot(&self) -> Result<Snapshot, Self::Error> {
        self.store.snapshot().await.map_err(Failure::Store)
    }

    async fn read(&self, read: Read) -> Result<Found, Self::Error> {
        self.store.read(read).await.map_err(Failure::Store)
    }

    async fn commit(&self, mut writes: Vec<Write>) -> Result<Vec<bool>, Self::Error> {
        writes.iter_mut().for_each(|write| write.items.extend(self.ticket.clone().map(Item::Consume)));
        let ticket = |write: &Write| write.consumed().find(|id| id.kind == Kind::Receipt).cloned();
        let tickets = Vec::from_iter(writes.iter().map(ticket));
        let verdicts = self.store.commit(writes).await.map_err(Failure::Store)?;
        let lost = Vec::from_iter(tickets.into_iter().zip(&verdicts).filter_map(|(id, won)| id.filter(|_| !won)));
        let count = lost.len();
        if count > 0 && self.read(Read::Get(lost)).await?.records.len() < count {
            return Err(Failure::Spent);
        }
        Ok(verdicts)
    }

    fn is_rejection(error: &Self::Error) -> bool {
        matches!(error, Failure::Store(error) if C::is_rejection(error))
    }

    async fn sleep(&self, duration: Duration) {
        self.store.sleep(duration).await;
    }

    fn token(&self) -> u64 {
        self.store.token()
    }
}

impl<E> From<Refusal> for Failure<E> {
    fn from(refusal: Refusal) -> Failure<E> {
        Failure::Refused(refusal)
    }
}

impl<E: From<Unreadable>> From<Unreadable> for Failure<E> {
    fn from(unreadable: Unreadable) -> Failure<E> {
        Failure::Store(unreadable.into())
    }
}
