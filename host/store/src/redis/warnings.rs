//! The server's settings that can lose acknowledged writes.

use super::link::Link;
use crate::Result;

/// Goes by `INFO` where it can, because hosted servers forbid `CONFIG`.
pub async fn gather(link: &Link) -> Result<Vec<String>> {
    let info: String = link.inquire(&redis::cmd("INFO")).await?.unwrap_or_default();
    let field = |name: &str| info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    let mut warnings = vec![];

    match field("maxmemory_policy") {
        Some("noeviction") => {}
        Some(policy) => warnings.push(format!(
            "the store's maxmemory-policy is {}, so a full server may evict data and a slot may repeat; \
             set it to noeviction",
            policy.escape_debug()
        )),
        None => warnings.push(unknown("maxmemory-policy is noeviction")),
    }
    match field("aof_enabled") {
        Some("1") => {
            let fsync: Option<(String, String)> =
                link.inquire(redis::cmd("CONFIG").arg("GET").arg("appendfsync")).await?;
            warnings.extend(fsync.filter(|(_, fsync)| fsync == "no").map(|_| {
                "the store's appendfsync is no, so a power failure loses writes and a slot may repeat; \
                 set it to always or everysec"
                    .to_owned()
            }));
        }
        Some(_) => warnings.push(
            "the store has no append-only file, so a restart loses writes and a slot may repeat; set appendonly to yes"
                .to_owned(),
        ),
        None => warnings.push(unknown("appendonly is yes")),
    }
    Ok(warnings)
}

fn unknown(what: &str) -> String {
    format!("the store does not tell whether its {what}; make sure of that, or grant this user INFO")
}
