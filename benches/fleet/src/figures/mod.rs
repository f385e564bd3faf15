//! A file for each figure. Most are also taken at a tenth of their size, to show how the cost grows.

mod asleep;
mod backlog;
mod edit;
mod floor;
mod history;
mod idle;
mod keyed;
mod lag;
mod many;
mod nightly;
mod queue;
mod rate;
mod reload;
mod requests;
mod restart;
mod sandbox;
mod shards;
mod soak;
mod takeover;

use clap::ValueEnum;

use crate::report::Report;
use crate::{Args, Result};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Figure {
    /// The most runs a second that two hosts sustain
    Rate,
    /// The same writes with no scheduler
    Floor,
    /// From a slot to its handler
    Lag,
    /// From `kill -9` to the next attempt
    Takeover,
    /// One attempt of a plain handler, beside bare wasmtime
    Sandbox,
    /// A report with Node's libraries, beside Node
    Nightly,
    /// From an edit to the result of `try`, in JavaScript and Python
    Edit,
    /// Store requests for each run, with 1, 3 and 10 hosts
    Requests,
    /// 100,000 daily jobs
    Many,
    /// 10,000 attempts asleep at once
    Asleep,
    /// One changed file among 10,000
    Reload,
    /// Commands and pages with a million history rows
    History,
    /// A restart with JavaScript and Python handlers
    Restart,
    /// The memory of a small host
    Idle,
    /// One job with 100,000 runs pending
    Backlog,
    /// How 1,024 shards spread over ten hosts
    Shards,
    /// A queue: two hosts work through 200,000 runs
    Drain,
    /// A queue: runs added by the API, one a request
    Enqueue,
    /// A queue: runs added by the API, in batches
    Bulk,
    /// A queue: from a request to its handler
    Pickup,
    /// A queue: runs added through an application's outbox
    Outbox,
    /// A million keyed schedules under one job
    Keyed,
    /// 100,000 keyed schedules that are due at once
    Burst,
    /// Whether memory, descriptors and the store level off
    Soak,
}

impl Figure {
    pub fn usual() -> Vec<Figure> {
        Figure::value_variants().iter().copied().filter(|figure| *figure != Figure::Soak).collect()
    }

    pub fn measure(self, args: &Args, report: &mut Report) -> Result<()> {
        let measure = match self {
            Figure::Rate => rate::measure,
            Figure::Floor => floor::measure,
            Figure::Lag => lag::measure,
            Figure::Takeover => takeover::measure,
            Figure::Sandbox => sandbox::measure,
            Figure::Nightly => nightly::measure,
            Figure::Edit => edit::measure,
            Figure::Requests => requests::measure,
            Figure::Many => many::measure,
            Figure::Asleep => asleep::measure,
            Figure::Reload => reload::measure,
            Figure::History => history::measure,
            Figure::Restart => restart::measure,
            Figure::Idle => idle::measure,
            Figure::Backlog => backlog::measure,
            Figure::Shards => shards::measure,
            Figure::Drain => queue::drain::measure,
            Figure::Enqueue => queue::enqueue::singly,
            Figure::Bulk => queue::enqueue::in_bulk,
            Figure::Pickup => queue::pickup::measure,
            Figure::Outbox => queue::outbox::measure,
            Figure::Keyed => keyed::many,
            Figure::Burst => keyed::burst,
            Figure::Soak => soak::measure,
        };
        let ignores_store = matches!(
            self,
            Figure::Sandbox
                | Figure::Nightly
                | Figure::Edit
                | Figure::Reload
                | Figure::Restart
                | Figure::Idle
                | Figure::Shards
        );
        let stores = args.stores.iter().take(if ignores_store { 1 } else { usize::MAX });
        stores.into_iter().try_for_each(|store| measure(args, store, report))
    }
}
