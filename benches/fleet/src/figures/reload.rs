//! One changed file among many: how soon the store has its revision, and how much the host reads for it.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use wasmcron_protocol::stored::{JobRecord, StoredJob, decode};

use crate::report::{Report, time};
use crate::site::Site;
use crate::{Args, Result, SECOND, wait_until};

/// The worst counts. Each meets the host at another point between two scans.
const CHANGES: u32 = 8;

pub fn measure(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    for files in [1_000, 10_000] {
        let mut site = Site::new(args, store, "noop")?;
        let text = |retries: u32| format!("handler = 'handler.wasm'\nschedule = '@yearly'\nretries = {retries}\n");
        (0..files).try_for_each(|job| fs::write(site.path(&format!("jobs/job-{job}.toml")), text(0)))?;
        site.start_hosts(1, &[])?;
        site.wait_for_jobs(files)?;
        let retries = || {
            let record = site.runtime.block_on(site.store.get(&[JobRecord::id("job-7")])).ok()?.pop()??;
            Some(decode::<StoredJob>(&record).ok()?.job()?.policy().retries)
        };

        let (host, mut slowest) = (&site.hosts[0].process, Duration::ZERO);
        let read_before = host.bytes_read_by("catalog")?;
        for change in 1..=CHANGES {
            sleep(SECOND + SECOND * change / CHANGES);
            fs::write(site.path("jobs/job-7.toml"), text(change))?;
            let began = Instant::now();
            wait_until("the change", || retries() == Some(change))?;
            slowest = slowest.max(began.elapsed());
        }
        let read = (host.bytes_read_by("catalog")? - read_before) / f64::from(CHANGES) / text(0).len() as f64;
        let row = report.add(
            format!("one changed file of {files}"),
            store,
            format!("{}, reads {read:.1} file", time(slowest)),
        );
        row.target("2 s, that file", slowest <= SECOND * 2 && read < 2.0);
    }
    Ok(())
}
