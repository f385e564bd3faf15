//! The markers of exactly-once steps: a row for each run and step, which commits together with the step's writes.
//!
//! The marker is the transaction's first write. A second attempt's insert waits for that transaction, and then either
//! finds the row or takes its place.

use crate::address::Dialect;
use crate::bounds::{KEEP_STEPS, STEP_BYTES};
use crate::error::Aftermath;
use crate::loan::Loan;
use crate::transaction::Transaction;
use crate::{Caller, Error, Rows, Value};

/// An attempt prunes before its first step and after each so many, and removes up to twice as many markers.
pub const STEPS_PER_PRUNING: u64 = 100;
const CENTURY_SECONDS: u64 = 100 * 365 * 86_400;

struct Sql {
    /// One statement, so that it is atomic everywhere. The unique key is the index for pruning.
    create: &'static str,
    insert: &'static str,
    now: &'static str,
}

fn sql(dialect: Dialect) -> Sql {
    match dialect {
        Dialect::Postgres => Sql {
            create: "CREATE TABLE IF NOT EXISTS wasmcron_steps (run text, step text, job text NOT NULL, \
                     keep_until timestamptz NOT NULL, PRIMARY KEY (run, step), UNIQUE (keep_until, run, step))",
            insert: "INSERT INTO wasmcron_steps (run, step, job, keep_until) \
                     VALUES ($1, $2, $3, now() + make_interval(secs => $4)) ON CONFLICT DO NOTHING",
            now: "now()",
        },
        // Binary keys, because the collations ignore case or trailing blanks.
        Dialect::MySql => Sql {
            create: "CREATE TABLE IF NOT EXISTS wasmcron_steps (run varbinary(128), step varbinary(256), \
                     job varbinary(128) NOT NULL, keep_until datetime NOT NULL, PRIMARY KEY (run, step), \
                     KEY (keep_until)) ENGINE = InnoDB",
            insert: "INSERT IGNORE INTO wasmcron_steps (run, step, job, keep_until) \
                     VALUES (?, ?, ?, utc_timestamp() + INTERVAL ? SECOND)",
            now: "utc_timestamp()",
        },
        Dialect::Sqlite => Sql {
            create: "CREATE TABLE IF NOT EXISTS wasmcron_steps (run text, step text, job text NOT NULL, \
                     keep_until timestamp NOT NULL, PRIMARY KEY (run, step), UNIQUE (keep_until, run, step)) \
                     WITHOUT ROWID",
            insert: "INSERT INTO wasmcron_steps (run, step, job, keep_until) \
                     VALUES (?, ?, ?, datetime('now', ? || ' seconds')) ON CONFLICT DO NOTHING",
            now: "datetime('now')",
        },
    }
}

pub fn check_name(step: &str) -> Result<(), Error> {
    if (1..=STEP_BYTES).contains(&step.len()) && !step.contains(char::is_control) {
        return Ok(());
    }
    Err(Error::refused(format_args!("a step's name must have 1 to {STEP_BYTES} bytes and no control character")))
}

/// Creates the table if need be, and prunes it. This comes before the transaction, which MySQL would commit here.
pub async fn tidy(loan: &mut Loan, caller: &Caller) -> Result<(), Error> {
    let Sql { create, now, .. } = sql(loan.dialect());
    // Looking first needs no right to create, and takes no lock for which an open step could make it wait.
    let (run, limit) = (loan.dialect().placeholder(1), 2 * STEPS_PER_PRUNING);
    let look = format!("SELECT run, step FROM wasmcron_steps WHERE keep_until < {now} AND run <> {run} LIMIT {limit}");
    let run = [Value::Text(caller.run.clone())];
    let expired = match loan.run(&look, &run, Rows::Keep).await {
        Err(error) if error.aftermath == Aftermath::Usable => {
            // Of two that create it at once, one may fail. The table is there all the same.
            let created = loan.run(create, &[], Rows::Discard).await;
            loan.run(&look, &run, Rows::Keep).await.map_err(|error| {
                let why = created.err().unwrap_or(error);
                let fix = "let this user create it, or grant SELECT, INSERT and DELETE on it once you have run";
                Error::refused(format_args!("steps need the table wasmcron_steps: {why}; {fix}: {create}"))
            })?
        }
        found => found?,
    };
    if expired.values.is_empty() {
        return Ok(());
    }
    let place = |number| loan.dialect().placeholder(number);
    let keys = (1..=expired.values.len()).step_by(2).map(|n| format!("run = {} AND step = {}", place(n), place(n + 1)));
    let delete = format!("DELETE FROM wasmcron_steps WHERE {}", keys.collect::<Vec<_>>().join(" OR "));
    if let Err(error) = loan.run(&delete, &expired.values, Rows::Discard).await {
        tracing::warn!(job = caller.job, %error, "cannot prune wasmcron_steps");
    }
    loan.check()
}

/// Whether the step is still to be done.
pub async fn mark(transaction: &mut Transaction, caller: &Caller, step: &str) -> Result<bool, Error> {
    let text = |text: &str| Value::Text(text.to_owned());
    let seconds = Value::Integer(caller.keep_steps.max(KEEP_STEPS).as_secs().min(CENTURY_SECONDS) as i64);
    let marker = [text(&caller.run), text(step), text(&caller.job), seconds];
    let inserted = transaction.run(sql(transaction.pool.address.dialect()).insert, &marker, Rows::Discard).await;
    transaction.step = Some(step.to_owned());
    Ok(inserted.map_err(|error| error.after("cannot write the step's marker to wasmcron_steps"))?.changed > 0)
}
