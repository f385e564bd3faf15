//! Pruning.

use super::EVERY_SLOT;
use crate::harness::{Fleet, wait_until};

pub fn history_and_keep_for_bound_the_rows(fleet: &mut Fleet) {
    let limits = [("few", "history = 2"), ("recent", "keep_for = '2s'")];
    limits.iter().for_each(|(job, limit)| fleet.jobs.probe(job, "fail", limit));
    fleet.start(&["a", "b"]);
    for (job, limit) in limits {
        fleet.cli.trigger(job, &[]);
        fleet.cli.wait_for_end(job);
        fleet.jobs.probe(job, "append:start", &format!("{EVERY_SLOT}\n{limit}"));
    }

    for (job, _) in limits {
        let journal = fleet.journal(job);
        let starts = journal.wait_for_count(7, "start");
        wait_until("old rows to go", || fleet.cli.runs(job)[1].slot > starts[2].slot);
        let runs = fleet.cli.runs(job);
        assert_eq!(runs[0].status, "failed", "the latest failure must stay");
        assert!(runs.iter().any(|run| run.status == "succeeded" && run.slot >= starts[5].slot), "{runs:#?}");
        // A slot whose row is gone must not look as if it never ran.
        journal.assert_each_slot_once();
    }
}
