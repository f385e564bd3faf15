//! Any host delivers any alert. A conditional write decides which, and only success deletes the alert.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;
use tracing::{debug, error, info, warn};
use wasmcron_attempt::Secrets;
use wasmcron_http::{Client, SigningKeys};
use wasmcron_model::{Change, Record, RecordId, Time, Version, Write};
use wasmcron_protocol::stored::{Alert, decode};
use wasmcron_store::{Store, StoreError};

use super::message::Message;
use super::{Mailer, Undelivered, webhook};

const MAX_IN_FLIGHT: usize = 32;
/// Within [`Alert::CLAIM`].
const TRY_FOR: Duration = Duration::from_secs(15);
/// How long a host without `--smtp` leaves mail to the others, before it says that none takes it.
const LEAVE_TO_OTHERS: Duration = Duration::from_secs(5);

/// What this host has to send with.
pub struct Channels {
    pub mailer: Option<Mailer>,
    pub http: Client,
    pub secrets: Secrets,
    /// Where people reach the dashboard.
    pub public_url: Option<String>,
}

pub struct AlertSender {
    store: Arc<dyn Store>,
    namespace: String,
    channels: Channels,
    in_flight: Mutex<HashSet<RecordId>>,
}

impl AlertSender {
    pub fn new(store: Arc<dyn Store>, namespace: String, channels: Channels) -> Arc<AlertSender> {
        Arc::new(AlertSender { store, namespace, channels, in_flight: Mutex::default() })
    }

    /// Takes an alert that a poll found due at `now`. What it cannot take now, the next poll brings again.
    pub fn offer(self: &Arc<AlertSender>, record: Record, now: Time) {
        let mut in_flight = self.in_flight.lock().unwrap_or_else(PoisonError::into_inner);
        if in_flight.len() >= MAX_IN_FLIGHT || !in_flight.insert(record.id.clone()) {
            return;
        }
        let sender = self.clone();
        tokio::spawn(async move {
            if let Err(error) = sender.deliver(&record, now).await {
                debug!(%error, "an alert waits for the store");
            }
            sender.in_flight.lock().unwrap_or_else(PoisonError::into_inner).remove(&record.id);
        });
    }

    async fn deliver(&self, record: &Record, now: Time) -> Result<(), StoreError> {
        let began = Instant::now();
        let alert: Alert = match decode(record) {
            Ok(alert) => alert,
            Err(unreadable) => {
                // A later release may have written it, so it is only put off.
                warn!("{unreadable}");
                let later = Record { due: Some(now + Duration::from_secs(60)), version: fresh(), ..record.clone() };
                return self.swap(record.version, Change::Put(later)).await.map(drop);
            }
        };
        if alert.to.starts_with("mailto:") && self.channels.mailer.is_none() && now < alert.due + LEAVE_TO_OTHERS {
            return Ok(());
        }
        if let Some(first) = self.store.scan(&alert.first_in_line()).await?.pop().filter(|first| first.id != record.id)
        {
            let behind = alert.held_until(first.due.unwrap_or(now), now);
            return self.swap(record.version, Change::Put(behind.record(fresh()))).await.map(drop);
        }
        let (alert, version) = (alert.claimed(now), fresh());
        if !self.swap(record.version, Change::Put(alert.record(version))).await? {
            return Ok(());
        }

        let sent = tokio::time::timeout(TRY_FOR, self.send(&alert)).await;
        let sent = sent.unwrap_or_else(|_| Err(format!("no answer within {TRY_FOR:?}").into()));
        let next = sent.as_ref().err().and_then(|failure| alert.postponed(now + began.elapsed(), failure.retry_after));
        let (job, to, tries) = (&alert.job, shown(&alert.to), alert.tries);
        match (&sent, &next) {
            (Ok(()), _) => info!(job, to, "alert sent"),
            (Err(failure), Some(next)) => {
                warn!(job, to, tries, next = %next.due, error = failure.why, "alert not sent")
            }
            (Err(failure), None) => error!(job, to, tries, error = failure.why, "gave up on an alert"),
        }
        let change = next.map_or_else(|| Change::Delete(record.id.clone()), |next| Change::Put(next.record(fresh())));
        self.swap(version, change).await.map(drop)
    }

    async fn swap(&self, expect: Version, change: Change) -> Result<bool, StoreError> {
        Ok(self.store.commit(&[Write::new(Some(expect), change, Vec::new())]).await? == [true])
    }

    async fn send(&self, alert: &Alert) -> Result<(), Undelivered> {
        let message = Message::new(alert, &self.namespace, self.channels.public_url.as_deref());
        if let Some(address) = alert.to.strip_prefix("mailto:") {
            let mailer =
                self.channels.mailer.as_ref().ok_or("no host can send mail; start one with --smtp URL".to_owned())?;
            return Ok(mailer.send(address, &message).await?);
        }
        let url = match alert.to.strip_prefix("secret:") {
            Some(name) => self.secret(name).await?,
            None => alert.to.clone(),
        };
        let keys = match &alert.secret {
            Some(name) => {
                Some(SigningKeys::parse(&self.secret(name).await?).map_err(|why| format!("secret {name}: {why}"))?)
            }
            None => None,
        };
        webhook::send(&self.channels.http, &url, keys.as_ref(), &message).await
    }

    async fn secret(&self, name: &str) -> Result<String, String> {
        let (secrets, name) = (self.channels.secrets.clone(), name.to_owned());
        let read = tokio::task::spawn_blocking(move || secrets.read(&name).map_err(|error| error.to_string()));
        read.await.map_err(|error| error.to_string())?
    }
}

fn fresh() -> Version {
    Version(fastrand::i64(..))
}

/// Without a URL's path, which is often its password.
fn shown(to: &str) -> &str {
    let start = to.find("://").map_or(to.len(), |scheme| scheme + 3);
    to[start..].find(['/', '?', '#']).map_or(to, |end| &to[..start + end])
}
