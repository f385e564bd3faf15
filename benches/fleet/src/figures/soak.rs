//! Two hosts under a steady load with a short history: whether what they and the store hold levels off.

use crate::report::Report;
use crate::site::Site;
use crate::{Args, Result, SECOND, now, sleep_until};

const SAMPLES_A_MINUTE: u32 = 6;
/// Of the last third's peak over the middle third's.
const MAX_GROWTH: f64 = 1.1;

pub fn measure(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    let jobs = *args.jobs.first().ok_or("the soak needs --jobs; take half of the top rate")?;
    let mut site = Site::new(args, store, "noop")?;
    site.write_jobs(jobs, "schedule = '* * * * * *'\nhistory = 10")?;
    site.start_hosts(2, &[])?;
    site.wait_for_jobs(jobs)?;

    let (began, mut samples) = (now(), Vec::new());
    for sample in 1..=args.minutes * SAMPLES_A_MINUTE {
        sleep_until(began + SECOND * 60 * sample / SAMPLES_A_MINUTE);
        let host = &site.hosts[0].process;
        let figures = [host.memory("VmRSS:")?, host.descriptors()? as f64, site.server.size()?];
        if sample % SAMPLES_A_MINUTE == 0 {
            eprintln!("minute {}: {figures:.0?}", sample / SAMPLES_A_MINUTE);
        }
        samples.push(figures);
    }
    let [ran, leases_lost] = site.metrics(["attempts_total", "leases_lost_total"])?;
    let rate = ran / now().since(began).as_secs_f64();
    let figure = format!("{} minutes of {jobs} jobs", args.minutes);
    report
        .add(format!("{figure}: runs a second"), store, format!("{rate:.0}"))
        .target("lease kept", leases_lost == 0.0);
    for (index, what) in ["a host's MB", "its descriptors", "the store's MB"].into_iter().enumerate() {
        let peak = |third: &[[f64; 3]]| third.iter().map(|figures| figures[index]).fold(0.0, f64::max);
        let peaks: Vec<f64> = samples.chunks(samples.len() / 3).map(peak).collect();
        let row = report.add(format!("{figure}: {what}, by thirds"), store, format!("{peaks:.0?}"));
        row.target("level", peaks[2] <= peaks[1] * MAX_GROWTH);
    }
    Ok(())
}
