//! How fast runs get from an application's PostgreSQL into the store, from the first insert until the table is empty.

use std::time::{Duration, Instant};

use wasmcron_sql::Link;

use super::enqueue::BULK_RUNS;
use super::{BULK_CLIENTS, JOB, Race, held_job, runs_at};
use crate::report::{Report, at_distance};
use crate::server::Server;
use crate::site::Site;
use crate::{Args, Result, graphile, wait_until};

pub fn measure(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    for away in args.distances(store) {
        let runs = runs_at(args, away, BULK_RUNS);
        let ours = through_outbox(args, store, away, runs)?;
        let theirs = graphile::times(args, store, away, "enqueue", &[runs, BULK_CLIENTS, args.batch])?;
        let figure = at_distance(&format!("enqueue through the outbox, {} an insert, a second", args.batch), away);
        Race { runs, ours, theirs }.report(report, figure, store, away.is_zero().then_some(0.5));
    }
    Ok(())
}

fn through_outbox(args: &Args, store: &str, away: Duration, runs: u32) -> Result<Duration> {
    let database = Server::start("postgres")?;
    let (site, mut link) = (held_job(args, store, away, 1, &["--outbox", &database.url])?, Link::new(&database.url)?);
    wait_until_empty(&site, &mut link)?;

    let began = Instant::now();
    for first in (0..runs).step_by(args.batch as usize) {
        let rows = (first..runs.min(first + args.batch)).map(|n| format!(r#"('{JOB}', '{{"n":{n}}}')"#));
        let insert = format!("INSERT INTO wasmcron_outbox (job, input) VALUES {}", Vec::from_iter(rows).join(","));
        site.runtime.block_on(link.run(&insert, &[]))?;
    }
    wait_until_empty(&site, &mut link)?;
    let took = began.elapsed();
    site.wait_for_job(JOB, |job| job["waiting"] == runs)?;
    Ok(took)
}

/// It also waits for the host to create the table.
fn wait_until_empty(site: &Site, link: &mut Link) -> Result<()> {
    wait_until("the outbox to be empty", || {
        let last = site.runtime.block_on(link.run("SELECT id FROM wasmcron_outbox ORDER BY id DESC LIMIT 1", &[]));
        last.is_ok_and(|reply| reply.values.is_empty())
    })
}
