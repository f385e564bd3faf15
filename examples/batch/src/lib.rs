//! A batch with one shard for each region.
//!
//! Each shard adds up the orders in its region's file, a page at a time. After a page it saves its sums as its
//! checkpoint and asks for more, so every page has a fresh sandbox, with the whole of `timeout` and `limits`. If a host
//! dies, only its shards move, and each repeats one page at most.

use std::fs;

use serde::{Deserialize, Serialize};
use wasmcron_sdk::{Context, Error, Result, warn};

wasmcron_sdk::handler!(run);

const PAGE_ROWS: usize = 10;

#[derive(Default, Serialize, Deserialize)]
struct Sums {
    done: u64,
    failed: u64,
    cents: u64,
}

fn run(ctx: Context) -> Result<String> {
    let region = ctx.parameter().ok_or_else(|| Error::no_retry("list the regions in the job file's `shards`"))?;
    let path = format!("/in/{region}.csv");
    let orders = fs::read_to_string(&path).map_err(|error| format!("cannot read {path}: {error}"))?;
    let total = orders.lines().count() as u64;

    let mut sums: Sums = match ctx.checkpoint().get()? {
        Some(saved) => serde_json::from_slice(&saved)?,
        None => Sums::default(),
    };
    for row in orders.lines().skip((sums.done + sums.failed) as usize).take(PAGE_ROWS) {
        if let Some(cents) = amount(row) {
            sums.done += 1;
            sums.cents += cents;
        } else {
            warn!("{path}: {row:?} has no amount");
            sums.failed += 1;
        }
        ctx.progress().report(sums.done, sums.failed, Some(total));
    }

    if sums.done + sums.failed < total {
        ctx.checkpoint().set(serde_json::to_vec(&sums)?)?;
        ctx.progress().more();
    }
    Ok(format!("{region}: {} orders, {} cents", sums.done, sums.cents))
}

/// A row is `order,cents`.
fn amount(row: &str) -> Option<u64> {
    row.split_once(',')?.1.trim().parse().ok()
}
