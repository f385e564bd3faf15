//! Attachments by run and name.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use wasmcron_model::{Attachment, LOG_PREFIX, Name};

use super::OP_BYTES;

#[derive(Default)]
pub struct Attachments {
    by_name: BTreeMap<(Name, Name), Arc<Attachment>>,
    pub snapshot_bytes: u64,
}

fn snapshot_bytes(Attachment { run, name, body }: &Attachment) -> u64 {
    (OP_BYTES + run.0.len() + name.len() + body.len()) as u64
}

impl Attachments {
    pub fn put(&mut self, attachment: Arc<Attachment>) {
        self.snapshot_bytes += snapshot_bytes(&attachment);
        if let Some(old) = self.by_name.insert((attachment.run.0.clone(), attachment.name.as_str().into()), attachment)
        {
            self.snapshot_bytes -= snapshot_bytes(&old);
        }
    }

    /// Removes those of a run whose name starts with `prefix`.
    pub fn remove(&mut self, run: &str, prefix: &str) {
        // No string sorts between an id and that id with a NUL.
        let onwards = (Name::from(run), Name::from(prefix))..(format!("{run}\0").into(), Name::default());
        for (_, old) in self.by_name.extract_if(onwards, |(_, name), _| name.starts_with(prefix)) {
            self.snapshot_bytes -= snapshot_bytes(&old);
        }
    }

    /// Those of a run whose name starts with `prefix` and sorts after `after`, in name order.
    pub fn of(&self, run: &str, prefix: &str, after: Option<&str>) -> impl Iterator<Item = &Arc<Attachment>> {
        let from = after.filter(|after| *after >= prefix).map_or(Included(prefix), Excluded);
        let onwards = self.by_name.range((from.map(|name| (Name::from(run), Name::from(name))), Unbounded));
        onwards
            .take_while(move |((id, name), _)| id == run && name.starts_with(prefix))
            .map(|(_, attachment)| attachment)
    }

    /// `None` if the run has no log.
    pub fn log_bytes(&self, run: &str) -> Option<u64> {
        self.of(run, LOG_PREFIX, None).map(|piece| piece.body.len() as u64).reduce(|sum, bytes| sum + bytes)
    }

    pub fn all(&self) -> impl Iterator<Item = Arc<Attachment>> {
        self.by_name.values().cloned()
    }
}
