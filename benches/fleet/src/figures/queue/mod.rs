//! One job as an application's queue, beside Graphile Worker. Each figure is taken at every distance from the store.

pub mod drain;
pub mod enqueue;
pub mod outbox;
pub mod pickup;

use std::time::Duration;

use crate::api::Flood;
use crate::report::Report;
use crate::site::Site;
use crate::{Args, Result};

const JOB: &str = "job-0";
const TRIGGER: &str = "/jobs/job-0/trigger";
/// No row is pruned, since the peer prunes none.
const KEYS: &str = "overlap = 'allow'\nhistory = 10_000_000";
/// The clients that send batches, one for each core.
const BULK_CLIENTS: u32 = 2;

/// A distant store gets a fifth of the runs, which then take about as long.
fn runs_at(args: &Args, away: Duration, runs: u32) -> u32 {
    args.scaled(if away.is_zero() { runs } else { runs / 5 })
}

/// Hosts with one job that starts no run until it is resumed.
fn held_job(args: &Args, store: &str, away: Duration, hosts: usize, flags: &[&str]) -> Result<Site> {
    let mut site = Site::new(args, store, "noop")?.away(away)?;
    site.write_jobs(1, KEYS)?;
    site.start_hosts(hosts, flags)?;
    site.wait_for_job(JOB, |_| true)?;
    site.json(&["pause", JOB, "--hold"])?;
    Ok(site)
}

/// How long it takes to add the runs. It is an error if the job does not have exactly those afterwards.
fn fill(site: &Site, runs: u32, flood: Flood) -> Result<Duration> {
    let took = flood.post(&site.hosts[0], TRIGGER, 0..runs, |n| format!(r#"{{"input":{{"n":{n}}}}}"#))?;
    site.wait_for_job(JOB, |job| job["waiting"] == runs)?;
    Ok(took)
}

/// How long each side took for the same number of runs.
struct Race {
    runs: u32,
    ours: Duration,
    theirs: Option<Vec<Duration>>,
}

impl Race {
    /// `target` is a multiple of the peer's rate.
    fn report(self, report: &mut Report, figure: String, store: &str, target: Option<f64>) {
        let rate = |took: Duration| (f64::from(self.runs) / took.as_secs_f64()).round();
        let ours = rate(self.ours);
        let Some(theirs) = self.theirs.and_then(|times| times.first().copied()).map(rate) else {
            report.add(figure, store, ours);
            return;
        };
        let row = report.add(figure, store, format!("{ours}, {:.2}x", ours / theirs)).peer(Some(theirs));
        if let Some(target) = target {
            row.target(format!("{target}x"), ours >= theirs * target);
        }
    }
}
