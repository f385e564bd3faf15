//! Wake-ups, by `LISTEN` and `NOTIFY`.
//!
//! A wake-up is a transaction of its own. In a commit it would hold the server's one lock for notifications until the
//! commit is on disk, and so make all such commits wait for each other.

use std::time::Duration;

use futures_util::{StreamExt, future, stream};
use sqlx::postgres::{PgListener, PgPoolOptions};

use super::literal::Text;
use super::{Postgres, failure};
use crate::{Result, WakeUps};

/// All namespaces share it, since a channel's name is too short to hold theirs.
const CHANNEL: &str = "wasmcron";
const PROBE_WITHIN: Duration = Duration::from_secs(2);

impl Postgres {
    pub(super) async fn notify(&self, job: &str) -> Result<()> {
        self.ask(&format!("NOTIFY {CHANNEL}, {}", Text(&format!("{} {job}", self.namespace)))).await.map(drop)
    }

    /// A pooler in transaction mode accepts `LISTEN`, and then complains of every notification in place of passing it
    /// on. So a channel of this connection's own is tried first.
    pub(super) async fn subscribe(&self) -> Result<Option<WakeUps>> {
        let pool = PgPoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None);
        let pool = pool.connect_lazy_with(self.pool.primary().clone());
        let mut listener = PgListener::connect_with(&pool).await.map_err(failure::explain)?;
        listener.eager_reconnect(false);
        let probe = format!("{CHANNEL}_{:016x}", fastrand::u64(..));
        listener.listen(&probe).await.map_err(failure::explain)?;
        self.ask(&format!("NOTIFY {probe}")).await?;
        if !matches!(tokio::time::timeout(PROBE_WITHIN, listener.try_recv()).await, Ok(Ok(Some(_)))) {
            return Ok(None);
        }
        listener.listen(CHANNEL).await.map_err(failure::explain)?;

        let prefix = format!("{} ", self.namespace);
        let notifications =
            stream::unfold(listener, |mut listener| async { Some((listener.try_recv().await.ok()??, listener)) });
        let jobs =
            notifications.filter_map(move |it| future::ready(it.payload().strip_prefix(&prefix).map(str::to_owned)));
        Ok(Some(jobs.boxed()))
    }
}
