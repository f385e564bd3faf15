//! From the start of a request that adds a run to the first line of its handler, on an idle fleet.

use std::thread::sleep;
use std::time::Duration;

use wasmcron_model::Status;

use super::{JOB, KEYS, TRIGGER};
use crate::api::Client;
use crate::figures::lag::began;
use crate::report::{Report, at_distance, median, time};
use crate::site::Site;
use crate::{Args, Result, graphile, now, wait_until};

const RUNS: u32 = 50;
const FEWEST_RUNS: u32 = 5;

pub fn measure(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    let runs = args.scaled(RUNS).max(FEWEST_RUNS);
    for away in args.distances(store) {
        let theirs = graphile::times(args, store, away, "pickup", &[runs])?.map(median);
        for (place, is_elsewhere) in [("the same host", false), ("another host", true)] {
            let ours = median(pickups(args, store, away, runs, is_elsewhere)?);
            let figure = at_distance(&format!("enqueue to start on {place}, median"), away);
            let row = report.add(figure, store, time(ours)).peer(theirs.map(time));
            if let Some(theirs) = theirs.filter(|_| away.is_zero()) {
                row.target("within 2x", ours <= theirs * 2);
            }
        }
    }
    Ok(())
}

fn pickups(args: &Args, store: &str, away: Duration, runs: u32, is_elsewhere: bool) -> Result<Vec<Duration>> {
    let mut site = Site::new(args, store, "stamp")?.away(away)?;
    site.write_jobs(1, &format!("{KEYS}\nlabels = {{ role = 'worker' }}"))?;
    // The first host takes the requests, and only the last has the label.
    site.start_hosts(is_elsewhere.into(), &[])?;
    site.start_hosts(1, &["--label", "role=worker"])?;
    site.wait_for_jobs(1)?;
    site.json(&["trigger", JOB, "--wait"])?;

    let (mut client, mut sent) = (Client::of(&site.hosts[0])?, Vec::new());
    for run in 0..runs {
        // The pauses vary, so that requests fall on every phase of the hosts' polls.
        sleep(Duration::from_millis((50 + run * 37 % 125).into()));
        sent.push(now());
        client.post(TRIGGER, "{}")?;
    }
    let ended = || site.history(Some(Status::Succeeded));
    wait_until("the runs to end", || ended().is_ok_and(|rows| rows.len() > sent.len()))?;
    // History is newest first, and the run that warmed the host up is left over.
    let took = |(row, sent)| began(&row).map_or(Duration::MAX, |began| began.since(sent));
    Ok(ended()?.into_iter().zip(sent.into_iter().rev()).map(took).collect())
}
