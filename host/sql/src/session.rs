//! One attempt's use of databases.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use wasmcron_trace::CallSpan;

use crate::address::Dialect;
use crate::bounds::TRANSACTIONS;
use crate::cursor::{Cursors, Opened, Running};
use crate::loan::Loan;
use crate::pool::{Need, Pool};
use crate::statement::{self, Kind};
use crate::steps::{self, STEPS_PER_PRUNING};
use crate::transaction::Transaction;
use crate::{Caller, Error, Pools, Reply, Rows, Value, leftovers};

/// Where a statement runs.
#[derive(Clone, Copy)]
pub enum On<'a> {
    /// The statement runs by itself, on the database at this URL.
    Url(&'a str),
    Transaction(u32),
}

/// Dropping it, or a call in progress, rolls back what is open and stops what is running. It needs a tokio runtime.
pub struct Session {
    id: u64,
    pools: Pools,
    caller: Caller,
    used: Vec<Used>,
    open: BTreeMap<u32, Transaction>,
    last_number: u32,
    cursors: Cursors,
}

struct Used {
    pool: Arc<Pool>,
    /// The database's name in spans.
    name: Option<String>,
    steps_begun: u64,
    may_have_leftovers: bool,
}

impl Session {
    pub fn new(pools: Pools, caller: Caller) -> Session {
        static IDS: AtomicU64 = AtomicU64::new(0);
        let id = IDS.fetch_add(1, Ordering::Relaxed);
        let cursors = Cursors::new(pools.disk.clone());
        Session { id, pools, caller, used: Vec::new(), open: BTreeMap::new(), last_number: 0, cursors }
    }

    pub async fn run(&mut self, on: On<'_>, statement: &str, parameters: &[Value], rows: Rows) -> Result<Reply, Error> {
        let span = self.span(on, statement);
        end(span, self.run_whole(on, statement, parameters, rows).await)
    }

    async fn run_whole(
        &mut self,
        on: On<'_>,
        statement: &str,
        parameters: &[Value],
        rows: Rows,
    ) -> Result<Reply, Error> {
        check(parameters)?;
        self.make_way(on, statement).await?;
        let url = match on {
            On::Url(url) => url,
            On::Transaction(number) => {
                return self.open.get_mut(&number).ok_or_else(not_open)?.run(statement, parameters, rows).await;
            }
        };
        let kind = statement::judge(statement, self.used(url)?.pool.address.dialect(), false)?;
        run_alone(self.borrow(url).await?, kind, statement, parameters, rows).await
    }

    /// Like `run`, for a result of any length. The attempt may run other statements while the cursor is open.
    pub async fn open_cursor(
        &mut self,
        on: On<'_>,
        statement: String,
        parameters: Vec<Value>,
    ) -> Result<Opened, Error> {
        let span = self.span(on, &statement);
        end(span, self.run_to_first_rows(on, statement, parameters).await)
    }

    async fn run_to_first_rows(
        &mut self,
        on: On<'_>,
        statement: String,
        parameters: Vec<Value>,
    ) -> Result<Opened, Error> {
        check(&parameters)?;
        self.cursors.check_room()?;
        self.make_way(on, &statement).await?;
        let url = match on {
            On::Url(url) => url,
            On::Transaction(number) => {
                let transaction = self.open.get_mut(&number).ok_or_else(not_open)?;
                let running = Running::new(false, |rows| transaction.run(&statement, &parameters, rows));
                return self.cursors.open_whole(running).await;
            }
        };
        let pool = self.used(url)?.pool.clone();
        let dialect = pool.address.dialect();
        let kind = statement::judge(&statement, dialect, false)?;
        let loan = self.borrow(url).await?;
        // A statement that is left running must not keep the attempt's later ones waiting, for a lock or a connection.
        // On SQLite even a reader does that to a commit.
        let is_paced = statement::only_reads(&statement, dialect)
            && !self.cursors.hold(&pool)
            && !(dialect == Dialect::Sqlite && self.has_transaction_on(&pool));
        let run = |rows| async move { run_alone(loan, kind, &statement, &parameters, rows).await };
        let running = Running::new(is_paced, run);
        if is_paced { self.cursors.open_paced(running, pool).await } else { self.cursors.open_whole(running).await }
    }

    /// The next rows. At the end there are none. The end or an error closes the cursor.
    pub async fn fetch(&mut self, cursor: u32) -> Result<Vec<Value>, Error> {
        self.cursors.fetch(cursor).await
    }

    /// Stops its statement, if that is still running.
    pub fn close_cursor(&mut self, cursor: u32) {
        self.cursors.close(cursor);
    }

    /// Returns the transaction's number, from 1.
    pub async fn begin(&mut self, url: &str) -> Result<u32, Error> {
        self.check_room()?;
        let span = self.span(On::Url(url), "BEGIN");
        let transaction = end(span, async { Transaction::begin(self.borrow(url).await?).await }.await)?;
        Ok(self.keep(transaction))
    }

    /// Opens a transaction that holds the step's marker, unless the run has already committed that step.
    pub async fn once(&mut self, url: &str, step: &str) -> Result<Option<u32>, Error> {
        let span = self.span(On::Url(url), "BEGIN");
        end(span, self.begin_step(url, step).await)
    }

