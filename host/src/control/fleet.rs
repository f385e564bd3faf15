//! The hosts, as their leases and catalogs show them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use wasmcron_model::{Record, RecordId, Scan, Time, duration, keywords};
use wasmcron_protocol::HostId;
use wasmcron_protocol::stored::{Catalog, CatalogRecord, JobRecord, LeaseRecord, LeaseState, decode};

use super::{Control, Result};

keywords! {
    pub enum HostState {
        Live = "live",
        /// The host has a lease, but has yet to renew it.
        Joining = "joining",
        Stopping = "stopping",
        /// The host's lease has not been renewed for its whole length, and no other has revoked it yet.
        Expired = "expired",
        Released = "released",
        Revoked = "revoked",
    }
}

impl HostState {
    pub fn is_alive(self) -> bool {
        matches!(self, HostState::Live | HostState::Joining | HostState::Stopping)
    }

    /// Unlike the protocol, this goes by the wall clock: one look must be enough, and nothing rests on it.
    fn of(id: &HostId, lease: &LeaseRecord, now: Time) -> HostState {
        match (lease.state, lease.renewed) {
            (LeaseState::Released, _) => HostState::Released,
            (LeaseState::Revoked, _) => HostState::Revoked,
            (_, Some(renewed)) if now.since(renewed) >= id.lease() => HostState::Expired,
            (LeaseState::Stopping, _) => HostState::Stopping,
            (LeaseState::Live, None) => HostState::Joining,
            (LeaseState::Live, Some(_)) => HostState::Live,
        }
    }
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct HostView {
    pub name: String,
    /// Differs after each restart.
    pub id: HostId,
    pub state: HostState,
    /// Open attempts.
    pub running: usize,
    pub concurrency: u32,
    /// Known only while the host is alive.
    pub jobs: Option<usize>,
    pub errors: Vec<String>,
    pub labels: BTreeMap<String, String>,
    /// The host takes the jobs that are deployed through the store.
    pub deployed: bool,
    pub release: String,
    #[serde(with = "duration")]
    #[schemars(with = "String")]
    pub lease: Duration,
    pub joined: Option<Time>,
    pub renewed: Option<Time>,
}

pub(super) struct Fleet {
    pub now: Time,
    /// By name, and then oldest first.
    pub members: Vec<Member>,
}

pub(super) struct Member {
    pub id: HostId,
    pub state: HostState,
    pub lease: LeaseRecord,
    /// Only for a host that is alive.
    pub catalog: Option<Arc<Catalog>>,
    has_attempts: bool,
}

impl Fleet {
    /// The hosts that still claim runs, with the revision of the job that each holds.
    pub fn holders<'a>(&'a self, job: &'a str) -> impl Iterator<Item = (&'a Member, &'a String)> {
        let claiming = self.members.iter().filter(|member| member.state != HostState::Stopping);
        claiming.filter_map(move |member| Some((member, member.catalog.as_ref()?.revision(job)?)))
    }

    /// Those of the holders that can run the job: they have its current revision, and its labels.
    pub fn eligible<'a>(&'a self, job: &'a JobRecord) -> impl Iterator<Item = &'a Member> {
        let holders = self.holders(job.job_name()).filter(|(_, revision)| **revision == job.definition.revision);
        holders.map(|(member, _)| member).filter(|member| job.policy().accepts(&member.lease.labels))
    }

    /// The first error that keeps a job from loading on some host.
    pub fn load_error(&self, job: &str) -> Option<&str> {
        let mut errors = self.members.iter().flat_map(|member| &member.catalog).flat_map(|catalog| catalog.errors());
        errors.find(|error| error.jobs.iter().any(|name| name == job)).map(|error| error.message.as_str())
    }
}

impl Control {
    /// Every host that the store remembers, which is for some minutes after its end.
    pub async fn hosts(&self) -> Result<Vec<HostView>> {
        let mut views = Vec::new();
        for member in self.fleet().await?.members {
            let running = self.running_on(&member).await?.len();
            let Member { id, state, lease, catalog, .. } = member;
            views.push(HostView {
                name: id.name().to_owned(),
                state,
                running,
                concurrency: lease.concurrency,
                jobs: catalog.as_ref().map(|catalog| catalog.job_count()),
                errors: catalog
                    .iter()
                    .flat_map(|catalog| catalog.errors())
                    .map(|error| error.message.clone())
                    .collect(),
                labels: lease.labels,
                deployed: lease.deployed,
                release: lease.release,
                lease: id.lease(),
                joined: lease.joined,
                renewed: lease.renewed,
                id,
            });
        }
        Ok(views)
    }

    /// Whether a host that is alive takes deployed jobs.
    pub async fn has_host_for_deployed(&self) -> Result<bool> {
        let fleet = self.fleet_with(|_| Vec::new()).await?;
        Ok(fleet.members.iter().any(|member| member.state.is_alive() && member.lease.deployed))
    }

    pub(super) async fn fleet(&self) -> Result<Fleet> {
        self.fleet_with(Catalog::page_ids).await
    }

    /// The catalogs of this fleet hold the load errors and this job, but lack most other jobs.
    pub(super) async fn fleet_for(&self, job: &str) -> Result<Fleet> {
        self.fleet_with(|host| Catalog::page_ids_for(host, job)).await
    }

    async fn fleet_with(&self, pages: impl Fn(&HostId) -> Vec<RecordId>) -> Result<Fleet> {
        let snapshot = self.snapshot().await?;
        let mut catalogs = HashMap::new();
        let mut members = Vec::new();
        // To the hosts too, an unreadable lease counts as missing.
        for (record, lease) in snapshot.leases.iter().filter_map(|record| Some((record, decode(record).ok()?))) {
            let id = HostId::from(record.id.key.as_str());
            let state = HostState::of(&id, &lease, snapshot.now);
            let catalog = match lease.catalog.as_ref().filter(|_| state.is_alive()) {
                Some(hash) => Some(self.catalog(&id, hash, pages(&id), &mut catalogs).await?),
                None => None,
            };
            let has_attempts = snapshot.holders.iter().any(|holder| holder == id.as_str());
            members.push(Member { id, state, lease, catalog, has_attempts });
        }
        members.sort_by(|a, b| (a.id.name(), a.lease.joined).cmp(&(b.id.name(), b.lease.joined)));
        Ok(Fleet { now: snapshot.now, members })
    }

    /// Hosts with the same files have the same catalog, which is read once.
    async fn catalog(
        &self,
        host: &HostId,
        hash: &str,
        mut pages: Vec<RecordId>,
        known: &mut HashMap<String, Arc<Catalog>>,
    ) -> Result<Arc<Catalog>> {
        if let Some(catalog) = known.get(hash) {
            return Ok(catalog.clone());
        }
        pages.push(CatalogRecord::id(host));
        let mut records = self.store.get(&pages).await?;
        let root = records.pop().flatten().and_then(|root| decode::<CatalogRecord>(&root).ok());
        let catalog = Arc::new(Catalog::default().with_pages(host, records.iter().flatten()));
        known.extend(root.map(|root| (root.hash().into(), catalog.clone())));
        Ok(catalog)
    }

    /// The record of each attempt that the host runs.
    pub(super) async fn running_on(&self, member: &Member) -> Result<Vec<Record>> {
        if !member.has_attempts {
            return Ok(Vec::new());
        }
        let held = Scan::Holder { holder: member.id.to_string(), limit: member.lease.concurrency };
        Ok(self.store.scan(&held).await?)
    }
}
