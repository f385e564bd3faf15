//! What the jobs that a job runs after have done about one slot.

use wasmcron_model::{Run, Status, Time};
use wasmcron_protocol::stored::JobRecord;

use super::story::most_telling;
use crate::control::{Control, Result};

impl Control {
    /// A sentence that follows another, or nothing for a job without `after`.
    pub(super) async fn upstream(&self, job: &JobRecord, slot: Time) -> Result<String> {
        let (mut states, mut to_retry) = (Vec::new(), None);
        for name in &job.policy().after {
            let Some((upstream, cursor)) = self.find_job(name).await? else {
                states.push(match self.renamed_to(name).await? {
                    Some(new) => format!("{name} has been renamed to {new}, which `after` must now name"),
                    None => format!("{name} is no job that a host has loaded"),
                });
                continue;
            };
            let shards = match self.row_at(&upstream, &cursor, slot).await? {
                Some(row) => self.shards(&row).await?,
                None => Vec::new(),
            };
            let row = most_telling(&shards);
            states.push(row.map_or_else(|| format!("{name} has no run"), |row| state(row, shards.len())));
            let has_failed = |row: &&Run| matches!(row.status, Status::Failed | Status::Cancelled) && row.count == 1;
            to_retry = to_retry.or(row.filter(has_failed).map(|row| row.id.clone()));
        }
        let advice = to_retry.map(|run| format!(" To go on: `wasmcron retry {run}`.")).unwrap_or_default();
        Ok(if states.is_empty() { String::new() } else { format!(" For that slot, {}.{advice}", states.join(", ")) })
    }
}

fn state(row: &Run, shards: usize) -> String {
    let fate = match (row.status, row.reason) {
        (Status::Waiting | Status::Running, _) => format!("is {}", row.status),
        (Status::Succeeded | Status::Failed, _) => row.status.to_string(),
        (status, Some(reason)) => format!("was {status} ({reason})"),
        (status, None) => format!("was {status}"),
    };
    match row.status {
        status if shards > 1 && status != Status::Succeeded => format!("shard {} of {} {fate}", row.shard, row.job),
        _ => format!("{} {fate}", row.job),
    }
}
