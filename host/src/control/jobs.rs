//! The jobs, as their records and the live hosts' catalogs show them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::try_join_all;
use serde::Serialize;
use wasmcron_model::{Kind, Poll, Status, Time, keywords};
use wasmcron_protocol::stored::{Cursor, DEPLOYED, Envelope, JobRecord, Latest, Life, StoredJob, Unreadable, decode};
use wasmcron_protocol::{Labels, Policy};

use super::fleet::Fleet;
use super::lookup::MAX_FORESEEN;
use super::{Control, Result};

keywords! {
    /// The first of these that applies.
    #[derive(Default)]
    pub enum JobState {
        /// No version of the job has ever loaded, or its record is damaged.
        #[default]
        Broken = "broken",
        /// The job's deletion or rename waits for its attempts to end.
        Deleting = "deleting",
        Renaming = "renaming",
        /// The job is paused, or the whole namespace is.
        Paused = "paused",
        /// No live host holds its current revision and has its labels.
        NoHost = "no-host",
        Running = "running",
        Waiting = "waiting",
        /// The job's schedule has no slot left.
        Finished = "finished",
        Idle = "idle",
    }
}

#[derive(Clone, Debug, Default, Serialize, schemars::JsonSchema)]
pub struct JobView {
    /// `None` for a file too broken to tell which jobs it means.
    pub name: Option<String>,
    pub state: JobState,
    pub schedule: Option<String>,
    pub timezone: Option<String>,
    /// When the job runs, in words.
    pub description: Option<String>,
    pub after: Vec<String>,
    /// The jobs that run after it.
    pub dependents: Vec<String>,
    /// `None` while no host can run the job.
    pub next: Option<Time>,
    pub paused: bool,
    /// The job's own pause also keeps its runs from starting.
    pub held: bool,
    /// `pause --all` holds the job, with every other job.
    pub namespace_paused: bool,
    pub running: u64,
    /// Rows in line, some of which may stand for many slots.
    pub waiting: u64,
    /// A run has failed for good, or the job has stalled, and no run has succeeded since.
    pub failing: bool,
    /// The job is failing because slot after slot finds an earlier one unfinished.
    pub stalled: bool,
    pub latest: Option<Latest>,
    /// How the last few runs ended, oldest first.
    pub recent: Vec<Status>,
    pub last_success: Option<Time>,
    pub revision: Option<String>,
    /// The job came through the store.
    pub deployed: bool,
    /// The job runs elsewhere, and pings.
    pub monitor: bool,
    /// The hash of the UUID whose pings go to this job, and since when the job has had it.
    #[serde(skip)]
    pub ping_id: Option<(String, Time)>,
    /// `None` for a broadcast.
    pub shards: Option<u32>,
    pub labels: Labels,
    /// The live hosts that may run the job.
    pub hosts: Vec<String>,
    pub standby: Vec<Standby>,
    pub errors: Vec<JobError>,
}

/// A host that holds another revision than the current one.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Standby {
    pub host: String,
    pub revision: String,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct JobError {
    pub message: String,
    pub hosts: Vec<String>,
}

impl JobView {
    fn new(job: &JobRecord, cursor: Cursor, fleet: &Fleet, namespace_paused: bool) -> JobView {
        let hosts = Vec::from_iter(fleet.eligible(job).map(|member| member.id.name().to_owned()));
        let standby = fleet.holders(&job.name).filter(|(_, revision)| **revision != job.definition.revision);
        let standby = standby.map(|(member, it)| Standby { host: member.id.name().to_owned(), revision: it.clone() });
        let standby = standby.collect();
        let schedule = job.policy().schedule.as_ref();
        let next = cursor.next_to_run(job, fleet.now).filter(|_| !hosts.is_empty() && job.is_live());
        let inline_waits = cursor.run.as_ref().is_some_and(|run| run.holder.is_none());
        let running = u64::from(cursor.runs_at_work()) + cursor.started.len() as u64;
        let waiting =
            cursor.pending.waiting().saturating_add(cursor.admitted.waiting()).saturating_add(inline_waits.into());
        let state = match () {
            () if matches!(job.life, Life::Deleting { .. }) => JobState::Deleting,
            () if !job.is_live() => JobState::Renaming,
            () if job.pauses.is_paused() || namespace_paused => JobState::Paused,
            () if hosts.is_empty() => JobState::NoHost,
            () if running > 0 => JobState::Running,
            () if waiting > 0 => JobState::Waiting,
            () if schedule.is_some() && next.is_none() => JobState::Finished,
            () => JobState::Idle,
        };
        JobView {
            state,
            schedule: schedule.map(|schedule| schedule.expression().to_owned()),
            timezone: schedule.map(|schedule| schedule.timezone().to_owned()),
            description: Some(description(job.policy())),
            after: job.policy().after.clone(),
            recent: cursor.recent().collect(),
            last_success: cursor.last_success,
            deployed: job.definition.revision.starts_with(DEPLOYED),
            monitor: job.policy().is_monitor(),
            ping_id: job.policy().ping_id.clone().map(|id| (id, job.uuid_changed.unwrap_or(cursor.created))),
            shards: job.policy().shards.count(),
            labels: job.policy().labels.clone(),
            next,
            paused: job.pauses.is_paused(),
            held: job.held,
            namespace_paused,
            running,
            waiting,
            failing: cursor.health.is_failing(),
            stalled: cursor.health.stalled,
            latest: cursor.latest,
            dependents: cursor.dependents,
            revision: Some(job.definition.revision.clone()),
            hosts,
            standby,
            errors: Vec::new(),
            name: Some(job.name.to_string()),
        }
    }

