//! The watching thread, in real time.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use super::*;
use crate::{Update, Watcher};

const TIMEOUT: Duration = Duration::from_secs(60);

fn watch(site: &Site) -> (Watcher, Receiver<Update>) {
    let (sender, updates) = mpsc::channel();
    (
        crate::watch(&site.dir(), site.defaults(), HANDLERS.clone(), move |update| drop(sender.send(update))).unwrap(),
        updates,
    )
}

/// Only the first update may be empty, when the machine is too slow to compile in time for it.
fn first_jobs(updates: &Receiver<Update>) -> Update {
    let update = updates.recv_timeout(TIMEOUT).unwrap();
    if update.changed.is_empty() { updates.recv_timeout(TIMEOUT).unwrap() } else { update }
}

#[test]
fn a_job_is_added_changed_broken_and_removed() {
    let site = Site::new();
    let (watcher, updates) = watch(&site);
    let next = || {
        let Update { changed, removed, problems } = updates.recv_timeout(TIMEOUT).unwrap();
        (changed.iter().map(|job| job.definition.policy.retries).collect(), removed, problems.len())
    };
    let replace = |content: &[u8]| fs::rename(site.write(".new", content).path(".new"), site.path("a.wasm")).unwrap();
    assert_eq!(next(), (vec![], vec![], 0));
    replace(&handler("retries = 1"));
    assert_eq!(next(), (vec![1], vec![], 0));
    replace(&handler("retries = 2"));
    assert_eq!(next(), (vec![2], vec![], 0));
    replace(b"<html>");
    assert_eq!(next(), (vec![], vec![], 1));
    site.remove("a.wasm");
    assert_eq!(next(), (vec![], vec!["a".to_owned()], 0));

    drop(watcher);
    assert_eq!(updates.recv_timeout(TIMEOUT).unwrap_err(), RecvTimeoutError::Disconnected);
}

#[test]
fn the_directory_may_be_swapped_vanish_and_return() {
    let site = Site::new();
    fs::remove_dir(site.dir()).unwrap();
    site.write("../1/a.wasm", handler("retries = 1")).write("../2/a.wasm", handler("retries = 2"));
    site.link("../jobs", "1");
    let (_watcher, updates) = watch(&site);
    assert_eq!(first_jobs(&updates).changed[0].definition.policy.retries, 1);

    site.link("../jobs", "2");
    assert_eq!(updates.recv_timeout(TIMEOUT).unwrap().changed[0].definition.policy.retries, 2);

    site.link("../jobs", "3");
    let Update { removed, problems, .. } = updates.recv_timeout(TIMEOUT).unwrap();
    assert_eq!(removed.len(), 0);
    assert_eq!(site.messages(&problems), ["jobs: the jobs directory does not exist; create it, or name another"]);

    site.link("../jobs", "2");
    let Update { changed, removed, problems } = updates.recv_timeout(TIMEOUT).unwrap();
    assert_eq!((changed.len(), removed.len(), problems.len()), (0, 0, 0));
}