    async fn begin_step(&mut self, url: &str, step: &str) -> Result<Option<u32>, Error> {
        steps::check_name(step)?;
        self.check_room()?;
        let pool = self.used(url)?.pool.clone();
        if self.open.values().any(|open| Arc::ptr_eq(&open.pool, &pool) && open.step.as_deref() == Some(step)) {
            return Err(Error::refused(format_args!("the step {step:?} is open already, and would wait for itself")));
        }
        let mut loan = self.borrow(url).await?;
        if self.used(url)?.steps_begun % STEPS_PER_PRUNING == 0 {
            steps::tidy(&mut loan, &self.caller).await?;
        }
        self.used(url)?.steps_begun += 1;
        let mut transaction = Transaction::begin(loan).await?;
        if steps::mark(&mut transaction, &self.caller, step).await? {
            return Ok(Some(self.keep(transaction)));
        }
        transaction.rollback().await;
        Ok(None)
    }

    /// The transaction is over afterwards, whatever the result.
    pub async fn commit(&mut self, number: u32) -> Result<(), Error> {
        let span = self.span(On::Transaction(number), "COMMIT");
        end(span, self.open.remove(&number).ok_or_else(not_open)?.commit().await)
    }

    /// Does nothing if the transaction is over.
    pub async fn rollback(&mut self, number: u32) {
        let span = self.span(On::Transaction(number), "ROLLBACK");
        if let Some(transaction) = self.open.remove(&number) {
            transaction.rollback().await;
        }
        span.end(None);
    }

    /// A call that reaches no database has no span.
    fn span(&mut self, on: On<'_>, statement: &str) -> CallSpan {
        let mut start = || {
            let attempt = self.caller.trace.as_ref()?.span.clone();
            let pool = self.pool(on).ok()?;
            let name = self.used.iter().find(|used| Arc::ptr_eq(&used.pool, &pool))?.name.as_ref()?;
            let dialect = pool.address.dialect();
            Some(attempt.sql(&statement::verb(statement, dialect), dialect.system(), name))
        };
        start().unwrap_or_default()
    }

    fn pool(&mut self, on: On<'_>) -> Result<Arc<Pool>, Error> {
        Ok(match on {
            On::Url(url) => self.used(url)?.pool.clone(),
            On::Transaction(number) => self.open.get(&number).ok_or_else(not_open)?.pool.clone(),
        })
    }

    /// A statement such as `ALTER` would wait for the attempt's own `SELECT`, which goes on only when it is fetched. So
    /// that `SELECT` first runs to its end.
    async fn make_way(&mut self, on: On<'_>, statement: &str) -> Result<(), Error> {
        let pool = self.pool(on)?;
        if self.cursors.hold(&pool) && statement::locks_tables(statement, pool.address.dialect()) {
            self.cursors.release(&pool).await;
        }
        Ok(())
    }

    fn used(&mut self, url: &str) -> Result<&mut Used, Error> {
        let pool = self.pools.get(url)?;
        let at = self.used.iter().position(|used| Arc::ptr_eq(&used.pool, &pool)).unwrap_or_else(|| {
            let name = self.caller.trace.as_ref().and_then(|trace| trace.names.get(url).cloned());
            self.used.push(Used { pool, name, steps_begun: 0, may_have_leftovers: self.caller.attempt > 1 });
            self.used.len() - 1
        });
        Ok(&mut self.used[at])
    }

    async fn borrow(&mut self, url: &str) -> Result<Loan, Error> {
        let pool = self.used(url)?.pool.clone();
        if pool.address.dialect() == Dialect::Sqlite {
            // A statement that is still reading would keep the next one from writing.
            self.cursors.release(&pool).await;
        }
        let has_one = self.has_transaction_on(&pool) || self.cursors.hold(&pool);
        let mut loan =
            Loan::take(pool, self.id, &self.caller, if has_one { Need::Further } else { Need::First }).await?;
        if mem::take(&mut self.used(url)?.may_have_leftovers) {
            leftovers::end(&mut loan, &self.caller).await?;
        }
        Ok(loan)
    }

    fn has_transaction_on(&self, pool: &Arc<Pool>) -> bool {
        self.open.values().any(|open| Arc::ptr_eq(&open.pool, pool))
    }

    fn check_room(&self) -> Result<(), Error> {
        if self.open.len() < TRANSACTIONS {
            return Ok(());
        }
        Err(Error::refused(format_args!("an attempt may have {TRANSACTIONS} transactions open; end one first")))
    }

    fn keep(&mut self, transaction: Transaction) -> u32 {
        self.last_number = self.last_number % u32::MAX + 1;
        self.open.insert(self.last_number, transaction);
        self.last_number
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.used.iter().for_each(|used| used.pool.close_idle(|idle| idle.owner == Some(self.id)));
    }
}

fn end<T>(span: CallSpan, result: Result<T, Error>) -> Result<T, Error> {
    span.end(result.as_ref().err().map(Error::kind));
    result
}

fn check(parameters: &[Value]) -> Result<(), Error> {
    let mut numbered = parameters.iter().zip(1..);
    numbered.try_for_each(|(value, number)| value.check().map_err(|e| e.after(format_args!("parameter {number}"))))
}

/// Runs a statement that commits by itself.
async fn run_alone(
    mut loan: Loan,
    kind: Kind,
    statement: &str,
    parameters: &[Value],
    rows: Rows,
) -> Result<Reply, Error> {
    let result = loan.run(statement, parameters, rows).await;
    if kind != Kind::Indirect {
        loan.give_back().await;
    }
    result
}

fn not_open() -> Error {
    Error::refused("the transaction is over")
}
