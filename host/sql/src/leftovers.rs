//! Ends the statements that a run's earlier attempts left running.
//!
//! A server ends a silent transaction by itself, but not one whose statement is still at work for a host that has
//! died or frozen. So each statement carries a label, by which the next attempt finds it.

use crate::address::Dialect;
use crate::loan::Loan;
use crate::{Caller, Error, Rows, Value};

const POSTGRES: &str = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
    WHERE state = 'active' AND usename = session_user AND strpos(query, $1) = 1 AND query COLLATE \"C\" < $2";
const MYSQL: &str =
    "SELECT id FROM information_schema.processlist WHERE locate(?, info) = 1 AND CAST(info AS BINARY) < ?";

/// Fails only if the connection does: without this, the attempt merely waits longer.
pub async fn end(loan: &mut Loan, caller: &Caller) -> Result<(), Error> {
    if let Err(error) = try_to_end(loan, caller).await {
        tracing::warn!(job = caller.job, %error, "cannot end the SQL statements of earlier attempts");
    }
    loan.check()
}

async fn try_to_end(loan: &mut Loan, caller: &Caller) -> Result<(), Error> {
    let labels = [caller.start_of_label(), caller.label()].map(Value::Text);
    match loan.dialect() {
        Dialect::Postgres => drop(loan.run(POSTGRES, &labels, Rows::Discard).await?),
        Dialect::MySql => {
            for id in loan.run(MYSQL, &labels, Rows::Keep).await?.values {
                loan.run("KILL ?", &[id], Rows::Discard).await?;
            }
        }
        // SQLite's statements run inside their host.
        Dialect::Sqlite => {}
    }
    Ok(())
}
