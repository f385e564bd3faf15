use wasmcron_attempt::Level;

use super::{Guest, wit};

impl wit::log::Host for Guest {
    fn debug(&mut self, message: String) {
        self.log.message(Level::Debug, &message);
    }

    fn info(&mut self, message: String) {
        self.log.message(Level::Info, &message);
    }

    fn warn(&mut self, message: String) {
        self.log.message(Level::Warn, &message);
    }

    fn error(&mut self, message: String) {
        self.log.message(Level::Error, &message);
    }
}
