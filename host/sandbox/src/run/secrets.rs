//! The secrets of one attempt, read as it starts.

use std::sync::Arc;

use wasmcron_model::{Outcome, Size};

use super::{Log, Stop};
use crate::bounds::JOB_SECRETS_BYTES;
use crate::{Context, Grants, Secrets};

/// The names and values of the handler's own secrets, and the URLs of its databases, which it does not get.
type Values = (Vec<(String, String)>, Vec<String>);

/// The log hides them all from here on.
pub async fn read(source: &Secrets, grants: &Arc<Grants>, log: &Log) -> Result<Values, Stop> {
    if grants.secrets.is_empty() && grants.databases.is_empty() {
        return Ok(Values::default());
    }
    let (source, grants, log) = (source.clone(), grants.clone(), log.clone());
    let read = tokio::task::spawn_blocking(move || {
        let names = grants.secrets.iter().chain(grants.databases.iter().map(|database| &database.secret));
        let values = names.map(|name| source.read(name).map_err(|error| error.to_string()));
        let mut values: Vec<String> = values.collect::<Result<_, _>>()?;
        if values.iter().map(String::len).sum::<usize>() > JOB_SECRETS_BYTES {
            let limit = Size::of(JOB_SECRETS_BYTES);
            return Err(format!("the job's secrets add up to more than {limit}; list fewer in `secrets`"));
        }
        log.hide(values.iter().map(String::as_str));
        let urls = values.split_off(grants.secrets.len());
        Ok((grants.secrets.iter().cloned().zip(values).collect(), urls))
    });
    let read = read.await.unwrap_or_else(|error| Err(format!("cannot read the job's secrets: {error}")));
    read.map_err(|error| Stop::new(Outcome::Failed, error))
}

/// The attempt's variables. Of two with one name, `[env]` loses.
pub fn environment(context: &Context, grants: &Grants, secrets: &[(String, String)]) -> Vec<(String, String)> {
    let own = context.variables().into_iter().map(|(name, value)| (name.to_owned(), value));
    let mut all: Vec<_> =
        own.chain(secrets.iter().map(|(name, value)| (Secrets::variable(name), value.clone()))).collect();
    let free = grants.env.iter().filter(|(name, _)| all.iter().all(|(taken, _)| taken != name));
    all.append(&mut free.cloned().collect());
    all
}
