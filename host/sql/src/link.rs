//! A connection for the host's own work on a user's database, outside of any attempt.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use crate::address::{Address, Dialect};
use crate::bounds::{ERRAND, WAIT};
use crate::dialects::{self, Connection};
use crate::error::Aftermath;
use crate::pool::close;
use crate::{Error, Gate, Reply, Rows, Value};

/// A link opens no transaction, so a server may put up with its silence for long.
const SILENCE: Duration = Duration::from_secs(3_600);

/// It connects when it is first used, and again after a failure. Each statement commits by itself.
pub struct Link {
    address: Address,
    connection: Option<Box<dyn Connection>>,
}

impl Link {
    pub fn new(url: &str) -> Result<Link, Error> {
        Ok(Link { address: Address::parse(url)?, connection: None })
    }

    pub fn dialect(&self) -> Dialect {
        self.address.dialect()
    }

    pub fn is_connected(&self) -> bool {
        self.connection.is_some()
    }

    /// The statement goes by an index if one serves, whatever the table's statistics say.
    pub async fn run(&mut self, statement: &str, parameters: &[Value]) -> Result<Reply, Error> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        let reply = timeout(WAIT, connection.run_by_index(statement, parameters)).await;
        let reply = reply.unwrap_or_else(|_| Err(Error::abandoned(format_args!("no answer in {WAIT:?}"))));
        match reply.as_ref().err().map_or(Aftermath::Usable, |error| error.aftermath) {
            Aftermath::Usable => self.connection = Some(connection),
            aftermath => close(connection, aftermath == Aftermath::Busy, None),
        }
        reply
    }

    /// A server that has become a replica answers on the old connection for good, so only a new one finds the primary.
    pub fn disconnect(&mut self) {
        self.connection.take().into_iter().for_each(|connection| close(connection, false, None));
    }

    async fn connect(&self) -> Result<Box<dyn Connection>, Error> {
        let gate: Gate = Arc::new(|| true);
        let connect = async {
            let mut connection = dialects::connect(&self.address, SILENCE, &gate).await?;
            if self.dialect() == Dialect::MySql {
                // A server's default may show rows that are never committed.
                connection.run("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ", &[], Rows::Discard).await?;
            }
            Ok(connection)
        };
        let connected = timeout(ERRAND, connect).await;
        let connected = connected.unwrap_or_else(|_| Err(Error::refused(format_args!("no answer in {ERRAND:?}"))));
        connected.map_err(|error| self.address.mask(error).after("cannot connect"))
    }
}
