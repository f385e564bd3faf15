//! A connection while an attempt has it. Unless it is given back in good order, it is closed, which rolls back.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::timeout;

use crate::address::Dialect;
use crate::bounds::ERRAND;
use crate::dialects::{self, Connection};
use crate::error::Aftermath;
use crate::pool::{Need, Permit, Pool, close};
use crate::{Caller, Error, Gate, Reply, Rows, Value};

/// A connection that was idle for longer is tried before it is lent.
const FRESH: Duration = Duration::from_millis(500);

type Errand<T> = for<'c> fn(&'c mut dyn Connection) -> BoxFuture<'c, Result<T, Error>>;

pub struct Loan {
    pub pool: Arc<Pool>,
    session: u64,
    gate: Gate,
    label: String,
    /// The connection, or why there is none any more.
    connection: Result<Box<dyn Connection>, Error>,
    permit: Option<Permit>,
    /// Whether a statement may be running.
    pub is_busy: bool,
}

impl Loan {
    pub async fn take(pool: Arc<Pool>, session: u64, caller: &Caller, need: Need) -> Result<Loan, Error> {
        let permit = Some(pool.permit(&caller.job, need).await?);
        let connection = Ok(gated(&caller.gate, Box::pin(find(&pool, session, &caller.gate))).await?);
        // SQLite has no server to show it to.
        let label = if pool.address.dialect() == Dialect::Sqlite { String::new() } else { caller.label() };
        Ok(Loan { pool, session, gate: caller.gate.clone(), label, connection, permit, is_busy: false })
    }

    pub fn dialect(&self) -> Dialect {
        self.pool.address.dialect()
    }

    /// Fails if the connection was closed.
    pub fn check(&self) -> Result<(), Error> {
        self.connection.as_ref().map(drop).map_err(Error::clone)
    }

    pub async fn run(&mut self, statement: &str, parameters: &[Value], rows: Rows) -> Result<Reply, Error> {
        let connection = self.connection.as_mut().map_err(|why| why.clone())?;
        self.is_busy = true;
        let statement = self.label.clone() + statement.trim_start_matches('\u{feff}');
        let result = gated(&self.gate, connection.run(&statement, parameters, rows)).await;
        self.note(result)
    }

    pub async fn call<T>(&mut self, errand: Errand<T>) -> Result<T, Error> {
        let connection = self.connection.as_mut().map_err(|why| why.clone())?;
        self.is_busy = true;
        let result = gated(&self.gate, errand(connection.as_mut())).await;
        self.note(result)
    }

    fn note<T>(&mut self, result: Result<T, Error>) -> Result<T, Error> {
        self.is_busy = result.as_ref().is_err_and(|error| error.aftermath == Aftermath::Busy);
        if let Err(error) = &result
            && error.aftermath != Aftermath::Usable
        {
            self.close(error.clone().after("the transaction was rolled back"));
        }
        result
    }

    /// No transaction may be open.
    pub async fn give_back(&mut self) {
        if let Ok(Ok(is_clean)) = timeout(ERRAND, self.call(|connection| connection.reset())).await
            && let Ok(connection) = std::mem::replace(&mut self.connection, Err(over()))
        {
            self.pool.put_idle(connection, (!is_clean).then_some(self.session));
        }
        self.close(over());
    }

    /// Later calls fail with `why`.
    pub fn close(&mut self, why: Error) {
        let permit = self.permit.take();
        if let Ok(connection) = std::mem::replace(&mut self.connection, Err(why)) {
            close(connection, self.is_busy, permit);
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.close(over());
    }
}

fn over() -> Error {
    Error::refused("the transaction is over")
}

async fn find(pool: &Pool, session: u64, gate: &Gate) -> Result<Box<dyn Connection>, Error> {
    while let Some(mut idle) = pool.take_idle(session) {
        if idle.since.elapsed() < FRESH {
            return Ok(idle.connection);
        }
        match timeout(ERRAND, idle.connection.ping()).await {
            Ok(Ok(())) => return Ok(idle.connection),
            Ok(Err(_)) => {}
            // The older ones would each take as long.
            Err(_) => pool.close_idle(|_| true),
        }
    }
    let connected = timeout(ERRAND, dialects::connect(&pool.address, pool.lease, gate)).await;
    let connected = connected.unwrap_or_else(|_| Err(Error::refused(format_args!("no answer in {ERRAND:?}"))));
    connected.map_err(|error| pool.address.mask(error).after("cannot connect"))
}

/// Asks the gate whenever `work` is about to go on, since any wait may have outlasted the lease.
async fn gated<T>(gate: &Gate, mut work: BoxFuture<'_, Result<T, Error>>) -> Result<T, Error> {
    let refusal = || Poll::Ready(Err(Error::abandoned("the host lost its lease")));
    poll_fn(|cx| if gate() { work.as_mut().poll(cx) } else { refusal() }).await
}
