//! Servers that many tests share, because they are slow to start.

use std::path::Path;
use std::sync::mpsc;
use std::thread;

/// A server is killed when the thread that started it ends, so this starts it on one that lasts until all tests have.
pub fn start_lasting<S: Send + 'static>(start: fn(&Path) -> S) -> S {
    let (started, server) = mpsc::channel();
    thread::spawn(move || {
        let dir = tempfile::tempdir().unwrap();
        started.send(start(dir.path())).unwrap();
        loop {
            thread::park();
        }
    });
    server.recv().expect("the shared server has started")
}
