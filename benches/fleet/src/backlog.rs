//! One host, and one job with few and then with many runs pending.

use std::fs;
use std::time::Instant;

use crate::site::{Site, memory_mib, wait_until};
use crate::{Args, Result, verdict};

const FEW: u64 = 1_000;
/// The shards of `fill`, and the most that each enqueues in one attempt.
const FILLERS: u64 = 50;
const FILL_AT_ONCE: u64 = 100;
/// Each figure is the median of this many rounds, of this many runs.
const ROUNDS: usize = 7;
const RUNS: u64 = 200;
const MAX_RATIO: f64 = 2.0;
/// The allocator settles within this. Keeping 85 bytes for each of 100,000 runs exceeds it.
const MAX_GROWTH_MIB: f64 = 8.0;
/// SQLite's page caches are in the host, and fill up to this as its file grows.
const SQLITE_CACHES_MIB: f64 = 16.0;

/// In milliseconds a run.
struct Costs {
    trigger: f64,
    enqueue: f64,
    claim: f64,
}

pub fn measure(args: &Args) -> Result<bool> {
    let jobs = format!(
        "[[job]]\nname = 'order'\nargs = ['until-file:go', 'append:end']\nhistory = {RUNS}
         [[job]]\nname = 'feed'\nargs = ['repeat:{RUNS}:enqueue:order,input={{n}}']\nallow.jobs = ['order']
         [[job]]\nname = 'fill'\nargs = ['repeat:{{input}}:enqueue:order,input={{n}},in=86400000']
         shards = {FILLERS}\nallow.jobs = ['order']"
    );
    let mut site = Site::new(args, &jobs)?;
    let host = site.start_host()?;
    site.wait_for_job("order", |_| true)?;
    site.wait_for_job("feed", |_| true)?;
    site.wait_for_job("fill", |_| true)?;

    let mut pending = 0;
    let mut at = |level: u64| -> Result<(Costs, f64)> {
        eprintln!("measuring with {level} runs pending");
        while pending < level {
            let each = (level - pending).div_ceil(FILLERS).min(FILL_AT_ONCE);
            site.json(&["trigger", "fill", "--input", &each.to_string(), "--wait"])?;
            pending += each * FILLERS;
            site.wait_for_job("order", |job| job["waiting"] == pending)?;
        }
        let rounds = (0..ROUNDS).map(|_| round(&site, pending)).collect::<Result<Vec<Costs>>>()?;
        let median = |cost: fn(&Costs) -> f64| {
            let mut costs: Vec<f64> = rounds.iter().map(cost).collect();
            costs.sort_by(f64::total_cmp);
            costs[ROUNDS / 2]
        };
        let costs =
            Costs { trigger: median(|r| r.trigger), enqueue: median(|r| r.enqueue), claim: median(|r| r.claim) };
        Ok((costs, memory_mib(host, "RssAnon")?))
    };
    let ((few, few_mib), (many, many_mib)) = (at(FEW)?, at(args.pending)?);

    println!("{:<32}{FEW:>10}{:>10}", "runs pending", args.pending);
    let rows = [
        ("wasmcron trigger, ms", few.trigger, many.trigger),
        ("enqueue from a handler, ms", few.enqueue, many.enqueue),
        ("claim, run and record, ms", few.claim, many.claim),
    ];
    for (what, few, many) in rows {
        println!("{what:<32}{few:>10.2}{many:>10.2}  {:.2}x  {}", many / few, verdict(many <= few * MAX_RATIO));
    }
    let is_sqlite = args.store.as_ref().is_none_or(|store| store.starts_with("sqlite:"));
    let is_flat = many_mib - few_mib <= MAX_GROWTH_MIB + if is_sqlite { SQLITE_CACHES_MIB } else { 0.0 };
    println!(
        "{:<32}{few_mib:>10.1}{many_mib:>10.1}  {:+.1}  {}",
        "host memory, MiB",
        many_mib - few_mib,
        verdict(is_flat)
    );
    Ok(is_flat && rows.iter().all(|(_, few, many)| *many <= few * MAX_RATIO))
}

/// Lines up runs behind one that waits for a file, and then lets them through, one after the other.
fn round(site: &Site, pending: u64) -> Result<Costs> {
    let (gate, journal) = (site.path("out/go"), site.path("out/order.jsonl"));
    let trigger = millis(|| site.json(&["trigger", "order"]).map(drop))?;
    site.wait_for_job("order", |job| job["running"] == 1)?;
    let enqueue = millis(|| {
        site.json(&["trigger", "feed", "--wait"])?;
        site.wait_for_job("order", |job| job["waiting"] == pending + RUNS)
    })?;
    let claim = millis(|| {
        fs::write(&gate, "")?;
        let have_ended = |ends: String| ends.lines().count() as u64 > RUNS;
        wait_until("the runs to end", || fs::read_to_string(&journal).is_ok_and(have_ended))
    })?;
    site.wait_for_job("order", |job| job["running"] == 0)?;
    [gate, journal].iter().try_for_each(fs::remove_file)?;
    Ok(Costs { trigger, enqueue: enqueue / RUNS as f64, claim: claim / RUNS as f64 })
}

fn millis(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let began = Instant::now();
    work().map(|()| began.elapsed().as_secs_f64() * 1_000.0)
}
