//! A nightly billing run on Postgres that charges each customer exactly once, however many hosts die on the way.
//!
//! Each charge is a step: its writes commit together with a marker, and a later attempt of the run skips the steps that
//! have one. The checkpoint only spares that attempt from asking about them all.

use wasmcron_sdk::sql::Statements;
use wasmcron_sdk::{Context, Error, Result, info};

wasmcron_sdk::handler!(run);

const PAGE: u32 = 200;

fn run(ctx: Context) -> Result<String> {
    let db = ctx.database("billing");
    let mut last: i64 = ctx.checkpoint().parse()?.unwrap_or(0);
    info!("attempt {} starts after customer {last}", ctx.attempt());

    loop {
        let page: Vec<i64> =
            db.query("SELECT id FROM customers WHERE active AND id > $1 ORDER BY id LIMIT $2", (last, PAGE))?;
        if page.is_empty() {
            break;
        }
        for customer in page {
            if ctx.stopping() {
                // Returning `Ok` would end the run. An error hands it over to another host, at no cost in `retries`.
                return Err(Error::new(format!("the host is stopping after customer {last}")));
            }
            db.once(&format!("charge {customer}"), |tx| charge(ctx, tx, customer))?;
            last = customer;
        }
        ctx.checkpoint().set(last.to_string())?;
    }

    // A count in a variable would leave out what earlier attempts did.
    let (customers, cents): (u64, i64) =
        db.query_one("SELECT count(*), coalesce(sum(cents), 0) FROM charges WHERE run = $1", [ctx.run()])?;
    Ok(format!("charged {customers} customers {cents} cents"))
}

fn charge(ctx: Context, tx: &Statements, customer: i64) -> Result {
    let debit = "UPDATE customers SET balance_cents = balance_cents - daily_cents \
                 WHERE id = $1 AND active RETURNING daily_cents";
    // The customer may have left since the page was read.
    let Some(cents) = tx.query_optional::<i64>(debit, [customer])? else { return Ok(()) };
    tx.execute(
        "INSERT INTO charges (customer_id, cents, due_at, run) VALUES ($1, $2, $3, $4)",
        (customer, cents, ctx.slot_time(), ctx.run()),
    )?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use wasmcron_sdk::sql::Value::Integer;
    use wasmcron_sdk::testing::{Rows, TestHost};

    use super::*;

    #[test]
    fn a_retry_charges_only_those_who_are_left() {
        let has_failed = Cell::new(false);
        let host = TestHost::new().with_database("billing", move |sent| match (&sent.text[..9], &sent.parameters[0]) {
            ("SELECT id", Integer(0)) => Ok(Rows::new(&["id"]).row([1]).row([2])),
            ("SELECT id", _) => Ok(Rows::new(&["id"])),
            ("UPDATE cu", _) => Ok(Rows::new(&["daily_cents"]).row([150])),
            ("INSERT IN", Integer(2)) if !has_failed.replace(true) => Err(Error::new("the disk is full")),
            ("INSERT IN", _) => Ok(Rows::changed(1)),
            _ => Ok(Rows::new(&["count", "sum"]).row((2, 300))),
        });
        assert_eq!(host.run(run).unwrap_err().to_string(), "database billing: the disk is full");
        host.run(run).unwrap();

        let debits = host.committed().into_iter().filter(|sent| sent.text.starts_with("UPDATE"));
        assert_eq!(debits.flat_map(|sent| sent.parameters).collect::<Vec<_>>(), [Integer(1), Integer(2)]);
    }
}
