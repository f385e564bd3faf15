//! From a slot to the first line of its handler, by the handler's own clock.

use std::time::Duration;

use wasmcron_model::{Run, Time};

use super::rate::{Load, WARM_UP};
use crate::report::{Report, p99, time};
use crate::{Args, Result, bullmq};

/// Jobs and seconds. One job takes long to give a hundred samples.
const CASES: [(u32, u32); 3] = [(1, 100), (100, 10), (1_000, 10)];
const MOST_ON_REDIS: Duration = Duration::from_millis(5);

pub fn measure(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    for (jobs, seconds) in CASES {
        let load = Load::run(args, store, "stamp", 2, jobs, seconds)?;
        let measured = load.rows.iter().filter(|row| load.window.contains(&row.slot));
        let ours = p99(measured.map(|row| began(row).map_or(Duration::MAX, |at| at.since(row.slot))).collect());
        drop(load);
        let theirs = bullmq::takes_part(args, store).then(|| bullmq::lags(store, jobs, "pattern", WARM_UP, seconds));
        let theirs = theirs.transpose()?.map(p99);

        let row = report.add(format!("start lag at p99, {jobs} due at once"), store, time(ours)).peer(theirs.map(time));
        match (jobs, theirs) {
            (1, Some(theirs)) if store == "redis" => row.target("5 ms, and less", ours < theirs.min(MOST_ON_REDIS)),
            (1, Some(theirs)) => row.target("less", ours < theirs),
            (1_000, Some(theirs)) => row.target("a fifth", ours <= theirs / 5),
            _ => {}
        }
    }
    Ok(())
}

/// What the `stamp` handler returned.
pub fn began(row: &Run) -> Option<Time> {
    Some(Time::from_micros(row.result.as_ref()?.parse().ok()?))
}
