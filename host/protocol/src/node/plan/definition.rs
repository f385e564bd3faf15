//! What a host does about a job's record: it creates the job, and makes its own revision the current one.

use std::sync::Arc;
use std::time::Duration;

use wasmcron_model::{Change, RecordId, Version, Write};

use super::{Plan, Staged};
use crate::job::Hosting;
use crate::node::entry::{Entry, Freshness, Known, KnownJob};
use crate::node::registry::{Loaded, Standing};
use crate::node::{Effect, Node, Notice};
use crate::revisions::Cause;
use crate::stored::{Cursor, FALLBACK_AFTER, Generation, JobRecord, StoredJob, Tombstone};

/// How long after its start a host that came with an earlier revision counts as part of a rollback.
const ROLLBACK_WITHIN: Duration = Duration::from_secs(600);
/// Hosts that stood by wait this much longer for each further revision that theirs is behind, so the latest wins.
const FALLBACK_STEP: Duration = Duration::from_millis(500);
const MAX_FALLBACK_STEPS: u64 = 10;
/// How often a host reads again when no poll would tell it that a job has become its to run.
pub(super) const RECHECK: Duration = Duration::from_secs(2);

impl Node {
    /// `None` if the job's record is in order, and its cursor is next.
    pub(super) fn plan_definition(&mut self, id: &RecordId, entry: &mut Entry) -> Option<Plan> {
        let own = self.registry.get(&id.key).map(|loaded| loaded.definition.revision.as_str());
        let read_all = Some(Plan::Read(Freshness::AllStale));
        let Some(known) = entry.job.as_deref().filter(|known| known.own_revision.as_deref() == own) else {
            return read_all;
        };
        let job = known.stored.as_ref().and_then(StoredJob::job);
        let write = match (job, &entry.known) {
            (_, Known::Unreadable) => None,
            _ if known.is_unreadable() => None,
            (Some(job), Known::Cursor(_, cursor)) if is_adoptable(job, cursor) => {
                self.review_standing(job, known.own_place);
                return self.revise(id, known, job, cursor);
            }
            // Only records that were read together can tell that they do not fit each other.
            _ if known.cursor != entry.known.version() => return read_all,
            (_, Known::Cursor(_, cursor)) => self.mend_record(id, known, cursor),
            (Some(job), _) if job.is_live() && self.claimant().is_some() => {
                let cursor = Cursor::new(job, self.time()).record(job, self.tokens.version(), self.time());
                Some(Write::new(None, Change::Put(cursor), Vec::new()))
            }
            (Some(_), _) => None,
            (None, _) => self.create(id, known),
        };
        if let Some(write) = write {
            return Some(Plan::Write(Box::new(write), Box::new(Staged::new(id, None))));
        }
        let (is_no_job, recheck) = (job.is_none() && matches!(entry.known, Known::Missing), entry.learned_at + RECHECK);
        if std::mem::take(&mut entry.has_messages) && is_no_job && self.claimant().is_some() {
            self.effects.push(Effect::Maintain(id.key.clone()));
        }
        let waits = self.follows(id) && self.claimant().is_some() && !matches!(entry.known, Known::Unreadable);
        if waits && recheck <= self.time() {
            return read_all;
        }
        self.wait(id, entry, waits.then_some(recheck), false);
        Some(Plan::Nothing)
    }

    fn create(&mut self, id: &RecordId, known: &KnownJob) -> Option<Write> {
        let none = Tombstone::default();
        let tombstone = known.stored.as_ref().and_then(StoredJob::tombstone).unwrap_or(&none);
        self.claimant().filter(|_| !tombstone.clearing)?;
        let loaded = self.registry.get_mut(&id.key)?;
        // A file that the job had under its old name is a leftover, and no reason to run the job twice.
        if let Some(to) = tombstone.renamed_to.clone().filter(|_| known.own_place.is_some() && !loaded.changed_to) {
            if std::mem::replace(&mut loaded.standing, Standing::Superseded) != Standing::Superseded {
                self.effects.push(Effect::Notice(Notice::Renamed { job: id.key.clone(), to }));
            }
            return None;
        }
        let job = JobRecord::after(tombstone, &self.settings.namespace, &id.key, loaded.definition.clone());
        Some(job.create(known.version, &tombstone.dependents, self.time(), &mut self.tokens))
    }

