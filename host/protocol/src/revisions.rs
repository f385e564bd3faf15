//! The writes to a job's record that create the job, and that make another revision its current one.

use std::sync::Arc;
use std::time::Duration;

use wasmcron_model::{Change, Item, Time, Version, Write};

use crate::stored::{
    Action, Cursor, Envelope, FALLBACK_AFTER, Generation, JobRecord, Message, RevisionRecord, StoredJob, Tombstone,
};
use crate::{Definition, Identity, Keep, Tokens};

/// How long history outlasts a revision that keeps less of it, so that one stray host cannot wipe it.
const RETAIN_FOR: Duration = Duration::from_secs(3_600);

/// Why a host makes its revision the current one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The revision has never been current.
    New,
    /// The host saw the job's file change to it.
    Changed,
    /// The host came with it, and the last host of the current revision has gone.
    Rollback,
    /// The revision was displaced for want of a host a moment ago, and its hosts were only restarting.
    Returned,
    /// The current revision has had no host for a minute.
    Fallback,
}

impl Cause {
    fn in_words(self) -> &'static str {
        match self {
            Cause::New => "a new revision",
            Cause::Changed => "the file changed back",
            Cause::Rollback => "its hosts replaced those of the later revision",
            Cause::Returned => "its hosts came back",
            Cause::Fallback => "the later revision had no host for a minute",
        }
    }
}

impl JobRecord {
    /// The job that a name gets next.
    pub(crate) fn after(tombstone: &Tombstone, namespace: &str, name: &str, definition: Arc<Definition>) -> JobRecord {
        let identity = Identity::new(namespace, name, tombstone.incarnation);
        JobRecord::new(identity, Generation(tombstone.generation, 0), definition)
    }

    /// The write that stores the job with a new cursor, whose first slot is the next after `now`.
    pub(crate) fn create(
        mut self,
        expect: Option<Version>,
        dependents: &[String],
        now: Time,
        tokens: &mut Tokens,
    ) -> Write {
        self.generation = Generation(self.generation.0.wrapping_add(1), tokens.token() as u32);
        let cursor = Cursor { dependents: dependents.to_vec(), ..Cursor::new(&self, now) };
        let mut items = vec![
            Item::Record(Change::Put(cursor.record(&self, tokens.version(), now))),
            RevisionRecord { place: self.place }.item(&self.name, &self.definition.revision),
        ];
        // A job that is being renamed into place takes over the subscriptions of its old name later.
        for upstream in self.policy().after.iter().filter(|_| self.is_live()) {
            let message = Message::Subscribe { job: self.name.to_string(), wanted: true };
            items.push(Envelope { to: upstream.clone(), tag: cursor.tag(&self.name, 0), message }.item());
        }
        let name = self.name.clone();
        Write::new(expect, Change::Put(StoredJob::Job(Arc::new(self)).record(&name, tokens.version())), items)
    }

    /// Keeps this much history for a while, where the job's own limits are lower.
    pub(crate) fn retain(&mut self, earlier: Keep, now: Time) {
        let (own, kept) = (self.policy().keep(), self.keep(now));
        if earlier.max(own) != own {
            self.retained = Some(Box::new((kept.max(earlier), now + RETAIN_FOR)));
        } else if kept == own {
            self.retained = None;
        }
    }

    pub(crate) fn revise(
        &self,
        expect: Version,
        definition: Arc<Definition>,
        (host, cause): (&str, Cause),
        now: Time,
        tokens: &mut Tokens,
    ) -> Write {
        let (old, new) = (&self.definition.revision, definition.revision.clone());
        let displaced =
            matches!(cause, Cause::Rollback | Cause::Fallback).then(|| Box::new((old.clone(), now + FALLBACK_AFTER)));
        let place = self.place.wrapping_add(1);
        let mut revised = JobRecord { definition, place, displaced, ..self.clone() };
        revised.retain(self.policy().keep(), now);
        if revised.policy().ping_id != self.policy().ping_id {
            revised.uuid_changed = Some(now);
        }
        let mut write = revised.into_write(Some(expect), tokens);
        write.items.push(RevisionRecord { place }.item(&self.name, &new));
        let action = Action {
            at: now,
            action: "revision".into(),
            job: self.name.to_string(),
            run: None,
            detail: Some(format!("{old} to {new}: {}", cause.in_words())),
            origin: format!("host {host}"),
        };
        write.items.extend(action.items(tokens.version()));
        write
    }
}

impl Cursor {
    /// The tag of a message that a write of this cursor sends. Another job gets them in the order of their sending.
    pub(crate) fn tag(&self, job: &str, index: usize) -> String {
        format!("{job}/{:016x}/{index:08x}", self.serial)
    }
}
