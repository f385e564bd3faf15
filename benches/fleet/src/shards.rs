//! Where the shards of one run really go, before and after a host joins.

use std::collections::BTreeMap;
use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::site::Site;
use crate::{Args, Result, verdict};

const MAX_DEVIATION: f64 = 0.25;
/// For the hosts to learn of each other, which takes them two polls.
const SETTLE: Duration = Duration::from_secs(1);

pub fn measure(args: &Args) -> Result<bool> {
    let Args { hosts, shards, .. } = *args;
    let mut site = Site::new(args, &format!("[[job]]\nname = 'batch'\nargs = ['append:end']\nshards = {shards}"))?;
    (0..hosts).try_for_each(|_| site.start_host().map(drop))?;
    let (before, took) = run(&site)?;
    site.start_host()?;
    let (after, _) = run(&site)?;

    let share = |host: u32| before.values().filter(|owner| **owner == format!("host-{host}")).count();
    let shares: Vec<usize> = (0..hosts).map(share).collect();
    let even = f64::from(shards) / f64::from(hosts);
    let deviation = shares.iter().map(|share| (*share as f64 - even).abs() / even).fold(0.0, f64::max);
    let is_even = deviation <= MAX_DEVIATION;
    println!("\n{shards} shards on {hosts} hosts, in {took:.1?}: {shares:?}");
    println!("furthest from even: {:.1}%  {}", deviation * 100.0, verdict(is_even));
    let moved = before.iter().filter(|(shard, host)| after.get(shard) != Some(host)).count();
    println!("moved when one more host joined: {moved}, of at least {}", shards / (hosts + 1));
    Ok(is_even)
}

/// Each shard's host, as its handler wrote it down.
fn run(site: &Site) -> Result<(BTreeMap<u64, String>, Duration)> {
    site.wait_for_job("batch", |_| true)?;
    sleep(SETTLE);
    let began = Instant::now();
    site.json(&["trigger", "batch", "--wait"])?;
    let (took, journal) = (began.elapsed(), site.path("out/batch.jsonl"));
    let owner = |line: &str| {
        let record: Value = serde_json::from_str(line).ok()?;
        Some((record["shard"].as_u64()?, record["host"].as_str()?.to_owned()))
    };
    let owners = fs::read_to_string(&journal)?.lines().filter_map(owner).collect();
    fs::remove_file(journal)?;
    Ok((owners, took))
}
