//! Which types are arrays, and of what.

use std::collections::HashMap;

use fallible_iterator::FallibleIterator;
use postgres_protocol::Oid;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;
use tokio::time::timeout;

use super::arrays::Element;
use super::login;
use super::settings::Settings;
use super::values::COMMON;
use super::wire::{self, Wire};
use crate::Error;
use crate::bounds::ERRAND;

/// A domain counts as the type that it is based on. The element's type is 0 for what is no array.
const LOOKUP: &str = "SELECT concat(coalesce(nullif(e.typbasetype, 0), e.oid, 0), ' ', coalesce(e.typdelim, ',')) \
    FROM pg_catalog.pg_type t LEFT JOIN pg_catalog.pg_type e ON e.typarray IN (t.oid, nullif(t.typbasetype, 0)) \
    WHERE t.oid = ";

/// What one connection has learnt.
pub struct Types(HashMap<Oid, Option<Element>>);

impl Default for Types {
    fn default() -> Types {
        let both = |(oid, array)| [(oid, None), (array, Some(Element { oid, delimiter: ',' }))];
        Types(COMMON.into_iter().flat_map(both).collect())
    }
}

impl Types {
    /// `None` unless the type is an array.
    pub async fn element(&mut self, oid: Oid, settings: &Settings) -> Result<Option<Element>, Error> {
        if let Some(known) = self.0.get(&oid) {
            return Ok(*known);
        }
        let found = timeout(ERRAND, look_up(oid, settings)).await.unwrap_or_else(|_| Err(Error::lost("no answer")));
        let found = found.map_err(|error| {
            Error::abandoned(format_args!(
                "cannot look up whether the type {oid} is an array: {error}; cast it to text"
            ))
        })?;
        self.0.insert(oid, found);
        Ok(found)
    }
}

/// This takes a connection of its own, because the caller's may be in the middle of a result.
async fn look_up(oid: Oid, settings: &Settings) -> Result<Option<Element>, Error> {
    let mut wire = Wire::open(settings).await?;
    login::log_in(&mut wire, settings).await?;
    frontend::query(&format!("{LOOKUP}{oid}"), &mut wire.outbox)?;
    wire.send().await?;
    let mut found = Err(Error::refused("it was created in a transaction that has not committed"));
    loop {
        match wire.receive().await? {
            Message::DataRow(row) => {
                let text = row.ranges().next()?.flatten().and_then(|range| row.buffer().get(range));
                found = Ok(text.and_then(parse));
            }
            Message::ErrorResponse(body) => found = Err(wire::error(&body)),
            Message::ReadyForQuery(_) => break,
            _ => {}
        }
    }
    frontend::terminate(&mut wire.outbox);
    let _ = wire.send().await;
    found
}

fn parse(text: &[u8]) -> Option<Element> {
    let (oid, delimiter) = str::from_utf8(text).ok()?.split_once(' ')?;
    Some(Element { oid: oid.parse().ok().filter(|oid| *oid != 0)?, delimiter: delimiter.chars().next()? })
}
