//! A run record's entry. The record holds one attempt, or the invitation to one. When that is over,
//! the run goes back to its job, which decides what follows.

use wasmcron_model::{Change, Item, RecordId};

use super::{Closing, Plan, Staged};
use crate::node::Node;
use crate::node::entry::{Claim, Entry, Known};
use crate::stored::{Cursor, Ending, Envelope, Invitation, OpenRun, RunRecord, address_of, is_keyed};
use crate::write_limit::Contents;
use crate::{Definition, Policy};

impl Node {
    pub(super) fn plan_run(&mut self, id: &RecordId, entry: &mut Entry) -> Plan {
        if is_keyed(&id.key) {
            if matches!(&entry.known, Known::Run(_, record) if record.invitation.is_some()) {
                self.require_parent(id, entry);
            }
        } else if self.return_with_cursor(id, entry) {
            return Plan::Nothing;
        }
        let Known::Run(version, record) = &entry.known else { return Plan::Nothing };
        let RunRecord { run, invitation, .. } = &**record;
        let is_void = invitation.as_ref().is_some_and(|invitation| self.is_void(run, invitation));
        let unaccepted = is_void.then(|| Closing { ending: Ending::UNSTARTED, at: self.time(), notice: None });
        let room = invitation.as_ref().and_then(|invitation| self.room_to_accept(run, invitation, entry));

        if let Some((invitation, host)) = invitation.as_ref().zip(self.claimant()).filter(|_| room > Some(0)) {
            let mut accepted = RunRecord { invitation: None, ..(**record).clone() };
            accepted.run.begin(host, &invitation.revision, invitation.last_fence, self.time());
            let version = self.tokens.version();
            let (change, row) = (Change::Put(accepted.record(version)), Item::History(accepted.run.row.clone()));
            let staged = Staged {
                claim: Claim::of(&accepted.run),
                ..Staged::new(id, Some(Known::Run(version, Box::new(accepted))))
            };
            return staged.write(entry, change, vec![row]);
        }
        let saves_fit = entry.next_saves().1 <= entry.limit.bytes();
        if let Some(Closing { ending, at, notice }) = unaccepted.or_else(|| self.closing(entry)).filter(|_| saves_fit) {
            let ending = entry.limit.fit(&run.row.id, ending);
            let contents =
                Contents { result_of: ending.result.as_ref().map(|_| run.row.id.clone()), ..Contents::default() };
            let staged = Staged { notices: Vec::from_iter(notice), contents, ..Staged::new(id, Some(Known::Missing)) };
            return staged.write(
                entry,
                Change::Delete(id.clone()),
                vec![Envelope::returned(run.clone(), ending, at).item()],
            );
        }
        if entry.activity.is_in_doubt() || entry.has_saves() {
            let version = if entry.activity.is_in_doubt() { self.tokens.version() } else { *version };
            let change = Change::Put(record.record(version));
            return Staged::new(id, Some(Known::Run(version, record.clone()))).write(entry, change, Vec::new());
        }
        if room.is_some() {
            entry.priority = self.registry.get(&run.row.job).map_or(0, |loaded| loaded.definition.policy.priority);
            if is_keyed(&id.key) { self.join_wait_list(id, entry) } else { self.wait(id, entry, None, true) }
        }
        Plan::Nothing
    }

    /// The room that this host has for a run that it is invited to and able to start.
    fn room_to_accept(&self, run: &OpenRun, invitation: &Invitation, entry: &Entry) -> Option<usize> {
        let policy = self.policy_to_accept(run, invitation)?;
        // Past its expiry an invitation may be for a revision that has since been superseded.
        let is_valid = self.time() < invitation.expires || run.pinned.is_some();
        let is_open = is_valid && !self.is_called_off(run) && !self.pauses.is_paused();
        (is_open && self.claimant() == Some(&invitation.host))
            .then(|| self.room_at(&address_of(&run.row), policy, entry))
    }

    /// A run may have been meant for this host under an earlier revision, with other labels.
    fn policy_to_accept(&self, run: &OpenRun, invitation: &Invitation) -> Option<&Policy> {
        let Definition { revision, policy } = &*self.registry.get(&run.row.job)?.definition;
        (*revision == invitation.revision && policy.accepts(&self.settings.labels)).then_some(policy)
    }

    /// Whether the run has been cancelled since its invitation, or its job may start no runs any more.
    fn is_called_off(&self, run: &OpenRun) -> bool {
        let address = address_of(&run.row);
        let entry = self.cache.get(&Cursor::id(&address));
        let job = if is_keyed(&address) {
            self.parent(&address).map(|it| &it.job)
        } else {
            entry.and_then(Entry::job_record)
        };
        run.mark.is_some()
            || entry.and_then(Entry::cursor).is_some_and(|cursor| cursor.cancelling.contains(&run.row.id))
            || job.is_some_and(|job| !job.may_start_runs())
    }

    /// A broadcast waits for a busy host for as long as that could run it. Other runs move on.
    fn is_void(&self, run: &OpenRun, invitation: &Invitation) -> bool {
        let may_yet_accept = || match self.claimant() {
            Some(own) if *own == invitation.host => self.policy_to_accept(run, invitation).is_some(),
            _ => self.fleet.may_hold(&invitation.host, &run.row.job, &invitation.revision),
        };
        self.is_called_off(run) || (self.time() >= invitation.expires && !(run.pinned.is_some() && may_yet_accept()))
    }
}
