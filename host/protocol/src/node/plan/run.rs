//! A run record's cell. The record holds one attempt, or the invitation to one. When that is over,
//! the run goes back to its job, which decides what follows.

use wasmcron_model::{Change, Item, RecordId};

use super::{Closing, Plan, Staged};
use crate::node::Node;
use crate::node::cell::{Cell, Claim, Known};
use crate::stored::{Ending, Invitation, Mail, OpenRun, RunRecord};
use crate::write_limit::Contents;
use crate::{Definition, Policy};

impl Node {
    pub(super) fn plan_run(&mut self, id: &RecordId, cell: &mut Cell) -> Plan {
        let Known::Run(version, record) = &cell.known else { return Plan::Nothing };
        let RunRecord { run, invitation, .. } = &**record;
        let is_void = invitation.as_ref().is_some_and(|invitation| self.is_void(run, invitation));
        let unaccepted = is_void.then(|| Closing { ending: Ending::UNSTARTED, at: self.time(), notice: None });
        let room = invitation.as_ref().and_then(|invitation| self.room_to_accept(run, invitation, cell));

        if let Some((invitation, host)) = invitation.as_ref().zip(self.claimant()).filter(|_| room > Some(0)) {
            let mut accepted = RunRecord { invitation: None, ..(**record).clone() };
            accepted.run.begin(host, &invitation.revision, invitation.last_fence, self.time());
            let version = self.tokens.version();
            let (change, row) = (Change::Put(accepted.record(version)), Item::History(accepted.run.row.clone()));
            let staged =
                Staged { claim: Claim::of(&accepted.run), ..Staged::new(id, Known::Run(version, Box::new(accepted))) };
            return staged.write(cell, change, vec![row]);
        }
        let saves_fit = cell.next_saves().1 <= cell.limit.bytes();
        if let Some(Closing { ending, at, notice }) = unaccepted.or_else(|| self.closing(cell)).filter(|_| saves_fit) {
            let ending = cell.limit.fit(&run.row.id, ending);
            let contents =
                Contents { result_of: ending.result.as_ref().map(|_| run.row.id.clone()), ..Contents::default() };
            let staged = Staged { notices: Vec::from_iter(notice), contents, ..Staged::new(id, Known::Missing) };
            return staged.write(cell, Change::Delete(id.clone()), vec![Mail::returned(run.clone(), ending, at)]);
        }
        if cell.doubt || cell.has_saves() {
            let version = if cell.doubt { self.tokens.version() } else { *version };
            let change = Change::Put(record.record(version));
            return Staged::new(id, Known::Run(version, record.clone())).write(cell, change, Vec::new());
        }
        if room.is_some() {
            cell.priority = self.offers.get(&run.row.job).map_or(0, |offer| offer.definition.policy.priority);
            self.wait(id, cell, None, true);
        }
        Plan::Nothing
    }

    /// The room that this host has for a run that it is invited to and able to start.
    fn room_to_accept(&self, run: &OpenRun, invitation: &Invitation, cell: &Cell) -> Option<usize> {
        let policy = self.policy_to_accept(run, invitation)?;
        // Past its expiry an invitation may be for a revision that has since been superseded.
        let is_open = run.mark.is_none() && (self.time() < invitation.expires || run.pinned.is_some());
        (is_open && self.claimant() == Some(&invitation.host)).then(|| self.room_for(&run.row.job, policy, cell))
    }

    /// A run may have been meant for this host under an earlier revision, with other labels.
    fn policy_to_accept(&self, run: &OpenRun, invitation: &Invitation) -> Option<&Policy> {
        let Definition { revision, policy } = &*self.offers.get(&run.row.job)?.definition;
        (*revision == invitation.revision && policy.accepts(&self.settings.labels)).then_some(policy)
    }

    /// A broadcast waits for a busy host for as long as that could run it. Other runs move on.
    fn is_void(&self, run: &OpenRun, invitation: &Invitation) -> bool {
        let may_yet_accept = || match self.claimant() {
            Some(own) if *own == invitation.host => self.policy_to_accept(run, invitation).is_some(),
            _ => self.fleet.may_hold(&invitation.host, &run.row.job, &invitation.revision),
        };
        run.mark.is_some() || (self.time() >= invitation.expires && !(run.pinned.is_some() && may_yet_accept()))
    }
}
