//! P5: checkpoints and state.

use std::collections::{BTreeMap, BTreeSet};

use crate::Checked;
use crate::violation::ensure;
use crate::world::Note;

/// Handlers only ever count up, so a smaller value is an older one.
#[derive(Default)]
pub(crate) struct Saves {
    landed: BTreeSet<u64>,
    /// By run id for a checkpoint, by job name for state.
    acknowledged: BTreeMap<String, u64>,
}

impl Saves {
    pub(super) fn landed(&mut self, note: &Note, attempt_is_open: bool) -> Checked {
        ensure!(P5, attempt_is_open, "{note:?} landed, though its attempt was superseded");
        self.landed.insert(note.serial);
        Ok(())
    }

    pub fn acknowledged(&mut self, key: &str, note: &Note) -> Checked {
        ensure!(P5, self.landed.contains(&note.serial), "{note:?} was acknowledged, but has not landed");
        let value = self.acknowledged.entry(key.to_owned()).or_default();
        *value = note.value.max(*value);
        Ok(())
    }

    pub fn read(&self, key: &str, value: u64) -> Checked {
        let acknowledged = self.acknowledged.get(key).copied().unwrap_or(0);
        ensure!(P5, value >= acknowledged, "a handler read {value} for {key}, after {acknowledged} was acknowledged");
        Ok(())
    }

    pub(super) fn forget(&mut self, is_gone: impl Fn(&str) -> bool) {
        self.acknowledged.retain(|key, _| !is_gone(key));
    }
}
