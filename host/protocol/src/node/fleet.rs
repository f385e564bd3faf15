//! The other hosts as polls show them: who is alive, who holds which job, and whose lease has run out.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use wasmcron_model::{Change, Item, Name, RecordId, Snapshot, Time, Version, Write};

use crate::ids::spread;
use crate::job::{Candidate, Hosting};
use crate::stored::{Catalog, CatalogRecord, LeaseRecord, LeaseState, decode, job_of};
use crate::{Definition, HostId, Labels, Tokens, Uptime};

/// How long a lease that is over stays on show.
const FORGET_AFTER: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Fleet {
    members: BTreeMap<HostId, Member>,
    /// Holders that have no lease record, and when that was first seen.
    missing: BTreeMap<HostId, Uptime>,
    /// Holders that can no longer act.
    dead: BTreeSet<HostId>,
    /// The other live hosts whose catalog is known.
    peers: Vec<Peer>,
    /// Whether `peers` are all the other live hosts, each with its latest catalog.
    complete: bool,
    /// The jobs whose hosting was asked for while `peers` were not complete.
    undecided: RefCell<BTreeSet<Name>>,
}

/// What has changed among the peers.
#[derive(Default)]
pub(super) struct Regrouped {
    /// A peer came or went, so any job may now belong elsewhere.
    pub hosts_changed: bool,
    /// Otherwise only these may.
    pub jobs: BTreeSet<Name>,
    /// Each catalog that no peer has any more, and the one that took its place.
    pub withdrawn: Vec<(Arc<Catalog>, Arc<Catalog>)>,
}

struct Member {
    version: Version,
    /// When this version was first seen.
    since: Uptime,
    lease: LeaseRecord,
    catalog: Option<Arc<Catalog>>,
}

struct Peer {
    host: HostId,
    weight: u64,
    labels: Labels,
    catalog: Arc<Catalog>,
}

impl Peer {
    fn is_eligible(&self, job: &str, definition: &Definition) -> bool {
        self.catalog.revision(job) == Some(&definition.revision) && definition.policy.accepts(&self.labels)
    }
}

impl Member {
    /// When its lease will have stood still for its whole length, unless that is over already.
    fn expiry(&self, host: &HostId) -> Option<Uptime> {
        (!self.lease.state.is_over()).then(|| self.since + host.lease())
    }

    fn is_live(&self) -> bool {
        self.lease.state == LeaseState::Live
    }

    fn catalog_is_current(&self) -> bool {
        self.catalog.as_ref().is_some_and(|catalog| self.lease.catalog.as_deref() == Some(catalog.hash()))
    }
}

impl Fleet {
    /// Takes in a poll that was sent at `sent` and answered at `now`.
    pub fn observe(&mut self, snapshot: &Snapshot, sent: Uptime, now: Uptime) {
        let mut before = std::mem::take(&mut self.members);
        for record in &snapshot.leases {
            let host = HostId::from(record.id.key.as_str());
            let member = match before.remove(&host) {
                Some(member) if member.version == record.version => Some(member),
                // An unreadable lease counts as missing, which is safe: its holder's renewals move it on.
                earlier => decode(record).ok().map(|lease| Member {
                    version: record.version,
                    since: now,
                    lease,
                    catalog: earlier.and_then(|old| old.catalog),
                }),
            };
            self.members.extend(member.map(|member| (host, member)));
        }

        let missing_before = std::mem::take(&mut self.missing);
        self.dead.clear();
        for holder in snapshot.holders.iter().filter_map(|holder| HostId::of_holder(holder)) {
            let is_dead = match self.members.get(&holder) {
                Some(member) => member.lease.state.is_over(),
                None => {
                    let since = missing_before.get(&holder).copied().unwrap_or(now);
                    self.missing.insert(holder.clone(), since);
                    sent >= since + holder.lease()
                }
            };
            self.dead.extend(is_dead.then_some(holder));
        }
    }