    /// Someone has deleted the job's record, or has put back an old one. The cursor is kept, and adopts a new one.
    fn mend_record(&mut self, id: &RecordId, known: &KnownJob, cursor: &Cursor) -> Option<Write> {
        self.claimant()?;
        let job = match &known.stored {
            Some(StoredJob::Job(job)) => JobRecord::clone(job),
            _ => {
                let definition = self.registry.get(&id.key)?.definition.clone();
                JobRecord::after(&Tombstone::default(), &self.settings.namespace, &id.key, definition)
            }
        };
        let job = JobRecord { generation: Generation(cursor.generation.0, job.generation.1), ..job };
        Some(job.into_write(known.version, &mut self.tokens))
    }

    /// Keeps track of how this host's revision stands to the current one. `place` is its own in the order.
    fn review_standing(&mut self, job: &JobRecord, place: Option<u64>) {
        let Some(loaded) = self.registry.get_mut(&job.name) else { return };
        let (revision, current, before) = (&loaded.definition.revision, &job.definition.revision, loaded.standing);
        loaded.changed_to &= revision != current;
        loaded.standing = match before {
            _ if revision == current => Standing::Current,
            _ if place.is_none() || loaded.changed_to => Standing::Unknown,
            Standing::Unknown => Standing::Newcomer { since: self.now, behind: job.place },
            Standing::Newcomer { since, behind } if behind == job.place && self.now < since + ROLLBACK_WITHIN => before,
            _ => Standing::Superseded,
        };
        if loaded.standing.stands_by() && !before.stands_by() {
            let (job, revision, current) = (job.name.clone(), revision.clone(), current.clone());
            self.effects.push(Effect::Notice(Notice::StandingBy { job, revision, current }));
        }
    }

    fn revise(&mut self, id: &RecordId, known: &KnownJob, job: &JobRecord, cursor: &Cursor) -> Option<Plan> {
        let (host, loaded, expect): (_, _, Version) =
            (self.claimant()?.clone(), self.registry.get(&id.key)?, known.version?);
        let (cause, definition) = (self.cause_to_revise(loaded, known, job, cursor)?, Arc::clone(&loaded.definition));
        let notice = Notice::Revised { job: job.name.clone(), revision: definition.revision.clone() };
        let write = job.revise(expect, definition, (host.name(), cause), self.time(), &mut self.tokens);
        Some(Plan::Write(Box::new(write), Box::new(Staged { notices: vec![notice], ..Staged::new(id, None) })))
    }

    fn cause_to_revise(&self, loaded: &Loaded, known: &KnownJob, job: &JobRecord, cursor: &Cursor) -> Option<Cause> {
        let (revision, time) = (&loaded.definition.revision, self.time());
        if *revision == job.definition.revision || !job.is_live() {
            return None;
        }
        let Some(place) = known.own_place else { return Some(Cause::New) };
        if loaded.changed_to {
            return Some(Cause::Changed);
        }
        if job.displaced.as_deref().is_some_and(|(displaced, until)| displaced == revision && time < *until) {
            return Some(Cause::Returned);
        }
        // Only a poll that is newer than the job's record surely shows the host that wrote it.
        if self.hosting(job) != Some(Hosting::OtherRevision) || self.polling.answered <= known.learned {
            return None;
        }
        if matches!(loaded.standing, Standing::Newcomer { .. }) {
            return Some(Cause::Rollback);
        }
        let steps = job.place.saturating_sub(place).saturating_sub(1).min(MAX_FALLBACK_STEPS) as u32;
        let since = cursor.unhosted.filter(|_| cursor.generation == job.generation)?;
        (time >= since + FALLBACK_AFTER + FALLBACK_STEP * steps).then_some(Cause::Fallback)
    }

    pub(in crate::node) fn is_eligible(&self, job: &JobRecord) -> bool {
        self.registry.holds(job.job_name(), &job.definition.revision) && job.policy().accepts(&self.settings.labels)
    }

    /// What the fleet holds of a job, or `None` while that is not known.
    pub(in crate::node) fn hosting(&self, job: &JobRecord) -> Option<Hosting> {
        if self.is_eligible(job) {
            return Some(Hosting::Current);
        }
        let own = self.registry.get(&job.name).map(|loaded| &loaded.definition.revision);
        self.fleet.hosting(&job.name, &job.definition, own)
    }
}

fn is_adoptable(job: &JobRecord, cursor: &Cursor) -> bool {
    cursor.generation == job.generation || cursor.generation.0 < job.generation.0
}
