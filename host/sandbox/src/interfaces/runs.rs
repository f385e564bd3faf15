use wasmcron_attempt::{Enqueue, ServiceError};
use wasmcron_model::Time;

use super::{Guest, Reply, check_size, reply, wit};
use crate::bounds::KEY_BYTES;

impl wit::runs::Host for Guest {
    async fn enqueue(
        &mut self,
        job: String,
        input: Option<String>,
        at: Option<u64>,
        key: Option<String>,
    ) -> Reply<String> {
        self.enqueue_with(job, input, at, key, false, None).await
    }

    async fn enqueue_with(
        &mut self,
        job: String,
        input: Option<String>,
        at: Option<u64>,
        key: Option<String>,
        replace: bool,
        group: Option<String>,
    ) -> Reply<String> {
        let services = &self.services;
        reply(async {
            check_size("an input", input.as_deref().unwrap_or_default().as_bytes())?;
            key.as_deref().map(check_key).transpose()?;
            let at = at.map(instant).transpose()?;
            services.enqueue(Enqueue { job, input, at, key, replace, group }).await
        })
        .await
    }

    async fn cancel(&mut self, job: String, key: String) -> Reply<()> {
        let services = &self.services;
        reply(async {
            check_key(&key)?;
            services.cancel(&job, &key).await
        })
        .await
    }
}

fn check_key(key: &str) -> Result<(), ServiceError> {
    match key.len() {
        1..=KEY_BYTES => Ok(()),
        length => Err(ServiceError::Refused(format!("a run's key must be 1 to {KEY_BYTES} bytes long, not {length}"))),
    }
}

fn instant(unix_ms: u64) -> Result<Time, ServiceError> {
    let micros = i64::try_from(unix_ms.saturating_mul(1_000)).ok().filter(|micros| *micros < Time::MAX.micros());
    micros.map(Time::from_micros).ok_or_else(|| {
        ServiceError::Refused(format!("{unix_ms} is past the year 9999; give milliseconds since the Unix epoch"))
    })
}
