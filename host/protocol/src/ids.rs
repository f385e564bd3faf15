//! Names that every host derives alike, and tokens that no two share.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wasmcron_model::{Name, RunId, Time, Version};

/// One incarnation of a host: `name#token#lease`.
///
/// It carries the lease's length because an observer needs that when the lease record is gone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
pub struct HostId(Arc<str>);

const INVITED: char = '?';

impl HostId {
    pub(crate) fn new(name: &str, token: u64, lease: Duration) -> HostId {
        HostId(format!("{name}#{token:016x}#{}", lease.as_millis()).into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn name(&self) -> &str {
        self.0.rsplitn(3, '#').last().unwrap_or_default()
    }

    /// The holder of records whose attempt this host is asked to begin.
    pub(crate) fn as_invitee(&self) -> String {
        format!("{self}{INVITED}")
    }

    /// The host that a holder names, unless it is only invited.
    pub fn of_holder(holder: &str) -> Option<HostId> {
        (!holder.ends_with(INVITED)).then(|| HostId::from(holder))
    }

    /// An id that this release did not write counts as having a long lease.
    pub fn lease(&self) -> Duration {
        let millis = self.0.rsplit('#').next().and_then(|millis| millis.parse::<u32>().ok());
        Duration::from_millis(millis.map_or(3_600_000, u64::from))
    }
}

impl From<&str> for HostId {
    fn from(id: &str) -> HostId {
        HostId(id.into())
    }
}

impl fmt::Display for HostId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A stream of distinct tokens (SplitMix64). Production seeds it at random, the simulator by design.
#[derive(Clone, Debug)]
pub struct Tokens(u64);

impl Tokens {
    pub fn new(seed: u64) -> Tokens {
        Tokens(mix(seed))
    }

    pub fn token(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        mix(self.0)
    }

    pub fn version(&mut self) -> Version {
        Version(self.token().cast_signed())
    }
}

fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A quick hash that is the same on every host, for spreading things out.
pub(crate) fn spread(text: &str, salt: u64) -> u64 {
    let fnv =
        text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    mix(fnv ^ mix(salt))
}

/// Twenty hexadecimal digits of the SHA-256 of these parts.
pub(crate) fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Name {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    let hash = hasher.finalize();
    let digits = hash[..10].iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect()
}

fn run_id(namespace: &str, job: &str, purpose: &str, detail: &[u8]) -> RunId {
    RunId(digest([namespace.as_bytes(), job.as_bytes(), purpose.as_bytes(), detail]))
}

/// The id of a slot's run. Users rely on it as an idempotency key, so it may never change.
pub fn slot_run_id(namespace: &str, job: &str, slot: Time, shard: u32) -> RunId {
    run_id(namespace, job, "slot", &slot.micros().to_be_bytes()).with_shard(shard)
}

/// The id of the run that is triggered under this key.
pub fn keyed_run_id(namespace: &str, job: &str, key: &str) -> RunId {
    run_id(namespace, job, "key", key.as_bytes())
}

/// The id of a run that a handler enqueues with no key. Another attempt at the same step derives the
/// same one. `repeat` counts the attempt's earlier calls with this job and input.
pub fn child_run_id(parent: &RunId, step: u32, job: &str, input: Option<&str>, repeat: u32) -> RunId {
    let numbers = [step, repeat, input.is_some().into()].map(u32::to_be_bytes).concat();
    RunId(digest([parent.0.as_bytes(), job.as_bytes(), b"child", &numbers, input.unwrap_or_default().as_bytes()]))
}

/// The id of the run that follows triggered runs upstream: one of them, or all that were asked for one instant.
pub(crate) fn follower_id(namespace: &str, job: &str, slot: Time, only: Option<&RunId>) -> RunId {
    let parent = only.map_or(&[][..], |run| run.0.as_bytes());
    run_id(namespace, job, "follower", &[&slot.micros().to_be_bytes(), parent].concat())
}

/// The id of a row that stands for several slots, or for skipped ones. `serial` tells apart rows
/// that begin at the same slot.
pub(crate) fn range_id(namespace: &str, job: &str, first: Time, serial: u64) -> RunId {
    run_id(namespace, job, "group", &[first.micros().to_be_bytes(), serial.to_be_bytes()].concat())
}

/// In lower case, with hyphens.
pub fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.bytes().all(|byte| b"0123456789abcdef-".contains(&byte))
}

/// A monitor's UUID is its password, so the store has only this.
pub fn ping_id(uuid: &str) -> String {
    digest([uuid.as_bytes()]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_id_gives_back_its_name_and_lease() {
        let id = HostId::new("web#1", 7, Duration::from_secs(15));
        assert_eq!((id.name(), id.lease()), ("web#1", Duration::from_secs(15)));
    }

    #[test]
    fn run_ids_are_fixed_for_good() {
        let slot = "2027-01-04T09:00:00Z".parse().unwrap();
        assert_eq!(slot_run_id("default", "report", slot, 0).0, "0bb40c77367892e80b25");
        assert_eq!(slot_run_id("default", "report", slot, 1_023).0, "0bb40c77367892e808da");
        assert_ne!(slot_run_id("a", "bc", slot, 0), slot_run_id("ab", "c", slot, 0));
    }
}
