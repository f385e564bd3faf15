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

    /// The id of a run that is for no slot.
    pub fn run_id(&mut self) -> RunId {
        run_id_of(self.run_id_bits())
    }

    /// Ids for runs that are added together. They ascend from a random one, so that a store writes them to one place of
    /// its indexes, and they leave the last three digits to each run's shards.
    pub(crate) fn run_ids(&mut self, count: usize) -> impl Iterator<Item = RunId> + use<> {
        const STEP: u128 = 0x1000;
        let count = count as u128;
        let first = self.run_id_bits().min((1 << 80) - 1 - count * STEP);
        (0..count).map(move |place| run_id_of(first + place * STEP))
    }

    fn run_id_bits(&mut self) -> u128 {
        u128::from(self.token()) << 16 | u128::from(self.token() as u16)
    }

    pub fn version(&mut self) -> Version {
        Version(self.token().cast_signed())
    }
}

fn run_id_of(bits: u128) -> RunId {
    RunId(format!("{bits:020x}").into())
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
    let mut digits = [0; 20];
    hex::encode_to_slice(&hasher.finalize()[..10], &mut digits).expect("ten bytes make twenty digits");
    String::from_utf8_lossy(&digits).into()
}

/// What a job's run ids and keys derive from. No two jobs have ever had the same one, so no run id is used twice.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub namespace: Name,
    pub job: Name,
    /// How many jobs of this name were deleted or renamed before.
    pub incarnation: u32,
}

impl Identity {
    pub fn new(namespace: &str, job: &str, incarnation: u32) -> Identity {
        Identity { namespace: namespace.into(), job: job.into(), incarnation }
    }

    fn run_id(&self, purpose: &str, detail: &[u8]) -> RunId {
        let incarnation = self.incarnation.to_be_bytes();
        let parts = [self.namespace.as_bytes(), self.job.as_bytes(), purpose.as_bytes(), detail];
        RunId(digest(parts.into_iter().chain((self.incarnation > 0).then_some(&incarnation[..]))))
    }

    /// The id of a slot's run. Users rely on it as an idempotency key, so it may never change.
    pub fn slot_run_id(&self, slot: Time, shard: u32) -> RunId {
        self.run_id("slot", &slot.micros().to_be_bytes()).with_shard(shard)
    }

    /// Names the record of an idempotency key.
    pub fn key_digest(&self, key: &str) -> Name {
        self.run_id("key", key.as_bytes()).0
    }

    /// Names the join that an outcome upstream belongs to. A trigger for the instant of a slot is not that slot. With
    /// one job upstream each of its triggers has a join; with several, only the instant tells which belong together.
    pub fn join_key(&self, slot: Time, trigger: Option<&RunId>, has_one_parent: bool) -> RunId {
        let Some(trigger) = trigger else { return self.slot_run_id(slot, 0) };
        let parent = if has_one_parent { trigger.0.as_bytes() } else { &[] };
        self.run_id("follower", &[&slot.micros().to_be_bytes(), parent].concat())
    }

    /// The id of a row that stands for several slots, or for skipped ones. `serial` tells apart rows that begin at the
    /// same slot.
    pub(crate) fn range_id(&self, first: Time, serial: u64) -> RunId {
        self.run_id("group", &[first.micros().to_be_bytes(), serial.to_be_bytes()].concat())
    }
}

/// Names the key of a run that a handler enqueues without one. Another attempt at the same step derives the same
/// name. `repeat` counts the attempt's earlier calls with this job and input.
pub fn child_key(parent: &RunId, step: u32, job: &str, input: Option<&str>, repeat: u32) -> Name {
    let numbers = [step, repeat, input.is_some().into()].map(u32::to_be_bytes).concat();
    digest([parent.0.as_bytes(), job.as_bytes(), b"child", &numbers, input.unwrap_or_default().as_bytes()])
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
    use crate::Shards;

    #[test]
    fn a_host_id_gives_back_its_name_and_lease() {
        let id = HostId::new("web#1", 7, Duration::from_secs(15));
        assert_eq!((id.name(), id.lease()), ("web#1", Duration::from_secs(15)));
    }

    #[test]
    fn the_ids_of_a_batch_ascend_and_so_do_not_meet_each_others_shards() {
        for seed in 0..50 {
            let ids = Vec::from_iter(Tokens::new(seed).run_ids(20));
            let shards = |id: &RunId| std::collections::BTreeSet::from_iter((0..Shards::MAX).map(|n| id.with_shard(n)));
            assert!(ids.iter().all(|id| id.0.len() == 20), "{ids:?}");
            assert!(ids.windows(2).all(|pair| shards(&pair[0]).last() < shards(&pair[1]).first()), "{ids:?}");
        }
    }

    #[test]
    fn run_ids_are_fixed_for_good() {
        let slot = "2027-01-04T09:00:00Z".parse().unwrap();
        let id =
            |namespace, job, incarnation, shard| Identity::new(namespace, job, incarnation).slot_run_id(slot, shard);
        assert_eq!(id("default", "report", 0, 0).0, "0bb40c77367892e80b25");
        assert_eq!(id("default", "report", 0, 1_023).0, "0bb40c77367892e808da");
        assert_ne!(id("default", "report", 0, 0), id("default", "report", 1, 0));
        assert_ne!(id("a", "bc", 0, 0), id("ab", "c", 0, 0));
    }
}