    fn broken(name: Option<String>, errors: Vec<JobError>) -> JobView {
        JobView { name, errors, ..JobView::default() }
    }
}

pub fn description(policy: &Policy) -> String {
    match &policy.schedule {
        Some(schedule) => schedule.in_words(),
        None if !policy.after.is_empty() => format!("After {}", policy.after.join(", ")),
        None if policy.is_monitor() => "Whenever it pings".to_owned(),
        None => "When triggered".to_owned(),
    }
}

/// The live hosts' load errors, by the job that each concerns.
fn load_errors(fleet: &Fleet) -> BTreeMap<Option<&str>, Vec<JobError>> {
    let mut hosts: BTreeMap<(Option<&str>, &str), BTreeSet<&str>> = BTreeMap::new();
    for member in &fleet.members {
        for error in member.catalog.iter().flat_map(|catalog| catalog.errors()) {
            let jobs = error.jobs.iter().map(|job| Some(job.as_str())).chain(error.jobs.is_empty().then_some(None));
            for job in jobs {
                hosts.entry((job, &error.message)).or_default().insert(member.id.name());
            }
        }
    }
    let mut errors: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for ((job, message), hosts) in hosts {
        let hosts = hosts.into_iter().map(str::to_owned).collect();
        errors.entry(job).or_default().push(JobError { message: message.to_owned(), hosts });
    }
    errors
}

/// Leaves each UUID to the monitor that had it first, and gives the others an error. One without a host comes last, since
/// a monitor whose file was renamed is listed under its old name too.
fn settle_shared_uuids(jobs: &mut [JobView]) {
    let mut monitors = Vec::from_iter(jobs.iter_mut().filter_map(|job| Some((job.ping_id.clone()?, job))));
    monitors.sort_by_key(|((id, since), job)| (id.clone(), job.hosts.is_empty(), *since));
    for rivals in monitors.chunk_by_mut(|((a, _), _), ((b, _), _)| a == b) {
        let [(_, first), others @ ..] = rivals else { continue };
        let owner = first.name.as_deref().unwrap_or_default();
        for (_, job) in others {
            let name = job.name.as_deref().unwrap_or_default();
            let message =
                format!("{name} has the monitor.uuid of {owner}, which gets the pings; make another with `uuidgen`");
            job.errors.extend((!job.hosts.is_empty()).then(|| JobError { message, hosts: Vec::new() }));
            job.ping_id = None;
        }
    }
}

impl Control {
    /// Every job by name, with those that never loaded.
    pub async fn jobs(&self) -> Result<Vec<JobView>> {
        let (fleet, namespace_paused) = (self.fleet().await?, self.is_namespace_paused().await?);
        let mut views = BTreeMap::new();
        for (name, job) in self.all_jobs().await? {
            let view = job.map(|(job, cursor)| JobView::new(&job, cursor, &fleet, namespace_paused));
            let view = view.unwrap_or_else(|unreadable| {
                let error = JobError { message: unreadable.to_string(), hosts: Vec::new() };
                JobView::broken(Some(name.clone()), vec![error])
            });
            views.insert(Some(name), view);
        }
        for (name, errors) in load_errors(&fleet) {
            let view = views.entry(name.map(str::to_owned));
            view.or_insert_with_key(|name| JobView::broken(name.clone(), Vec::new())).errors.extend(errors);
        }
        let mut views = Vec::from_iter(views.into_values());
        settle_shared_uuids(&mut views);
        Ok(views)
    }

    /// The records of every job, by name.
    pub(super) async fn all_jobs(&self) -> Result<BTreeMap<String, Result<(Arc<JobRecord>, Cursor), Unreadable>>> {
        self.require_format().await?;
        let due = self.store.poll(Poll { offset: 0, limit: MAX_FORESEEN }).await?.due;
        let (mut cursors, mut jobs) = (BTreeMap::new(), BTreeMap::new());
        self.each(Kind::Cursor, |record| drop(cursors.insert(record.id.key.clone(), decode(&record)))).await?;
        self.each(Kind::Job, |record| {
            let job = match (decode(&record), cursors.remove(&record.id.key)) {
                (Ok(StoredJob::Job(job)), Some(cursor)) => cursor.map(|cursor| (job, cursor)),
                (Ok(_), _) => return,
                (Err(unreadable), _) => Err(unreadable),
            };
            jobs.insert(record.id.key.to_string(), job);
        })
        .await?;
        let behind = BTreeSet::from_iter(due.iter().filter_map(|record| Envelope::added_to(&record.id)));
        let behind = Vec::from_iter(behind.into_iter().filter(|name| jobs.get(*name).is_some_and(Result::is_ok)));
        for (job, cursor) in
            try_join_all(behind.into_iter().map(|name| self.find_job(name))).await?.into_iter().flatten()
        {
            jobs.insert(job.name.to_string(), Ok((job, cursor)));
        }
        Ok(jobs)
    }

    pub async fn job_view(&self, name: &str) -> Result<JobView> {
        let fleet = self.fleet_for(name).await?;
        let errors = load_errors(&fleet).remove(&Some(name)).unwrap_or_default();
        match self.find_job(name).await? {
            Some((job, cursor)) => {
                Ok(JobView { errors, ..JobView::new(&job, cursor, &fleet, self.is_namespace_paused().await?) })
            }
            None if errors.is_empty() => Err(self.missing_job(name).await?),
            None => Ok(JobView::broken(Some(name.to_owned()), errors)),
        }
    }
}
