//! What the cases need of a store.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

/// How a host loses its store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// Every call fails at once.
    Refuse,
    /// Calls go unanswered, and nothing says why.
    Hang,
    /// Calls take effect, but fail before their answer arrives.
    LoseReplies,
}

/// One case's store. A server on one port gets all of this from [`Networked`](super::Networked).
pub trait Backend: 'static {
    /// `dir` is empty, and is this store's until the case ends. A `*.log` file in it is shown on a failure.
    fn start(dir: &Path) -> Self
    where
        Self: Sized;

    /// The URL that no cut affects.
    fn url(&self) -> String;

    /// The URL for this host alone. It may also add to the environment that the host starts with.
    fn connect(&mut self, host: &str, command: &mut Command) -> String;

    fn cut_off(&mut self, host: &str, how: Cut);

    /// Cuts off every host.
    fn cut_off_all(&mut self, how: Cut);

    /// Ends all cuts.
    fn restore(&mut self);

    /// Takes the store down and brings it back, with all that it acknowledged.
    fn restart(&mut self);

    /// Calls `freeze` at a moment when a frozen host blocks no other.
    fn between_writes(&mut self, freeze: &mut dyn FnMut()) {
        freeze();
    }

    /// What the network adds to each of a host's requests.
    fn round_trip(&self) -> Duration {
        Duration::ZERO
    }

    /// If not, each host takes its own clock for the store's.
    fn has_clock(&self) -> bool {
        true
    }
}

/// The URL of servers that a test starts, stops and promotes itself.
pub(super) struct Given(pub String);

impl Backend for Given {
    fn start(_: &Path) -> Given {
        unreachable!("the test starts its servers")
    }

    fn url(&self) -> String {
        self.0.clone()
    }

    fn connect(&mut self, _: &str, _: &mut Command) -> String {
        self.url()
    }

    fn cut_off(&mut self, _: &str, _: Cut) {
        unreachable!("hosts reach these servers through no proxy");
    }

    fn cut_off_all(&mut self, how: Cut) {
        self.cut_off("", how);
    }

    fn restore(&mut self) {}

    fn restart(&mut self) {
        unreachable!("the test restarts its servers");
    }
}
