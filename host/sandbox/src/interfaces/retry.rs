use std::time::Duration;

use wasmcron_attempt::Retry;
use wasmcron_model::duration;

use super::{Guest, wit};

impl wit::retry::Host for Guest {
    fn never(&mut self) {
        self.next_action.retry = Retry::Never;
    }

    fn after(&mut self, milliseconds: u64) {
        self.next_action.retry = Retry::After(Duration::from_millis(milliseconds).min(duration::MAX));
    }
}
