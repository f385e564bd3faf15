//! How many runs a second two hosts sustain, with jobs that fire every second and do nothing.

use std::collections::HashMap;
use std::ops::Range;

use wasmcron_model::{Outcome, Run, Time};

use crate::report::{Curve, Report};
use crate::site::Site;
use crate::{Args, Result, SECOND, bullmq, now, sleep_until, wait_until, whole_second};

pub const WARM_UP: u32 = 5;
const MEASURED: u32 = 10;
/// The first numbers of jobs. From the last on, they grow by `STEP`.
const LADDER: [u32; 7] = [500, 1_000, 2_500, 5_000, 7_500, 10_000, 15_000];
/// Every store keeps up with this many, so wasmcron starts here.
const SURE: u32 = 5_000;
const STEP: u32 = 2_500;

pub fn measure(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    let mut is_exact = true;
    let mut ours = |jobs| -> Result<(u32, f64)> {
        let load = Load::run(args, store, "noop", 2, jobs, MEASURED)?;
        is_exact &= load.is_exact()?;
        let attempts = load.rows.iter().flat_map(|row| &row.attempts);
        let runs = attempts.filter(|attempt| attempt.ended.is_some_and(|ended| load.window.contains(&ended))).count();
        Ok((runs as u32 / MEASURED, load.memory))
    };
    let points = climb(args, "wasmcron", SURE, |jobs| Ok(ours(jobs)?.0))?;
    let rate = top(&points);
    if args.jobs.is_empty() {
        let jobs = 2 * rate.next_multiple_of(500);
        let (runs, memory) = ours(jobs)?;
        report.add(format!("runs a second, overloaded by {jobs} jobs"), store, format!("{runs}, in {memory:.0} MB"));
    }
    report.add("each slot once, no lease lost", store, is_exact).target("always", is_exact);
    report.curves.push(Curve { store: store.split(':').next().unwrap_or_default().into(), is_peer: false, points });
    if !bullmq::takes_part(args, store) {
        report.add("runs a second", store, rate);
        return Ok(());
    }

    let theirs = |jobs, repeat| Ok(bullmq::lags(store, jobs, repeat, WARM_UP, MEASURED)?.len() as u32 / MEASURED);
    let points = climb(args, "BullMQ", 0, |jobs| theirs(jobs, "pattern"))?;
    let (peer, times) = (top(&points), if store == "redis" { 8.0 } else { 30.0 });
    let ratio = f64::from(rate) / f64::from(peer);
    let row = report.add("runs a second", store, format!("{rate}, {ratio:.1}x"));
    row.peer(Some(peer)).target(format!("{times}x"), ratio >= times);
    let without_cron = theirs(2 * peer, "every")?;
    report.add("the same with `every: 1000` in BullMQ", store, rate).peer(Some(without_cron));
    report.curves.push(Curve { store: store.into(), is_peer: true, points });
    Ok(())
}

/// Tries more and more jobs, until twice in a row a tenth of the slots goes without a run. Once may be a stall.
fn climb(args: &Args, who: &str, first: u32, mut rate: impl FnMut(u32) -> Result<u32>) -> Result<Vec<(u32, u32)>> {
    let ladder = LADDER.into_iter().chain((1..).map(|rung| LADDER[LADDER.len() - 1] + rung * STEP));
    let ladder = ladder.skip_while(|jobs| *jobs < first);
    let is_behind = |(jobs, runs): &(u32, u32)| *runs < jobs / 10 * 9;
    let mut points = Vec::new();
    for jobs in args.jobs.iter().copied().chain(ladder.take_while(|_| args.jobs.is_empty())) {
        let runs = rate(jobs)?;
        eprintln!("{who}, {jobs} jobs: {runs} runs a second");
        points.push((jobs, runs));
        if args.jobs.is_empty() && points.last_chunk::<2>().is_some_and(|last| last.iter().all(is_behind)) {
            break;
        }
    }
    Ok(points)
}

fn top(points: &[(u32, u32)]) -> u32 {
    points.iter().map(|(_, runs)| *runs).max().unwrap_or(0)
}

/// What became of jobs that fired every second, until their schedule ended with the window.
pub struct Load {
    pub site: Site,
    pub window: Range<Time>,
    pub rows: Vec<Run>,
    jobs: u32,
    /// The most that a host has held, in MB.
    memory: f64,
}

impl Load {
    pub fn run(args: &Args, store: &str, handler: &str, hosts: usize, jobs: u32, seconds: u32) -> Result<Load> {
        let mut site = Site::new(args, store, handler)?;
        let from = whole_second(now()) + SECOND * (2 + jobs / 10_000 + WARM_UP);
        let window = from..from + SECOND * seconds;
        site.write_jobs(jobs, &format!("schedule = '* * * * * *'\nends = '{}'", window.end - SECOND))?;
        site.start_hosts(hosts, &[])?;
        sleep_until(window.end);
        let peaks = site.hosts.iter().map(|host| host.process.memory("VmHWM:")).collect::<Result<Vec<f64>>>()?;
        wait_until("the last runs to end", || site.is_idle().unwrap_or(false))?;
        let rows = site.history(None)?;
        Ok(Load { site, window, rows, jobs, memory: peaks.into_iter().fold(0.0, f64::max) })
    }

    /// Whether each slot is in exactly one row, and the hosts ran a handler exactly as often as the rows say.
    pub fn is_exact(&self) -> Result<bool> {
        let mut slots = HashMap::<&str, Vec<Time>>::new();
        for row in &self.rows {
            slots.entry(&row.job).or_default().extend((0..row.count as u32).map(|index| row.slot + SECOND * index));
        }
        slots.values_mut().for_each(|slots| slots.sort_unstable());
        let is_unbroken = |slots: &Vec<Time>| {
            slots.windows(2).all(|pair| pair[0] + SECOND == pair[1])
                && slots.last() == Some(&(self.window.end - SECOND))
        };
        let ran_once = |row: &&Run| matches!(&row.attempts[..], [attempt] if attempt.outcome == Outcome::Succeeded);
        let recorded = self.rows.iter().filter(ran_once).count() as f64;
        let [ran, leases_lost] = self.site.metrics(["attempts_total", "leases_lost_total"])?;
        Ok(slots.len() == self.jobs as usize
            && slots.values().all(is_unbroken)
            && ran == recorded
            && leases_lost == 0.0)
    }
}
