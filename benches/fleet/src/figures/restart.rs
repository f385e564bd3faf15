//! From starting a host whose large handlers are in the cache until each has finished a slot.

use std::fs;
use std::thread::sleep;

use rustix::process::Signal;
use wasmcron_model::{Status, Time};

use crate::report::{Report, time};
use crate::site::Site;
use crate::{Args, Result, SECOND, now, wait_until};

const LANGUAGES: [&str; 2] = ["js", "python"];

pub fn measure(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    let mut site = Site::new(args, store, "noop")?;
    for language in LANGUAGES {
        let [source, jobs] = [language, "jobs"].map(|name| site.path(name).display().to_string());
        site.json(&["new", &source, "--lang", language])?;
        site.json(&["build", &source, "--out", &jobs])?;
        fs::write(site.path(&format!("jobs/{language}.toml")), "schedule = '* * * * * *'")?;
    }
    site.compile()?;

    start(&mut site)?;
    site.hosts.remove(0).process.end(Signal::TERM);
    // So that a slot is waiting, and the figure does not depend on where in a second the host starts.
    sleep(SECOND * 2);
    let began = now();
    let took = start(&mut site)?.since(began);
    report.add("restart with JS and Python: first slots done", store, time(took)).target("1 s", took <= SECOND);
    Ok(())
}

/// Returns when the slower job's first run ended.
fn start(site: &mut Site) -> Result<Time> {
    let (began, mut last) = (now(), None);
    site.start_hosts(1, &[])?;
    wait_until("both jobs to run", || {
        let rows = site.history(Some(Status::Succeeded)).unwrap_or_default();
        let first =
            |job| rows.iter().filter(|row| row.job == job).filter_map(|row| row.ended).filter(|at| *at > began).min();
        last = first(LANGUAGES[0]).zip(first(LANGUAGES[1])).map(|(a, b)| a.max(b));
        last.is_some()
    })?;
    Ok(last.unwrap_or_default())
}
