//! Finds or creates a namespace's stream, and judges the server and the stream's settings.

use serde_json::{Value, json};

use super::link::Link;
use super::{Target, errors, space};
use crate::{Result, StoreError, data_loss};

const STREAM_NOT_FOUND: u64 = 10059;
/// Another host created it just now, with other options.
const NAME_IN_USE: u64 = 10058;
const MAX_BYTES_REQUIRED: u64 = 10113;

/// Returns the warnings.
pub async fn ensure(link: &Link, target: &Target, create: bool) -> Result<Vec<String>> {
    let server = link.client.server_info();
    // A leaf node that stands alone gives its own name as that of its cluster.
    let is_alone =
        |cluster: &str| cluster.is_empty() || (cluster == server.server_name && server.connect_urls.is_empty());
    let is_clustered = !server.cluster.as_deref().is_none_or(is_alone);
    check_version(&server.version, is_clustered)?;

    let (info, nothing) = (format!("STREAM.INFO.{}", target.stream), json!({}));
    let mut reply = link.ask(&info, &nothing).await?;
    if reply["error"]["err_code"] == STREAM_NOT_FOUND {
        if !create {
            return Err(StoreError::absent(&target.namespace));
        }
        let replicas = target.replicas.unwrap_or(if is_clustered { 3 } else { 1 });
        let mut config = json!({
            "name": target.stream,
            "subjects": [target.subject],
            "storage": "file",
            "retention": "limits",
            // At an account's limit, a write must fail rather than push out the snapshot.
            "discard": "new",
            "num_replicas": replicas,
        });
        let verb = format!("STREAM.CREATE.{}", target.stream);
        reply = link.ask(&verb, &config).await?;
        if reply["error"]["err_code"] == MAX_BYTES_REQUIRED {
            config["max_bytes"] = space::to_reserve(&link.ask_account().await?.unwrap_or_default(), replicas).into();
            reply = link.ask(&verb, &config).await?;
        }
        if reply["error"]["err_code"] == NAME_IN_USE {
            reply = link.ask(&info, &nothing).await?;
        }
    }
    let config = &errors::check(reply)?["config"];
    let mut warnings = risks(config, &target.stream);
    if create && !target.allows_data_loss {
        data_loss::refuse(&warnings)?;
    }
    if is_clustered && config["num_replicas"] == 1 {
        let stream = &target.stream;
        warnings.push(format!("the NATS stream {stream} has one replica, so it goes with that server; give it three"));
    }
    Ok(warnings)
}

fn check_version(version: &str, is_clustered: bool) -> Result<()> {
    let mut numbers = version.split('.').map(|number| number.parse::<u32>().ok());
    let why = match (numbers.next().flatten(), numbers.next().flatten()) {
        found if is_clustered && found < (Some(2), Some(11)) => {
            "a cluster older than 2.11 can let two racing writes both win, above all when its leader changes; \
             upgrade it, or use a single server"
        }
        found if found < (Some(2), Some(9)) => "that is too old; use 2.9 or later",
        _ => return Ok(()),
    };
    Err(StoreError::Refused(format!("the server is NATS {version}, and {why}")))
}

/// The settings by which a stream that an operator has made loses data.
fn risks(config: &Value, stream: &str) -> Vec<String> {
    let is_set = |limit: &str| config[limit].as_i64() > Some(0);
    let is_capped = (is_set("max_msgs") || is_set("max_bytes")) && config["discard"] != "new";
    let risks = [
        (config["storage"] != "file", "is kept in memory, so a restart empties it; delete it, and a host recreates it"),
        (
            is_set("max_age") || is_set("max_msgs_per_subject") || is_capped,
            "drops old messages by itself, which can take its only snapshot; remove its limits",
        ),
    ];
    risks.iter().filter(|(applies, _)| *applies).map(|(_, risk)| format!("the NATS stream {stream} {risk}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_needs_a_newer_release_than_a_single_server() {
        for (version, alone, clustered) in [
            ("2.8.4", false, false),
            ("2.9.10", true, false),
            ("2.10.29", true, false),
            ("2.11.0-RC.1", true, true),
            ("3.0.0", true, true),
            ("", false, false),
        ] {
            assert_eq!([false, true].map(|it| check_version(version, it).is_ok()), [alone, clustered], "{version}");
        }
    }
}
