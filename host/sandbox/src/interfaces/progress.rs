use wasmcron_model::Progress;

use super::{Guest, wit};

impl wit::progress::Host for Guest {
    fn report(&mut self, done: u64, failed: u64, total: Option<u64>) {
        self.services.progress(Progress { done, failed, total });
    }

    fn more(&mut self) {
        self.next_action.more = true;
    }
}
