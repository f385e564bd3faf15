//! What a host with ten Rust jobs holds while it waits.

use std::fs;

use crate::site::{Site, memory_mib};
use crate::{Args, Result, verdict};

/// 60 MB.
const MOST_MIB: f64 = 57.0;

pub fn measure(args: &Args) -> Result<bool> {
    let mut site = Site::with_noop(args, "")?;
    let handler = fs::read(site.path("jobs/noop.wasm"))?;
    for job in 1..10 {
        // With a custom section of its own, each is compiled and loaded apart.
        fs::write(site.path(&format!("jobs/job-{job}.wasm")), [&handler[..], &[0, 2, 1, b'0' + job]].concat())?;
    }
    site.json(&["check", &site.path("jobs").to_string_lossy()])?;
    let host = site.start_host()?;
    for job in (1..10).map(|job| format!("job-{job}")).chain(["noop".to_owned()]) {
        site.wait_for_job(&job, |_| true)?;
        site.json(&["trigger", &job, "--wait"])?;
    }
    let resident = memory_mib(host, "VmRSS")?;
    println!("an idle host with ten jobs holds {resident:.1} MiB: {}", verdict(resident < MOST_MIB));
    Ok(resident < MOST_MIB)
}
