//! One job with a schedule for each of very many keys.

use std::ops::Range;
use std::thread::sleep;
use std::time::{Duration, Instant};

use wasmcron_model::{Run, Status};

use super::lag::began;
use crate::api::Flood;
use crate::report::{Report, at_distance, time};
use crate::site::{Host, Site};
use crate::{Args, Result, SECOND, now, sleep_until, wait_until, whole_second};

const JOB: &str = "job-0";
const FEW: u32 = 1_000;
const MANY: u32 = 1_000_000;
const DUE_AT_ONCE: u32 = 100_000;
const UPSERTS_A_SECOND: u32 = 5_000;
const CLIENTS: u32 = 2;
const WATCHED: u32 = 10;
/// In MB. The allocator settles within this. Keeping 17 bytes for each of a million schedules exceeds it.
const MAX_GROWTH: f64 = 16.8;
/// In percent of a core.
const MAX_MORE_LOAD: f64 = 0.5;
const LOOKUP_WITHIN: Duration = Duration::from_millis(100);
const STARTED_WITHIN: Duration = Duration::from_secs(15);

pub fn many(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    let (few, many) = (args.scaled(FEW), args.scaled(MANY));
    for away in args.distances(store) {
        let mut site = Site::new(args, store, "noop")?.away(away)?;
        // The memory that the allocator keeps in reserve would hide what the host holds.
        site.variables = &[("MIMALLOC_ALLOW_THP", "0"), ("MIMALLOC_PURGE_DELAY", "0")];
        site.write_jobs(1, "")?;
        site.start_hosts(1, &[])?;
        site.wait_for_job(JOB, |_| true)?;
        // At many times of day, but not while they are watched.
        let hour = now().micros() / 3_600_000_000;
        let daily = |key: u32| format!("{} {} * * *", key % 60, (hour + 3 + i64::from(key) / 60 % 20) % 24);
        // A second host takes the requests, with the allocator's defaults, and leaves before the first is watched.
        let set = |site: &mut Site, keys: Range<u32>| -> Result<Duration> {
            let variables = std::mem::take(&mut site.variables);
            site.start_hosts(1, &[])?;
            site.wait_for_job(JOB, |_| true)?;
            let took = upsert(args, &site.hosts[1], keys, daily);
            site.hosts.remove(1).process.end(rustix::process::Signal::TERM);
            site.variables = variables;
            took
        };
        set(&mut site, 0..few)?;
        let (few_memory, few_load) = at_rest(&site.hosts[0])?;
        let rate = f64::from(many - few) / set(&mut site, few..many)?.as_secs_f64();
        let (many_memory, many_load) = at_rest(&site.hosts[0])?;

        let figure = |what: &str| at_distance(&format!("{many} keyed schedules: {what}"), away);
        let row = report.add(figure("upserts a second"), store, rate.round());
        row.target(UPSERTS_A_SECOND, rate >= UPSERTS_A_SECOND.into());
        let row = report.add(figure("memory"), store, format!("{many_memory:.0} MB, with {few}: {few_memory:.0}"));
        row.target("level", many_memory - few_memory <= MAX_GROWTH);
        let row = report.add(figure("idle"), store, format!("{many_load:.2}% of a core, with {few}: {few_load:.2}%"));
        row.target("level", many_load - few_load <= MAX_MORE_LOAD);
        let key = format!("customer-{}", many / 2);
        for (what, path) in [("lookup", format!("schedules/{key}")), ("why", format!("why?key={key}"))] {
            let asked = Instant::now();
            site.hosts[0].get(&format!("/api/v1/jobs/{JOB}/{path}"))?;
            let took = asked.elapsed();
            let row = report.add(figure(what), store, time(took));
            if away.is_zero() {
                row.target("100 ms", took <= LOOKUP_WITHIN);
            }
        }
    }
    Ok(())
}

/// Two hosts, which also hold a job that fires every second. A run has started when its handler has, by its own clock.
pub fn burst(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    let keys = args.scaled(DUE_AT_ONCE);
    for away in args.distances(store) {
        let mut site = Site::new(args, store, "stamp")?.away(away)?;
        site.write_tables(&format!(
            "[[job]]\nname = '{JOB}'\nhistory = {keys}\n[[job]]\nname = 'neighbour'\nschedule = '* * * * * *'"
        ))?;
        site.start_hosts(2, &[])?;
        site.wait_for_job(JOB, |_| true)?;
        let slot = whole_second(now()) + SECOND * (5 + keys / UPSERTS_A_SECOND);
        upsert(args, &site.hosts[0], 0..keys, |_| format!("@at {slot}"))?;
        if now() > slot {
            return Err("setting the schedules took until after their slot".into());
        }
        sleep_until(slot);
        wait_until("the runs to end", || {
            sleep(SECOND);
            site.metric(&format!("attempts_total{{job_name=\"{JOB}\"")).is_ok_and(|ran| ran >= keys.into())
        })?;
        sleep(SECOND * 2);

        let (runs, others): (Vec<Run>, Vec<Run>) = site.history(None)?.into_iter().partition(|row| row.job == JOB);
        if runs.len() != keys as usize || runs.iter().any(|row| row.attempts.len() != 1 || began(row).is_none()) {
            return Err(format!(
                "{keys} schedules left {} rows, or a run did not succeed at its first attempt",
                runs.len()
            )
            .into());
        }
        let lag = |row: &Run| began(row).map(|at| at.since(row.slot));
        let last = runs.iter().filter_map(lag).max().unwrap_or_default();
        let figure = |what: &str| at_distance(&format!("{keys} keyed schedules due at once: {what}"), away);
        report.add(figure("all started in"), store, time(last)).target("15 s", last <= STARTED_WITHIN);
        let meanwhile = Vec::from_iter(others.iter().filter(|row| row.last_slot >= slot));
        let skipped: u64 = meanwhile.iter().filter(|row| row.status == Status::Skipped).map(|row| row.count).sum();
        let latest = time(meanwhile.iter().copied().filter_map(lag).max().unwrap_or_default());
        let row = report.add(figure("another job"), store, format!("{skipped} slots skipped, at most {latest} late"));
        row.target("none skipped", skipped == 0 && !meanwhile.is_empty());
    }
    Ok(())
}

fn upsert(args: &Args, host: &Host, keys: Range<u32>, schedule: impl Fn(u32) -> String + Sync) -> Result<Duration> {
    let item = |key| format!(r#"{{"key":"customer-{key}","schedule":"{}","input":{key}}}"#, schedule(key));
    // This route takes only arrays, and a batch of one would go as an object.
    Flood { clients: CLIENTS, batch: args.batch.max(2) }.post(host, &format!("/jobs/{JOB}/schedules"), keys, item)
}

/// The host's own memory in MB, and its load in percent of a core.
fn at_rest(host: &Host) -> Result<(f64, f64)> {
    sleep(SECOND * 3);
    let before = host.process.cpu_time()?;
    sleep(SECOND * WATCHED);
    let load = 100.0 * host.process.cpu_time()?.saturating_sub(before).div_duration_f64(SECOND * WATCHED);
    Ok((host.process.memory("RssAnon:")?, load))
}
