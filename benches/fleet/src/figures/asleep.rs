//! Very many attempts at once on one host, each asleep for longer than the lease.

use std::time::Duration;

use wasmcron_model::Status;

use super::lag::began;
use crate::report::{Report, time};
use crate::site::Site;
use crate::{Args, Result, SECOND, now, sleep_until, wait_until, whole_second};

const ASLEEP: u32 = 20;

pub fn measure(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    for jobs in [1_000, 10_000] {
        let mut site = Site::new(args, store, "stamp")?;
        let slot = whole_second(now()) + SECOND * 5;
        site.write_jobs(jobs, &format!("schedule = '@at {slot}'\nargs = ['{ASLEEP}']"))?;
        site.start_hosts(1, &["--concurrency", &jobs.to_string()])?;
        sleep_until(slot + SECOND * ASLEEP);
        wait_until("the runs to end", || site.is_idle().unwrap_or(false))?;

        let rows = site.history(Some(Status::Succeeded))?;
        let last = rows.iter().filter_map(began).max().map_or(Duration::MAX, |began| began.since(slot));
        let [ran, leases_lost] = site.metrics(["attempts_total", "leases_lost_total"])?;
        let is_met =
            rows.len() == jobs as usize && ran == f64::from(jobs) && last < SECOND * ASLEEP && leases_lost == 0.0;
        let figures = format!("all start in {}, {:.0} MB", time(last), site.hosts[0].process.memory("VmHWM:")?);
        report.add(format!("{jobs} attempts asleep"), store, figures).target("all run, lease kept", is_met);
    }
    Ok(())
}
