//! Finds the server that fits, among several.

use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::timeout;

/// How long a server has to itself before the next one is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);

/// Tries the servers in order, so that one which hangs delays the others but little. Returns the first connection
/// that is made, or else every server's error.
pub async fn first<S, T, E, F>(servers: impl IntoIterator<Item = S>, connect: impl Fn(S) -> F) -> Result<T, Vec<E>>
where
    F: Future<Output = Result<T, E>>,
{
    let (mut untried, mut tries, mut errors) = (servers.into_iter(), FuturesUnordered::new(), Vec::new());
    loop {
        if let Some(server) = untried.next() {
            tries.push(connect(server));
        }
        match timeout(HEAD_START, tries.next()).await {
            Ok(Some(Ok(connection))) => return Ok(connection),
            Ok(Some(Err(error))) => errors.push(error),
            Ok(None) => return Err(errors),
            Err(_) => {}
        }
    }
}