    /// The store times that the hosts last wrote into their leases.
    pub fn renewals(&self) -> impl Iterator<Item = Time> {
        self.members.values().filter_map(|member| member.lease.renewed)
    }

    pub fn live_renewals(&self) -> impl Iterator<Item = Time> {
        self.members.values().filter(|member| !member.lease.state.is_over()).filter_map(|member| member.lease.renewed)
    }

    pub fn dead(&self) -> &BTreeSet<HostId> {
        &self.dead
    }

    /// When the first lease will have stood still for its whole length.
    pub fn next_expiry(&self) -> Option<Uptime> {
        self.members.iter().filter_map(|(host, member)| member.expiry(host)).min()
    }

    /// Revokes the leases that stood still for their whole length, and deletes those long over.
    pub fn chores(&self, now: Uptime, tokens: &mut Tokens) -> Vec<Write> {
        let chore = |(host, member): (&HostId, &Member)| {
            let (change, items) = if member.expiry(host).is_some_and(|expiry| now >= expiry) {
                let revoked = LeaseRecord { state: LeaseState::Revoked, ..member.lease.clone() };
                (Change::Put(revoked.record(host, tokens.version())), Vec::new())
            } else if member.lease.state.is_over() && now >= member.since + FORGET_AFTER && !self.dead.contains(host) {
                let catalog = Catalog::page_ids(host).into_iter().chain([CatalogRecord::id(host)]);
                (Change::Delete(LeaseRecord::id(host)), catalog.map(Change::Delete).map(Item::Record).collect())
            } else {
                return None;
            };
            Some(Write::new(Some(member.version), change, items).using_reserve())
        };
        self.members.iter().filter_map(chore).collect()
    }

    /// Shares catalogs between hosts with the same hash, and returns the roots of those that must be read.
    pub fn catalogs_to_read(&mut self, own: Option<&Arc<Catalog>>) -> Vec<RecordId> {
        let held = self.catalogs().chain(own);
        let by_hash: BTreeMap<String, _> =
            held.map(|catalog| (catalog.hash().to_owned(), Arc::clone(catalog))).collect();
        let mut unknown = BTreeMap::new();
        for (host, member) in &mut self.members {
            match member.lease.catalog.as_ref().filter(|_| member.lease.state == LeaseState::Live) {
                None => member.catalog = None,
                Some(hash) if by_hash.contains_key(hash) => member.catalog = by_hash.get(hash).cloned(),
                Some(hash) => drop(unknown.insert(hash, CatalogRecord::id(host))),
            }
        }
        unknown.into_values().collect()
    }

    pub fn catalogs(&self) -> impl Iterator<Item = &Arc<Catalog>> {
        self.members.values().filter_map(|member| member.catalog.as_ref())
    }

    pub fn set_catalog(&mut self, host: &HostId, catalog: Catalog) {
        if let Some(member) = self.members.get_mut(host) {
            member.catalog = Some(Arc::new(catalog));
        }
    }

    /// Works out the peers again.
    pub fn regroup(&mut self, own: Option<&HostId>) -> Regrouped {
        let others = || {
            let members = self.members.iter();
            members.filter(|(host, member)| Some(*host) != own && member.is_live())
        };
        let complete = others().all(|(_, member)| member.catalog_is_current());
        let peer = |(host, member): (&HostId, &Member)| {
            Some(Peer {
                host: host.clone(),
                weight: weight(host),
                labels: member.lease.labels.clone(),
                catalog: member.catalog.clone()?,
            })
        };
        let peers: Vec<Peer> = others().filter_map(peer).collect();
        let before = std::mem::replace(&mut self.peers, peers);
        self.complete = complete;
        let mut regrouped = Regrouped {
            hosts_changed: !before.iter().map(|peer| &peer.host).eq(self.peers.iter().map(|peer| &peer.host)),
            jobs: if complete { self.undecided.take() } else { BTreeSet::new() },
            withdrawn: Vec::new(),
        };
        for Peer { host, catalog: old, .. } in before {
            let place = self.peers.binary_search_by(|peer| peer.host.cmp(&host));
            let new = place.map(|place| self.peers[place].catalog.clone()).unwrap_or_default();
            if old.hash() == new.hash() {
                continue;
            }
            if !regrouped.hosts_changed {
                regrouped.jobs.extend(old.difference(&new).chain(new.difference(&old)).map(|(job, _)| job.into()));
            }
            if self.peers.iter().all(|peer| peer.catalog.hash() != old.hash()) {
                regrouped.withdrawn.push((old, new));
            }
        }
        regrouped
    }

