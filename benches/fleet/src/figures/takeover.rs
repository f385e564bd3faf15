//! From `kill -9` of the host that runs a job until another host runs it, with default settings.

use std::thread::sleep;

use wasmcron_model::Status;

use crate::report::{Report, time};
use crate::site::Site;
use crate::{Args, Result, SECOND, bullmq, now, wait_until};

pub fn measure(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    let mut site = Site::new(args, store, "stamp")?;
    site.write_jobs(1, "args = ['600']")?;
    site.start_hosts(1, &[])?;
    site.wait_for_jobs(1)?;
    site.json(&["trigger", "job-0"])?;
    let attempts = |site: &Site| Some(site.history(Some(Status::Running)).ok()?.first()?.attempts.len());
    wait_until("the first attempt", || attempts(&site) == Some(1))?;
    site.start_hosts(1, &[])?;
    sleep(SECOND * 2);

    // The worst moment is just after a renewal.
    let renewed = || site.json(&["hosts"]).map(|hosts| hosts[0]["renewed"].clone()).ok();
    let before = renewed();
    wait_until("a renewal", || renewed() != before)?;
    site.hosts.remove(0);
    let killed = now();
    wait_until("the takeover", || attempts(&site) == Some(2))?;
    let ours = now().since(killed);
    drop(site);

    let theirs = bullmq::takes_part(args, store).then(|| bullmq::takeover(store)).transpose()?;
    let is_met = ours <= SECOND * 16 && theirs.is_none_or(|theirs| ours <= theirs / 3);
    report.add("takeover after kill -9", store, time(ours)).peer(theirs.map(time)).target("16 s, and a third", is_met);
    Ok(())
}
