//! One host, and one job with few and then with many runs pending.

use std::fs;
use std::time::Instant;

use crate::report::Report;
use crate::site::{OUT, Site};
use crate::{Args, Result, wait_until};

const FEW: u64 = 1_000;
const MANY: u64 = 100_000;
/// The shards of `fill`, and the most that each enqueues in one attempt.
const FILLERS: u64 = 50;
const FILL_AT_ONCE: u64 = 100;
/// Each figure is the median of this many rounds, of this many runs.
const ROUNDS: usize = 7;
const RUNS: u64 = 200;
const MAX_RATIO: f64 = 2.0;
/// In MB. The allocator settles within this. Keeping 85 bytes for each of 100,000 runs exceeds it.
const MAX_GROWTH: f64 = 8.4;
/// SQLite's page caches are in the host, and fill up to this as its file grows.
const SQLITE_CACHES: f64 = 16.8;

/// In milliseconds a run.
struct Costs {
    trigger: f64,
    enqueue: f64,
    claim: f64,
}

pub fn measure(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    let jobs = format!(
        "[[job]]\nname = 'order'\nargs = ['until-file:go', 'append:end']\nhistory = {RUNS}
         [[job]]\nname = 'feed'\nargs = ['repeat:{RUNS}:enqueue:order,input={{n}}']\nallow.jobs = ['order']
         [[job]]\nname = 'fill'\nargs = ['repeat:{{input}}:enqueue:order,input={{n}},in=86400000']
         shards = {FILLERS}\nallow.jobs = ['order']"
    );
    let mut site = Site::new(args, store, "probe")?;
    // Or the memory that the allocator keeps in reserve, 2 MB at a time, would hide what the host holds.
    site.variables = &[("MIMALLOC_ALLOW_THP", "0"), ("MIMALLOC_PURGE_DELAY", "0")];
    site.write_tables(&jobs.replace("[[job]]", &format!("[[job]]\n{OUT}")))?;
    site.start_hosts(1, &[])?;
    site.wait_for_job("order", |_| true)?;
    site.wait_for_job("feed", |_| true)?;
    site.wait_for_job("fill", |_| true)?;

    let mut pending = 0;
    let mut at = |level: u64| -> Result<(Costs, f64)> {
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
        Ok((costs, site.hosts[0].process.memory("RssAnon:")?))
    };
    let ((few, few_memory), (many, many_memory)) = (at(FEW)?, at(MANY)?);

    let figure = |what| format!("{FEW} and {MANY} runs pending: {what}");
    let rows = [
        ("trigger", few.trigger, many.trigger),
        ("enqueue", few.enqueue, many.enqueue),
        ("run", few.claim, many.claim),
    ];
    for (what, few, many) in rows {
        report.add(figure(what), store, format!("{few:.1} and {many:.1} ms")).target("2x", many <= few * MAX_RATIO);
    }
    let allowed = MAX_GROWTH + if store.starts_with("sqlite") { SQLITE_CACHES } else { 0.0 };
    let row = report.add(figure("memory"), store, format!("{few_memory:.0} and {many_memory:.0} MB"));
    row.target("level", many_memory - few_memory <= allowed);
    Ok(())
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
