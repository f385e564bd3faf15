//! An open transaction.
//!
//! The server ends one that has been silent for a lease, so a frozen host blocks nobody for longer. A live host keeps
//! speaking, however slow its handler is.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard};
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use crate::bounds::ERRAND;
use crate::error::Aftermath;
use crate::loan::Loan;
use crate::pool::Pool;
use crate::statement::{self, Kind};
use crate::{Error, Reply, Rows, Value};

pub struct Transaction {
    pub pool: Arc<Pool>,
    /// The step whose marker it holds.
    pub step: Option<String>,
    loan: Arc<Mutex<Loan>>,
    heartbeat: AbortHandle,
    /// After some errors MySQL and SQLite roll back by themselves, marker and all. So none is passed over.
    failure: Option<Error>,
}

impl Transaction {
    pub async fn begin(mut loan: Loan) -> Result<Transaction, Error> {
        loan.call(|connection| connection.begin()).await?;
        let (pool, loan) = (loan.pool.clone(), Arc::new(Mutex::new(loan)));
        let heartbeat = tokio::spawn(beat(loan.clone(), pool.lease)).abort_handle();
        Ok(Transaction { pool, step: None, loan, heartbeat, failure: None })
    }

    pub async fn run(&mut self, statement: &str, parameters: &[Value], rows: Rows) -> Result<Reply, Error> {
        let kind = statement::judge(statement, self.pool.address.dialect(), true)?;
        if let Some(failure) = self.failure.clone().filter(|_| kind != Kind::Recovery) {
            return Err(failure.after("the transaction can only be rolled back, after an earlier error"));
        }
        let result = InUse(self.loan.lock().await).0.run(statement, parameters, rows).await;
        self.failure = result.as_ref().err().cloned();
        result
    }

    pub async fn commit(mut self) -> Result<(), Error> {
        if let Some(failure) = self.failure.take() {
            self.rollback().await;
            return Err(failure.after("the transaction was rolled back, after an earlier error"));
        }
        let mut loan = self.loan.lock().await;
        loan.check()?;
        loan.call(|connection| connection.commit()).await.map_err(|error| match error.aftermath {
            Aftermath::Usable => error,
            _ => error.after("the transaction may or may not have committed"),
        })?;
        loan.give_back().await;
        Ok(())
    }

    pub async fn rollback(self) {
        let mut loan = self.loan.lock().await;
        if let Ok(Ok(())) = timeout(ERRAND, loan.call(|connection| connection.rollback())).await {
            loan.give_back().await;
        }
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.heartbeat.abort();
    }
}

/// Closes the connection if a statement is dropped midway, so that nothing can commit after it.
struct InUse<'a>(MutexGuard<'a, Loan>);

impl Drop for InUse<'_> {
    fn drop(&mut self) {
        if self.0.is_busy {
            self.0.close(Error::refused("the transaction was rolled back: one of its statements was stopped"));
        }
    }
}

async fn beat(loan: Arc<Mutex<Loan>>, lease: Duration) {
    loop {
        sleep(lease / 4).await;
        let mut loan = loan.lock().await;
        match timeout(lease.max(ERRAND), loan.call(|connection| connection.ping())).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => return loan.close(error.after("the transaction was rolled back")),
            Err(_) => return loan.close(Error::lost("no answer").after("the transaction was rolled back")),
        }
    }
}
