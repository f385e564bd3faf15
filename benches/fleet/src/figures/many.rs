//! One host with very many daily jobs that share a handler.

use std::thread::sleep;
use std::time::Instant;

use crate::report::{Report, time};
use crate::site::Site;
use crate::{Args, Result, SECOND, now};

const WATCHED: u32 = 20;

pub fn measure(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    for jobs in [10_000, 100_000] {
        let mut site = Site::new(args, store, "noop")?;
        // At many times of day, but not while they are watched.
        let hour = now().micros() / 3_600_000_000;
        let table = |job: i64| {
            format!(
                "[[job]]\nname = 'job-{job}'\nschedule = '{} {} * * *'\n",
                job % 60,
                (hour + 2 + job / 60 % 20) % 24
            )
        };
        site.write_tables(&(0..jobs.into()).map(table).collect::<String>())?;
        let began = Instant::now();
        site.start_hosts(1, &[])?;
        site.wait_for_jobs(jobs)?;
        let ready = began.elapsed();
        report.add(format!("{jobs} daily jobs: ready"), store, time(ready)).target("10 s", ready < SECOND * 10);

        sleep(SECOND * 3);
        let host = &site.hosts[0].process;
        let before = host.cpu_time()?;
        sleep(SECOND * WATCHED);
        let busy = 100.0 * host.cpu_time()?.saturating_sub(before).div_duration_f64(SECOND * WATCHED);
        let (memory, peak) = (host.memory("VmRSS:")?, host.memory("VmHWM:")?);
        let row = report.add(format!("{jobs} daily jobs: memory"), store, format!("{memory:.0} MB, peak {peak:.0}"));
        row.target("300 MB", peak < 300.0);
        report.add(format!("{jobs} daily jobs: idle"), store, format!("{busy:.2}% of a core")).target("1%", busy < 1.0);
    }
    Ok(())
}
