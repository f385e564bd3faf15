//! Says that a slow compilation has started, that it goes on, and that it has ended.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tracing::info;
use wasmcron_model::duration;

/// A file of this size takes a second or more. A smaller one is mentioned only if it lasts a whole interval.
const SLOW_BYTES: usize = 1 << 20;
const INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct Progress {
    outcome: Sender<bool>,
    reporter: JoinHandle<()>,
}

impl Progress {
    /// A compilation that gets no thread to report on it goes on in silence.
    pub fn start(file: &Path, bytes: usize) -> Option<Progress> {
        let (outcome, ended) = mpsc::channel();
        let (file, started) = (file.to_owned(), Instant::now());
        let report = move || {
            let mut announced = bytes >= SLOW_BYTES;
            if announced {
                info!(?file, size = %format_args!("{:.1}MiB", bytes as f64 / f64::from(1 << 20)), "compiling");
            }
            loop {
                let outcome = ended.recv_timeout(INTERVAL);
                let elapsed = duration::format(Duration::from_secs(started.elapsed().as_secs().max(1)));
                match outcome {
                    Err(RecvTimeoutError::Timeout) => info!(?file, %elapsed, "still compiling"),
                    _ if !announced => return,
                    Ok(true) => return info!(?file, took = %elapsed, "compiled"),
                    _ => return info!(?file, took = %elapsed, "could not compile"),
                }
                announced = true;
            }
        };
        let reporter = thread::Builder::new().name("progress".into()).spawn(report).ok()?;
        Some(Progress { outcome, reporter })
    }

    /// Returns after the last line, so that it comes before whatever is said of the handler next.
    pub fn end(self, loaded: bool) {
        let _ = self.outcome.send(loaded);
        let _ = self.reporter.join();
    }
}
