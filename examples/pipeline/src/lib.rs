//! Four jobs that run after each other, and pass on their results.
//!
//! The input of a job with `after` is a JSON object. For each job before it, that holds its result as a string, or a
//! list of them if it has shards. Results are small: for more than 64 KiB, return where the data is.

use std::collections::BTreeMap;
use std::fs;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wasmcron_sdk::{Context, Error, Result};

wasmcron_sdk::handler!(run);

#[derive(Serialize, Deserialize)]
struct Sale {
    product: String,
    cents: u64,
}

#[derive(Deserialize)]
struct AfterExtract {
    extract: String,
}

#[derive(Deserialize)]
struct BeforeReport {
    revenue: Vec<String>,
    bestseller: String,
}

fn run(ctx: Context) -> Result<String> {
    match ctx.job().as_str() {
        "extract" => extract(),
        "revenue" => revenue(ctx),
        "bestseller" => bestseller(ctx),
        "report" => report(ctx),
        job => Err(Error::no_retry(format!("the pipeline has no stage {job:?}"))),
    }
}

fn extract() -> Result<String> {
    let sale = |row: &str| {
        let (product, cents) = row.split_once(',').ok_or_else(|| format!("{row:?} is not `product,cents`"))?;
        Ok(Sale { product: product.to_owned(), cents: cents.trim().parse()? })
    };
    let sales = fs::read_to_string("/in/sales.csv")?.lines().map(sale).collect::<Result<Vec<Sale>>>()?;
    Ok(serde_json::to_string(&sales)?)
}

/// All shards get the same input, and each takes its share.
fn revenue(ctx: Context) -> Result<String> {
    let share = sales(ctx)?.into_iter().skip(ctx.shard() as usize).step_by(ctx.shards() as usize);
    Ok(share.map(|sale| sale.cents).sum::<u64>().to_string())
}

fn bestseller(ctx: Context) -> Result<String> {
    let mut sold: BTreeMap<String, u32> = BTreeMap::new();
    for sale in sales(ctx)? {
        *sold.entry(sale.product).or_default() += 1;
    }
    Ok(sold.into_iter().max_by_key(|(_, count)| *count).map_or("nothing".to_owned(), |(product, _)| product))
}

fn report(ctx: Context) -> Result<String> {
    let BeforeReport { revenue, bestseller } = results(ctx)?;
    let cents: u64 = revenue.iter().map(|share| share.parse::<u64>()).sum::<Result<_, _>>()?;
    Ok(format!("{cents} cents in all; {bestseller} sold most often"))
}

fn sales(ctx: Context) -> Result<Vec<Sale>> {
    let AfterExtract { extract } = results(ctx)?;
    Ok(serde_json::from_str(&extract)?)
}

fn results<T: DeserializeOwned>(ctx: Context) -> Result<T> {
    let input = ctx.input().ok_or_else(|| Error::no_retry("this stage needs the earlier ones; trigger `extract`"))?;
    serde_json::from_str(&input).map_err(Error::no_retry)
}
