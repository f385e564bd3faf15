//! How many runs a second two hosts sustain, and how late those start, with jobs that fire every second and do nothing.

use std::collections::HashMap;
use std::thread::sleep;
use std::time::Duration;

use wasmcron_model::{Run, Time};

use crate::site::Site;
use crate::{Args, Result, verdict};

const SECOND: Duration = Duration::from_secs(1);
const WARM_UP: u32 = 5;
const MEASURED: u32 = 10;

/// False if a slot has two rows, or none although a later one has.
pub fn measure(args: &Args, jobs: u32) -> Result<bool> {
    let table = |job| format!("[[job]]\nname = 'job-{job}'\nhandler = 'noop.wasm'\nschedule = '* * * * * *'\n");
    let mut site = Site::with_noop(args, &(0..jobs).map(table).collect::<String>())?;
    site.start_host()?;
    site.start_host()?;
    site.wait_for_job("job-0", |_| true)?;
    sleep(SECOND * WARM_UP);
    let now = Time::EPOCH + std::time::UNIX_EPOCH.elapsed()?;
    let from = Time::from_micros(now.micros() / 1_000_000 * 1_000_000);
    let window = from..from + SECOND * MEASURED;
    sleep(SECOND * (MEASURED + 1));
    site.stop_hosts();

    let rows: Vec<Run> = site.read(&["runs", "--limit", "1000000"])?;
    let (mut lags, mut slots) = (Vec::new(), HashMap::<&str, Vec<Time>>::new());
    for row in &rows {
        slots.entry(&row.job).or_default().extend((0..row.count as u32).map(|index| row.slot + SECOND * index));
        let attempts = row.attempts.iter().filter(|attempt| attempt.ended.is_some_and(|ended| window.contains(&ended)));
        lags.extend(attempts.filter_map(|attempt| Some(attempt.ended?.since(row.slot))));
    }
    lags.sort_unstable();
    let lag = |percent: usize| lags.get(lags.len() * percent / 100).copied().unwrap_or_default();
    slots.values_mut().for_each(|slots| slots.sort_unstable());
    let is_unbroken = |slots: &Vec<Time>| slots.windows(2).all(|pair| pair[0] + SECOND == pair[1]);
    let is_exact = slots.len() == jobs as usize && slots.values().all(is_unbroken);
    println!(
        "{jobs} jobs: {} runs a second; from slot to end, median {:.1?} and p99 {:.1?}; one row for each slot: {}",
        lags.len() / MEASURED as usize,
        lag(50),
        lag(99),
        verdict(is_exact)
    );
    Ok(is_exact)
}
