//! Wake-ups, on the stores that carry them.

use std::time::Duration;

use futures_util::StreamExt;
use wasmcron_store::conformance::Site;

/// The first wake-up that a listener hears, or `None` if the store has none.
pub async fn first_heard(url: &str) -> Option<String> {
    let site = Site::new(url);
    let (listener, sender, stranger) = (site.open().await, site.open().await, Site::new(url).open().await);
    let mut jobs = listener.listen().await.unwrap()?;
    stranger.wake("of another namespace").await.unwrap();
    sender.wake("it's mine").await.unwrap();
    Some(tokio::time::timeout(Duration::from_secs(30), jobs.next()).await.unwrap().unwrap())
}
