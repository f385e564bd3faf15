//! How many bytes a stream has, and how many its own limit and its account's let it have.

use serde_json::{Value, json};

use super::errors;
use super::link::Link;
use crate::Result;
use crate::replicated_log::wire::Space;

pub const HIDDEN: &str = "the NATS user may not ask for its account's limits, so hosts cannot stop short of them, and \
    a namespace that reaches one stops until it is raised; let the user publish to $JS.API.INFO";

/// Room for the largest namespace, its next snapshot, and the entries in between.
const AMPLE_BYTES: u64 = 2 << 30;

pub async fn measure(link: Link, stream: String) -> Result<Option<Space>> {
    let (verb, nothing) = (format!("STREAM.INFO.{stream}"), json!({}));
    let (stream, account) = tokio::try_join!(link.ask(&verb, &nothing), link.ask_account())?;
    Ok(space(&errors::check(stream)?, &account.unwrap_or_default()))
}

/// The limit for a new stream, where the account demands one. It leaves half of the account's room to other streams.
pub fn to_reserve(account: &Value, replicas: u8) -> u64 {
    let (replicas, tier) = (u64::from(replicas), tier(account, replicas.into()));
    let taken = limit(&tier["storage"]).max(limit(&tier["reserved_storage"])).unwrap_or(0);
    let half = limit(&tier["limits"]["max_storage"]).map(|all| all.saturating_sub(taken) / replicas / 2);
    [half, limit(&tier["limits"]["storage_max_stream_bytes"])].into_iter().flatten().fold(AMPLE_BYTES, u64::min).max(1)
}

fn limit(value: &Value) -> Option<u64> {
    value.as_u64().filter(|bytes| *bytes > 0)
}

/// An account has either one set of limits, or one for each number of replicas.
fn tier(account: &Value, replicas: u64) -> &Value {
    account["tiers"].get(format!("R{replicas}")).unwrap_or(account)
}

fn space(stream: &Value, account: &Value) -> Option<Space> {
    let (config, used) = (&stream["config"], stream["state"]["bytes"].as_u64()?);
    // An account counts each replica.
    let replicas = limit(&config["num_replicas"]).unwrap_or(1);
    let tier = tier(account, replicas);
    let medium = if config["storage"] == "memory" { "memory" } else { "storage" };
    let of_account = limit(&tier["limits"][format!("max_{medium}")]).map(|limit| {
        let others = tier[medium].as_u64().unwrap_or(0).saturating_sub(used.saturating_mul(replicas));
        limit.saturating_sub(others) / replicas
    });
    Some(Space { used, limit: limit(&config["max_bytes"]).into_iter().chain(of_account).min()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_the_streams_own_or_what_its_account_has_left_for_each_replica() {
        let limit = |max_bytes: i64, account: &Value| {
            let config = json!({"storage": "file", "num_replicas": 3, "max_bytes": max_bytes});
            space(&json!({"config": config, "state": {"bytes": 100}}), account).map(|space| space.limit)
        };
        let (limited, unlimited) =
            (json!({"storage": 600, "limits": {"max_storage": 3_000}}), json!({"max_storage": -1}));
        assert_eq!(limit(-1, &json!({"storage": 600, "limits": unlimited})), None);
        assert_eq!(limit(500, &Value::Null), Some(500));
        assert_eq!([-1, 500, 5_000].map(|own| limit(own, &limited)), [900, 500, 900].map(Some));
        assert_eq!(limit(-1, &json!({"limits": {"max_storage": 0}, "tiers": {"R3": limited}})), Some(900));
    }
}
