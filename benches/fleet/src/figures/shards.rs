//! Where the shards of one run really go, before and after a host joins.

use std::collections::BTreeMap;
use std::fs;
use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;

use crate::report::Report;
use crate::site::{OUT, Site};
use crate::{Args, Result};

const HOSTS: u32 = 10;
const SHARDS: u32 = 1_024;
const MAX_DEVIATION: f64 = 0.25;
/// For the hosts to learn of each other, which takes them two polls.
const SETTLE: Duration = Duration::from_secs(1);

pub fn measure(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    let mut site = Site::new(args, store, "probe")?;
    site.write_tables(&format!("[[job]]\nname = 'batch'\nargs = ['append:end']\nshards = {SHARDS}\n{OUT}"))?;
    site.start_hosts(HOSTS as usize, &[])?;
    let before = run(&site)?;
    site.start_hosts(1, &[])?;
    let after = run(&site)?;

    let shares = (0..HOSTS).map(|host| before.values().filter(|owner| **owner == format!("host-{host}")).count());
    let (least, most) = (shares.clone().min().unwrap_or(0), shares.max().unwrap_or(0));
    let even = f64::from(SHARDS) / f64::from(HOSTS);
    let is_even = [least, most].iter().all(|share| (*share as f64 - even).abs() <= even * MAX_DEVIATION);
    let row = report.add(format!("{SHARDS} shards on {HOSTS} hosts"), store, format!("{least} to {most} each"));
    row.target("within 25%", is_even);
    let moved = before.iter().filter(|(shard, host)| after.get(shard) != Some(host)).count();
    report.add("shards that move when a host joins", store, format!("{moved}; {} must", SHARDS / (HOSTS + 1)));
    Ok(())
}

/// Each shard's host, as its handler wrote it down.
fn run(site: &Site) -> Result<BTreeMap<u64, String>> {
    site.wait_for_job("batch", |_| true)?;
    sleep(SETTLE);
    site.json(&["trigger", "batch", "--wait"])?;
    let journal = site.path("out/batch.jsonl");
    let owner = |line: &str| {
        let record: Value = serde_json::from_str(line).ok()?;
        Some((record["shard"].as_u64()?, record["host"].as_str()?.to_owned()))
    };
    let owners = fs::read_to_string(&journal)?.lines().filter_map(owner).collect();
    fs::remove_file(journal)?;
    Ok(owners)
}
