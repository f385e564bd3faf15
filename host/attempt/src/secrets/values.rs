//! The secrets of one attempt, read as it starts.

use std::sync::Arc;

use wasmcron_http::SecretHeader;
use wasmcron_model::Size;

use super::Secrets;
use crate::bounds::JOB_SECRETS_BYTES;
use crate::{BoundSecret, Context, Grants, Log, Stop};

#[derive(Default)]
pub struct SecretValues {
    /// The handler's own, each with its name. It gets none of the others.
    pub secrets: Vec<(String, String)>,
    /// The URLs of the granted databases, in order.
    pub urls: Vec<String>,
    pub headers: Vec<SecretHeader>,
}

/// The log hides them all from here on.
pub async fn read(source: &Secrets, grants: &Arc<Grants>, log: &Log) -> Result<SecretValues, Stop> {
    if grants.secret_names().next().is_none() {
        return Ok(SecretValues::default());
    }
    let (source, grants, log) = (source.clone(), grants.clone(), log.clone());
    let read = tokio::task::spawn_blocking(move || {
        let values = grants.secret_names().map(|name| source.read(name).map_err(|error| error.to_string()));
        let mut values: Vec<String> = values.collect::<Result<_, _>>()?;
        if values.iter().map(String::len).sum::<usize>() > JOB_SECRETS_BYTES {
            let limit = Size::of(JOB_SECRETS_BYTES);
            return Err(format!("the job's secrets add up to more than {limit}; list fewer in `secrets`"));
        }
        log.hide(values.iter().map(String::as_str));
        let bound = values.split_off(grants.secrets.len() + grants.databases.len());
        let headers = grants.secret_headers.iter().zip(bound).map(header).collect::<Result<_, _>>()?;
        let urls = values.split_off(grants.secrets.len());
        Ok(SecretValues { secrets: grants.secrets.iter().cloned().zip(values).collect(), urls, headers })
    });
    let read = read.await.unwrap_or_else(|error| Err(format!("cannot read the job's secrets: {error}")));
    read.map_err(Stop::failed)
}

fn header((bound, value): (&BoundSecret, String)) -> Result<SecretHeader, String> {
    let BoundSecret { origin, header, prefix, secret } = bound;
    let unfit = || format!("the secret {secret} cannot go in the header {header}; it must be one line of text");
    let name = header.try_into().map_err(|_| unfit())?;
    Ok(SecretHeader {
        origin: origin.clone(),
        name,
        value: format!("{prefix}{value}").try_into().map_err(|_| unfit())?,
    })
}

/// The attempt's variables. Of two with one name, `[env]` loses.
pub fn environment(context: &Context, grants: &Grants, secrets: &[(String, String)]) -> Vec<(String, String)> {
    let own = context.variables().into_iter().map(|(name, value)| (name.to_owned(), value));
    let own = own.chain(context.span.as_parent().map(|parent| ("TRACEPARENT".to_owned(), parent.to_string())));
    let mut all: Vec<_> =
        own.chain(secrets.iter().map(|(name, value)| (Secrets::variable(name), value.clone()))).collect();
    let free = grants.env.iter().filter(|(name, _)| all.iter().all(|(taken, _)| taken != name));
    all.append(&mut free.cloned().collect());
    all
}
