//! How many requests the store gets for each run, as hosts are added.

use crate::report::Report;
use crate::site::Site;
use crate::{Args, Result, SECOND, now, sleep_until, whole_second};

const JOBS: u32 = 1_000;
const COUNTERS: [&str; 2] = ["store_request_duration_seconds_count", "attempts_total"];

pub fn measure(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    for hosts in [1, 3, 10] {
        let mut site = Site::new(args, store, "noop")?;
        site.write_jobs(JOBS, "schedule = '* * * * * *'")?;
        site.start_hosts(hosts, &[])?;
        site.wait_for_jobs(JOBS)?;
        // Between two slots.
        let from = whole_second(now()) + SECOND * 4 + SECOND / 2;
        sleep_until(from);
        let before = site.metrics(COUNTERS)?;
        sleep_until(from + SECOND * 10);
        let after = site.metrics(COUNTERS)?;
        let each = (after[0] - before[0]) / (after[1] - before[1]);
        report.add(format!("requests for each run, {JOBS} jobs, hosts: {hosts}"), store, format!("{each:.3}"));
    }
    Ok(())
}