    /// Rendezvous hashing among the hosts that hold this revision. It only saves work: two hosts
    /// that both think themselves preferred are told apart by the store.
    pub fn prefers(&self, own: &HostId, address: &str, definition: &Definition) -> bool {
        self.prefers_in_turn(own, address, definition, 0)
    }

    /// Each turn has a preferred host of its own.
    pub fn prefers_in_turn(&self, own: &HostId, address: &str, definition: &Definition, turn: u64) -> bool {
        let own_score = spread(address, weight(own) ^ turn);
        !self.peers.iter().any(|peer| {
            spread(address, peer.weight ^ turn) > own_score && peer.is_eligible(job_of(address), definition)
        })
    }

    /// Whether another live host holds any revision of the job.
    pub fn is_held(&self, job: &str) -> bool {
        self.peers.iter().any(|peer| peer.catalog.revision(job).is_some())
    }

    /// Whether a host's lease is over, or `None` if it has none.
    pub fn is_over(&self, host: &HostId) -> Option<bool> {
        self.members.get(host).map(|member| member.lease.state.is_over())
    }

    /// The eligible hosts with this one, by id. `None` while a catalog that a host points to is unread.
    pub fn candidates(&self, own: &HostId, load: u32, job: &str, definition: &Definition) -> Option<Vec<Candidate>> {
        let is_unread =
            |member: &Member| member.is_live() && member.lease.catalog.is_some() && member.catalog.is_none();
        if self.members.iter().any(|(host, member)| host != own && is_unread(member)) {
            return None;
        }
        let candidate = |peer: &Peer| Candidate {
            host: peer.host.clone(),
            load: self.members.get(&peer.host).map_or(0, |member| member.lease.load),
        };
        let mut candidates: Vec<_> =
            self.peers.iter().filter(|peer| peer.is_eligible(job, definition)).map(candidate).collect();
        let place = candidates.partition_point(|candidate| candidate.host < *own);
        candidates.insert(place, Candidate { host: own.clone(), load });
        Some(candidates)
    }

    /// Whether a host is live, and not known to lack this revision.
    pub fn may_hold(&self, host: &HostId, job: &str, revision: &str) -> bool {
        let lacks = |catalog: &Arc<Catalog>| catalog.revision(job).is_none_or(|held| held != revision);
        self.members.get(host).is_some_and(|member| member.is_live() && !member.catalog.as_ref().is_some_and(lacks))
    }

    /// What the fleet holds of a job that this host cannot run, or `None` while that is not known.
    pub fn hosting(&self, job: &str, current: &Definition, own_revision: Option<&String>) -> Option<Hosting> {
        if self.peers.iter().any(|peer| peer.is_eligible(job, current)) {
            return Some(Hosting::Current);
        }
        let held = || self.peers.iter().filter_map(|peer| peer.catalog.revision(job)).chain(own_revision);
        let only_others = held().next().is_some() && held().all(|revision| *revision != current.revision);
        if !self.complete {
            self.undecided.borrow_mut().insert(job.into());
        }
        self.complete.then_some(if only_others { Hosting::OtherRevision } else { Hosting::Nothing })
    }
}

fn weight(host: &HostId) -> u64 {
    spread(host.as_str(), 0)
}
