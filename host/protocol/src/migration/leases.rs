//! Making sure that no host of an older release can act any more.

use std::collections::BTreeMap;

use wasmcron_model::{Change, Name, Record, Write};

use super::{Migration, Report, Result, Upgradable};
use crate::stored::{LeaseRecord, LeaseState, decode};
use crate::{HostId, Uptime};

/// When each version of each lease was first seen. Leases of two namespaces may have the same key.
#[derive(Default)]
pub(super) struct LeaseWatch(BTreeMap<(Name, i64), Uptime>);

impl LeaseWatch {
    /// The hosts whose lease has not stood still for its whole length, by a read from `sent` to `now`.
    fn alive(&mut self, leases: &[Record], sent: Uptime, now: Uptime) -> Vec<String> {
        let before = std::mem::take(&mut self.0);
        let mut alive = Vec::new();
        for record in leases.iter().filter(|record| !decode(record).is_ok_and(|it: LeaseRecord| it.state.is_over())) {
            let (host, seen) = (HostId::from(record.id.key.as_str()), (record.id.key.clone(), record.version.0));
            let since = before.get(&seen).copied().unwrap_or(now);
            self.0.insert(seen, since);
            alive.extend((sent < since + host.lease()).then(|| host.name().to_owned()));
        }
        alive.sort();
        alive.dedup();
        alive
    }
}

impl<C: Upgradable> Migration<C> {
    /// `sent` is when the leases were asked for.
    pub(super) fn are_all_over(&mut self, leases: &[Record], sent: Uptime) -> bool {
        let alive = self.leases.alive(leases, sent, self.store.uptime());
        let are_over = alive.is_empty();
        if !are_over {
            self.store.report(Report::WaitingFor(alive));
        }
        are_over
    }

    /// Tells whether all are over now. They are watched here too, since an older host may have joined just before the
    /// layout changed, and since it may have been another host that changed it.
    pub(super) async fn revoke_leases(&mut self) -> Result<bool, C> {
        let (sent, leases) = (self.store.uptime(), self.store.snapshot().await?.leases);
        if !self.are_all_over(&leases, sent) {
            return Ok(false);
        }
        for record in leases {
            let change = match decode::<LeaseRecord>(&record) {
                Ok(lease) if lease.state.is_over() => continue,
                Ok(lease) => {
                    let (host, state) = (HostId::from(record.id.key.as_str()), LeaseState::Revoked);
                    Change::Put(LeaseRecord { state, ..lease }.record(&host, self.tokens().version()))
                }
                Err(_) => Change::Delete(record.id),
            };
            let write = Write::new(Some(record.version), change, Vec::new()).using_reserve();
            if self.store.commit(vec![write]).await? != [true] {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
