use std::time::Duration;

use wasmcron_model::duration;

use super::{Guest, wit};
use crate::Retry;

impl wit::retry::Host for Guest {
    fn never(&mut self) {
        self.sequel.retry = Retry::Never;
    }

    fn after(&mut self, milliseconds: u64) {
        self.sequel.retry = Retry::After(Duration::from_millis(milliseconds).min(duration::MAX));
    }
}
