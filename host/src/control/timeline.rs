//! The runs of a span of time that are worth drawing. A busy fleet has more than a picture can hold, so those that went
//! wrong are picked out, and the others are thinned.

use std::collections::{BTreeMap, HashSet};

use wasmcron_model::{Outcome, Run, Status, Time};

use super::{Control, Result};

/// No index knows of takeovers, so finding them means reading rows.
const MAX_READ: usize = 10_000;
/// This bounds the latest runs, the running ones, and those with trouble, each by themselves.
const MAX_DRAWN: usize = 1_000;
/// Past the latest runs, a host keeps one uneventful run in each of this many parts of the span.
const PARTS: f64 = 600.0;

#[derive(Default)]
pub struct Timeline {
    pub runs: Vec<Run>,
    /// Some runs are left out.
    pub is_thinned: bool,
    /// Set if takeovers before this slot may be missing.
    pub searched_since: Option<Time>,
}

fn changed_hosts(run: &Run) -> bool {
    run.attempts.iter().any(|attempt| matches!(attempt.outcome, Outcome::LeaseLost | Outcome::HandedOver))
}

fn had_trouble(run: &Run) -> bool {
    run.attempts.iter().any(|attempt| !matches!(attempt.outcome, Outcome::Succeeded | Outcome::Running))
}

impl Control {
    /// Picks from the runs with a slot from `since` up to `now`, and from those that are running.
    pub async fn timeline(&self, job: Option<&str>, since: Time, now: Time) -> Result<Timeline> {
        let (mut timeline, mut picked, mut covered) = (Timeline::default(), BTreeMap::new(), HashSet::new());
        let (mut rows, mut read, mut takeovers, mut troubles) = (self.rows(job, None, Some(now)), 0, 0, 0);
        while let Some(run) = rows.next().await?.filter(|run| run.slot >= since) {
            if read == MAX_READ || takeovers == MAX_DRAWN {
                timeline.searched_since = Some(run.slot);
                break;
            }
            read += 1;
            let Some(last) = run.attempts.last() else { continue };
            let part = (last.started.since(since).div_duration_f64(now.since(since)) * PARTS) as u64;
            let is_alone = covered.insert((last.host.clone(), part, had_trouble(&run)));
            takeovers += usize::from(changed_hosts(&run));
            troubles += usize::from(had_trouble(&run));
            if read <= MAX_DRAWN || is_alone || changed_hosts(&run) || (had_trouble(&run) && troubles <= MAX_DRAWN) {
                picked.insert(run.id.clone(), run);
            } else {
                timeline.is_thinned = true;
            }
        }
        // These two have an index, so they are found however many runs came after them.
        for (status, since) in [(Status::Running, Time::EPOCH), (Status::Failed, since)] {
            let mut rows = self.rows(job, Some(status), Some(now));
            for _ in 0..MAX_DRAWN {
                let Some(run) = rows.next().await?.filter(|run| run.slot >= since) else { break };
                picked.insert(run.id.clone(), run);
            }
        }
        Ok(Timeline { runs: picked.into_values().collect(), ..timeline })
    }
}
