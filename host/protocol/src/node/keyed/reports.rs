//! Tells a job's cursor of the rows that its keyed cursors have closed, so that it prunes history in time.
//!
//! A message for each run would make that cursor the bottleneck, so a host sums them up. A sum that is lost with its
//! host only puts off the next pruning.

use std::time::Duration;

use wasmcron_model::{Item, Name, Time, Write};

use crate::node::{Node, Phase, Purpose, Request};
use crate::stored::{Envelope, RowSummary, job_of};

const REPORT_EVERY: Duration = Duration::from_secs(1);

impl Node {
    pub(in crate::node) fn note_rows(&mut self, address: &str, rows: &RowSummary, last_success: Option<Time>) {
        if rows.count > 0 {
            let job = self.keyed.entry(address);
            job.rows.add(rows);
            job.last_success = job.last_success.max(last_success);
            self.keyed.to_report.insert(job_of(address).into());
        }
    }

    pub(super) fn report_rows(&mut self) {
        let (mut writes, time) = (Vec::new(), self.time());
        let is_due = |name: &&Name| {
            let reported_at = self.keyed.get(name).and_then(|job| job.reported_at);
            self.phase != Phase::Working || reported_at.is_none_or(|at| self.now >= at + REPORT_EVERY)
        };
        for name in Vec::from_iter(self.keyed.to_report.iter().filter(is_due).cloned()) {
            self.keyed.to_report.remove(&name);
            let job = self.keyed.entry(&name);
            job.reported_at = Some(self.now);
            let (rows, last_success) = (std::mem::take(&mut job.rows), job.last_success.take());
            if let Item::Record(change) =
                Envelope::keyed_rows(&name, rows, last_success, time, self.tokens.token()).item()
            {
                writes.push(Write::new(None, change, Vec::new()));
            }
        }
        if !writes.is_empty() {
            self.ask(Request::Commit(writes), Purpose::Report);
        }
    }
}
