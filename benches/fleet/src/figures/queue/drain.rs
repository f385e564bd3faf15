//! Two hosts work through a backlog of runs that do nothing.

use wasmcron_model::{HistoryQuery, Outcome, Run, Status};

use super::{BULK_CLIENTS, JOB, Race, fill, held_job, runs_at};
use crate::api::Flood;
use crate::report::{Report, at_distance};
use crate::site::Site;
use crate::{Args, Result, SECOND, graphile, wait_until};

const RUNS: u32 = 200_000;

pub fn measure(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    for away in args.distances(store) {
        let runs = runs_at(args, away, RUNS);
        let site = held_job(args, store, away, 2, &[])?;
        fill(&site, runs, Flood { clients: BULK_CLIENTS, batch: args.batch })?;
        site.json(&["resume", JOB])?;
        // The rows tell how long it took, so looking seldom costs no precision.
        wait_until("the queue to drain", || {
            std::thread::sleep(SECOND / 2);
            [Status::Waiting, Status::Running].into_iter().all(|status| has_none(&site, status))
        })?;

        let (rows, [ran]) = (site.history(None)?, site.metrics(["attempts_total"])?);
        let ran_once = |row: &&Run| matches!(&row.attempts[..], [attempt] if attempt.outcome == Outcome::Succeeded);
        if rows.iter().filter(ran_once).count() != runs as usize || ran != f64::from(runs) {
            return Err(format!("{runs} runs left {} rows and {ran} attempts", rows.len()).into());
        }
        let first = rows.iter().map(|row| row.attempts[0].started).min().unwrap_or_default();
        let ours = rows.iter().filter_map(|row| row.ended).max().unwrap_or_default().since(first);
        drop(site);
        let race = Race { runs, ours, theirs: graphile::times(args, store, away, "drain", &[runs])? };
        race.report(report, at_distance("drain, runs a second", away), store, away.is_zero().then_some(0.5));
    }
    Ok(())
}

fn has_none(site: &Site, status: Status) -> bool {
    let query = HistoryQuery { job: Some(JOB.into()), status: Some(status), limit: 1, ..HistoryQuery::default() };
    site.runtime.block_on(site.store.history(&query)).is_ok_and(|rows| rows.is_empty())
}
