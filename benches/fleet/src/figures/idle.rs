//! What a host with ten Rust jobs holds while it waits.

use std::fs;

use crate::report::Report;
use crate::site::Site;
use crate::{Args, Result};

pub fn measure(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    let mut site = Site::new(args, store, "noop")?;
    let handler = fs::read(site.path("jobs/handler.wasm"))?;
    for job in 1..10 {
        // With a custom section of its own, each is compiled and loaded apart.
        fs::write(site.path(&format!("jobs/job-{job}.wasm")), [&handler[..], &[0, 2, 1, b'0' + job]].concat())?;
    }
    site.compile()?;
    site.start_hosts(1, &[])?;
    for job in (1..10).map(|job| format!("job-{job}")).chain(["handler".to_owned()]) {
        site.wait_for_job(&job, |_| true)?;
        site.json(&["trigger", &job, "--wait"])?;
    }
    let memory = site.hosts[0].process.memory("VmRSS:")?;
    report.add("an idle host with ten jobs", store, format!("{memory:.0} MB")).target("60 MB", memory < 60.0);
    Ok(())
}
