//! Wake-ups, on the stores that carry them, and what an idle host costs where it may rest.

use std::time::Duration;

use futures_util::StreamExt;
use wasmcron_model::{Kind, Record, RecordId};
use wasmcron_store::NO_JOB;
use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::{put, record};

use crate::harness::{SECOND, now, wait_till};

/// The first wake-up that a listener hears, or `None` if the store has none. It also checks that commits send them.
pub async fn first_heard(url: &str) -> Option<String> {
    let site = Site::new(url);
    let (listener, sender, stranger) = (site.open().await, site.open().await, Site::new(url).open().await);
    let mut jobs = listener.listen().await.unwrap()?;
    stranger.wake("of another namespace").await.unwrap();
    let lease = Record { id: RecordId::new(Kind::Lease, "a"), ..record("a", 1) };
    sender.commit(&[put(None, lease)]).await.unwrap();
    sender.wake("it's mine").await.unwrap();
    let mut next = async || tokio::time::timeout(Duration::from_secs(30), jobs.next()).await.unwrap().unwrap();
    let first = next().await;
    sender.commit(&[put(None, record("a", 1))]).await.unwrap();
    assert_eq!(next().await, NO_JOB);
    Some(first)
}

/// Waits for ten seconds in which one host with the default lease makes at most eight requests, and not none.
#[track_caller]
pub fn assert_comes_to_rest(requests: impl Fn() -> usize) {
    let mut counts = vec![];
    let has_rested =
        |counts: &[usize]| counts.last_chunk::<11>().is_some_and(|ten| (5..=8).contains(&(ten[10] - ten[0])));
    while !has_rested(&counts) {
        assert!(counts.len() < 90, "the requests so far, after each second: {counts:?}");
        counts.push(requests());
        wait_till(now() + SECOND);
    }
}
