//! The secrets of one attempt, read as it starts.

use std::sync::Arc;

use wasmcron_model::Outcome;

use super::{Log, Stop};
use crate::bounds::{JOB_SECRETS_BYTES, Size};
use crate::{Grants, Secrets};

/// Names and values. The log hides the values from here on.
pub async fn read(source: &Secrets, grants: &Arc<Grants>, log: &Log) -> Result<Vec<(String, String)>, Stop> {
    if grants.secrets.is_empty() {
        return Ok(Vec::new());
    }
    let (source, grants, log) = (source.clone(), grants.clone(), log.clone());
    let read = tokio::task::spawn_blocking(move || {
        let secrets = grants.secrets.iter().map(|name| Ok((name.clone(), source.read(name)?)));
        let secrets: Vec<_> =
            secrets.collect::<Result<_, _>>().map_err(|error: crate::SecretError| error.to_string())?;
        if secrets.iter().map(|(_, value)| value.len()).sum::<usize>() > JOB_SECRETS_BYTES {
            let limit = Size::of(JOB_SECRETS_BYTES);
            return Err(format!("the job's secrets add up to more than {limit}; list fewer in `secrets`"));
        }
        log.hide(secrets.iter().map(|(_, value)| value.as_str()));
        Ok(secrets)
    });
    let read = read.await.unwrap_or_else(|error| Err(format!("cannot read the job's secrets: {error}")));
    read.map_err(|error| Stop::new(Outcome::Failed, error))
}
