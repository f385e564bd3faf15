//! Pings an outside monitor for as long as the host is healthy.

use std::time::Duration;

use tracing::{info, warn};
use wasmcron_http::{Client, Method, Timeouts, Uri, WebhookRequest};

use crate::coordinator::Vitals;

const TRY_FOR: Duration = Duration::from_secs(10);

pub struct Heartbeat {
    pub url: Uri,
    pub every: Duration,
}

pub async fn beat(Heartbeat { url, every }: Heartbeat, http: Client, vitals: Vitals) {
    let mut was_failing = false;
    loop {
        while vitals.readiness().is_err() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        let call = WebhookRequest {
            method: Method::GET,
            url: url.clone(),
            headers: Default::default(),
            body: Default::default(),
        };
        let failure = match tokio::time::timeout(TRY_FOR, http.call(call, Timeouts::default(), None)).await {
            Ok(Ok(answer)) => (!answer.status.is_success()).then(|| format!("the answer was {}", answer.status)),
            Ok(Err(error)) => Some(error.to_string()),
            Err(_) => Some(format!("no answer within {TRY_FOR:?}")),
        };
        match (&failure, was_failing) {
            (Some(error), false) => warn!(error, "the heartbeat does not get through"),
            (None, true) => info!("the heartbeat gets through again"),
            _ => {}
        }
        was_failing = failure.is_some();
        tokio::time::sleep(if was_failing { every.min(TRY_FOR) } else { every }).await;
    }
}
