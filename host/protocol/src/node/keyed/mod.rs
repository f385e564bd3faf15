//! A host's part in keyed schedules. It holds their jobs, and a schedule only around its slots, so neither its memory
//! nor its idle load grows with their number.
//!
//! | module | does |
//! |---|---|
//! | `parents` | keeps a current copy of each job's record |
//! | `intake` | takes this host's share of the cursors that are due or parked |
//! | `wait_list` | has cursors wait for room, and tells when to park them |
//! | `loans` | borrows permits under the job's `concurrency` and `rate` |
//! | `reports` | tells the job's cursor of the rows that keyed cursors have closed |

mod intake;
mod loans;
mod parents;
mod reports;
mod wait_list;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wasmcron_model::{Name, RecordId, Time};

use super::{Node, RequestId};
use crate::stored::{Parent, RowSummary, job_of};
use crate::{HostId, Uptime};

#[derive(Default)]
pub(super) struct KeyedJobs {
    jobs: FxHashMap<Name, KeyedJob>,
    /// The jobs whose records are to be read, those that have a wait list, and those with rows to report.
    to_read: BTreeSet<Name>,
    with_wait_list: BTreeSet<Name>,
    to_report: BTreeSet<Name>,
    /// A job that has more cursors due than the last page held.
    backlog: Option<Name>,
}

/// What a host knows of one job's keyed schedules as a whole.
#[derive(Default)]
struct KeyedJob {
    /// When the job's record was last read. If it was, `parent` is `None` for a name that is no job.
    read_at: Option<Uptime>,
    parent: Option<Arc<Parent>>,
    /// The entries that wait for the next reading.
    readers: Vec<RecordId>,
    /// The entries that wait for room, and since when.
    wait_list: VecDeque<(Uptime, RecordId)>,
    /// The keyed attempts that run here, or may be about to.
    load: usize,
    /// The borrowed permits that are unused, and when they lapse.
    permits: (usize, Uptime),
    /// The borrowers that have no lease, each with the last request that had gone out when that was first seen.
    strangers: BTreeMap<HostId, RequestId>,
    rows: RowSummary,
    last_success: Option<Time>,
    reported_at: Option<Uptime>,
}

impl KeyedJobs {
    /// `address` may be the job's name, or the key of any record under one of its addresses.
    fn get(&self, address: &str) -> Option<&KeyedJob> {
        self.jobs.get(job_of(address))
    }

    fn entry(&mut self, address: &str) -> &mut KeyedJob {
        self.jobs.entry(job_of(address).into()).or_default()
    }

    pub fn load(&self, job: &str) -> usize {
        self.jobs.get(job).map_or(0, |job| job.load)
    }
}

impl Node {
    /// Sends the requests that keyed schedules need besides their writes.
    pub(super) fn ask_for_keyed(&mut self) {
        if self.now >= self.backoff.until {
            self.read_parents();
            self.read_backlog();
            self.report_rows();
        }
    }
}
