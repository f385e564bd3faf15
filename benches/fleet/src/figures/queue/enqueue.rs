//! How fast an application can add runs through one host, while none is started.

use std::time::Duration;

use super::{BULK_CLIENTS, Race, fill, held_job, runs_at};
use crate::api::Flood;
use crate::report::{Report, at_distance};
use crate::{Args, Result, graphile};

const SINGLE_RUNS: u32 = 10_000;
pub(super) const BULK_RUNS: u32 = 200_000;

pub fn singly(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    for away in args.distances(store) {
        let runs = runs_at(args, away, SINGLE_RUNS);
        for clients in [8, 64] {
            let figure = at_distance(&format!("enqueue, one a request, {clients} clients, a second"), away);
            let target = (away.is_zero() && clients == 8).then_some(3.0);
            race(args, store, away, runs, Flood { clients, batch: 1 })?.report(report, figure, store, target);
        }
    }
    Ok(())
}

pub fn in_bulk(args: &Args, store: &str, report: &mut Report) -> Result<()> {
    for away in args.distances(store) {
        let race = race(
            args,
            store,
            away,
            runs_at(args, away, BULK_RUNS),
            Flood { clients: BULK_CLIENTS, batch: args.batch },
        )?;
        let figure = at_distance(&format!("enqueue, {} a request, a second", args.batch), away);
        race.report(report, figure, store, away.is_zero().then_some(0.5));
    }
    Ok(())
}

fn race(args: &Args, store: &str, away: Duration, runs: u32, flood: Flood) -> Result<Race> {
    let sizes = [runs, flood.clients, flood.batch];
    let ours = fill(&held_job(args, store, away, 1, &[])?, runs, flood)?;
    Ok(Race { runs, ours, theirs: graphile::times(args, store, away, "enqueue", &sizes)? })
}
