//! The server's settings that can lose acknowledged writes. They come from `INFO`, since hosted servers forbid `CONFIG`.

use super::link::Link;
use crate::Result;

/// The reply to `INFO`, which is empty if the server will not tell.
pub struct Info(pub String);

impl Info {
    fn field(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
    }

    fn has_append_only_file(&self) -> bool {
        self.field("aof_enabled") == Some("1")
    }

    fn has_replica(&self) -> bool {
        self.field("connected_slaves").is_some_and(|count| count != "0")
    }

    /// What keeps a host from starting.
    pub fn risks(&self) -> Vec<String> {
        if self.field("role") == Some("slave") {
            // A replica's refusal of the first write has the better advice.
            return vec![];
        } else if self.0.is_empty() {
            return vec![
                "a permission is missing, so the server does not tell if it keeps its data; grant INFO".into(),
            ];
        }
        let eviction = match self.field("maxmemory_policy") {
            // The volatile policies evict only keys that expire, and none of the store's does.
            Some(policy) if policy == "noeviction" || policy.starts_with("volatile-") => None,
            Some(policy) => Some(format!(
                "the server's maxmemory-policy is {}, so it evicts data when it is full; set that to noeviction",
                policy.escape_debug()
            )),
            None => Some("the server does not tell its maxmemory-policy, so it may evict data".to_owned()),
        };
        let crash = (!self.has_append_only_file() && !self.has_replica()).then(|| {
            "the server has no append-only file and no replica, so a crash loses data; set appendonly to yes".to_owned()
        });
        eviction.into_iter().chain(crash).collect()
    }
}

/// The risks that the URL has accepted, and the lesser ones.
pub async fn warnings(link: &Link) -> Result<Vec<String>> {
    let info = Info(link.inquire(&redis::cmd("INFO")).await?.unwrap_or_default());
    let mut warnings = info.risks();
    if info.has_append_only_file() {
        let fsync: Option<(String, String)> = link.inquire(redis::cmd("CONFIG").arg("GET").arg("appendfsync")).await?;
        warnings.extend(fsync.filter(|(_, fsync)| fsync == "no").map(|_| {
            "the store's appendfsync is no, so a power failure loses writes and a slot may repeat; \
             set it to always or everysec"
                .to_owned()
        }));
    } else if info.has_replica() {
        warnings.push(
            "the store has no append-only file, so a primary that restarts before a failover empties its replicas; \
             set appendonly to yes"
                .to_owned(),
        );
    }
    Ok(warnings)
}
