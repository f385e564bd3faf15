//! What keeps every host from starting a run of a job.

use wasmcron_protocol::kept_places;
use wasmcron_protocol::stored::{JobRecord, Life, Pauses, job_of};

use super::Cause;
use crate::control::fleet::{Fleet, Member};
use crate::control::words::{labels, second};
use crate::control::{Control, HostState, Result};

const MAX_NAMED_HOSTS: usize = 3;

pub(in crate::control) struct Obstacle {
    pub cause: Cause,
    /// The words that follow "because".
    pub clause: String,
}

impl Obstacle {
    pub fn warning(&self, job: &str) -> String {
        format!("{job} cannot start at present, because {}", self.clause)
    }
}

/// An obstacle that does not pass by itself, as busy hosts do. `pauses` are those of the namespace.
pub(in crate::control) fn standstill(job: &JobRecord, pauses: &Pauses, fleet: &Fleet) -> Option<Obstacle> {
    let (cause, clause) = brake(job, pauses).or_else(|| lack_of_hosts(job, fleet))?;
    Some(Obstacle { cause, clause })
}

fn brake(job: &JobRecord, pauses: &Pauses) -> Option<(Cause, String)> {
    let held_since = job.pauses.since().filter(|_| job.held);
    Some(match (&job.life, held_since.map(second), pauses.since().map(second)) {
        (Life::Deleting { .. }, ..) => (Cause::Held, "the job is being deleted".to_owned()),
        (Life::Moving { to }, ..) => (Cause::Held, format!("the job is being renamed to {to}")),
        (Life::Receiving { from, .. }, ..) => (Cause::Held, format!("{from} is being renamed to this job")),
        (_, _, Some(since)) => {
            let clause =
                format!("the whole namespace has been paused since {since} (`wasmcron resume --all` ends that)");
            (Cause::NamespacePaused, clause)
        }
        (_, Some(since), _) => {
            (Cause::Held, format!("the job is held, and has been paused since {since} (`wasmcron resume` ends that)"))
        }
        (Life::Live, None, None) => return None,
    })
}

fn lack_of_hosts(job: &JobRecord, fleet: &Fleet) -> Option<(Cause, String)> {
    if fleet.eligible(job).next().is_some() {
        return None;
    }
    let (mut unlabelled, mut others) = (Vec::new(), Vec::new());
    for (member, revision) in fleet.holders(&job.name) {
        if *revision == job.definition.revision { unlabelled.push(member) } else { others.push(member) }
    }
    Some(if !unlabelled.is_empty() {
        let (wanted, hosts) = (labels(&job.policy().labels), names(&unlabelled));
        (Cause::NoEligibleHost, format!("no host is eligible: none that holds the job ({hosts}) has --label {wanted}"))
    } else if !others.is_empty() {
        let (revision, others) = (&job.definition.revision, names(&others));
        let clause = format!(
            "no live host holds the current revision, {revision}; \
             those with another ({others}) stand by, and step in after a minute"
        );
        (Cause::OtherRevision, clause)
    } else if let Some(error) = fleet.load_error(&job.name) {
        (Cause::NotLoaded, format!("its file does not load: {error}"))
    } else {
        (Cause::NoHost, nobody(fleet))
    })
}

impl Control {
    pub(super) async fn find_obstacle(
        &self,
        job: &JobRecord,
        pauses: &Pauses,
        fleet: &Fleet,
    ) -> Result<Option<Obstacle>> {
        if let Some(obstacle) = standstill(job, pauses, fleet) {
            return Ok(Some(obstacle));
        }
        let mut full = Vec::new();
        for member in fleet.eligible(job) {
            if self.has_room(member, &job.name).await? {
                return Ok(None);
            }
            full.push(member);
        }
        let hosts = names(&full);
        let clause = format!(
            "every host that holds the job ({hosts}) is at its --concurrency, but for places kept for other jobs"
        );
        Ok(Some(Obstacle { cause: Cause::HostsFull, clause }))
    }

    async fn has_room(&self, member: &Member, job: &str) -> Result<bool> {
        let (running, concurrency) = (self.running_on(member).await?, member.lease.concurrency);
        let free = (concurrency as usize).saturating_sub(running.len());
        let own = running.iter().filter(|record| job_of(&record.id.key) == job).count();
        let jobs = member.catalog.as_ref().map_or(0, |catalog| catalog.job_count());
        Ok(free > own.min(kept_places(concurrency, jobs, 0)))
    }
}

fn nobody(fleet: &Fleet) -> String {
    let (stopping, live): (Vec<&Member>, _) = (fleet.members.iter())
        .filter(|member| member.state.is_alive())
        .partition(|member| member.state == HostState::Stopping);
    let last_seen = fleet.members.iter().filter_map(|member| Some((member.lease.renewed?, member.id.name()))).max();
    match last_seen {
        _ if !live.is_empty() => format!("no live host ({}) has the job in its directory", names(&live)),
        _ if !stopping.is_empty() => format!("every host that is left ({}) is stopping", names(&stopping)),
        Some((at, name)) => format!("no host is alive; the last one, {name}, was heard from at {}", second(at)),
        None => "no host is alive".to_owned(),
    }
}

fn names(members: &[&Member]) -> String {
    let named: Vec<&str> = members.iter().take(MAX_NAMED_HOSTS).map(|member| member.id.name()).collect();
    match members.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
