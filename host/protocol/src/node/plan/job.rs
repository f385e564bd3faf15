//! A job's cell: which parts of a draft are this host's to do.

use std::time::Duration;

use wasmcron_model::{Change, Item, RecordId, Time};

use super::{Plan, Staged};
use crate::job::{Claimant, Hosting};
use crate::node::cell::{Cell, Claim, Known};
use crate::node::{Command, Node, Notice};
use crate::stored::{JobRecord, Lane, OVERDUE_AFTER, RunRecord};
use crate::write_limit::Contents;
use crate::{Definition, Draft, HostId};

/// How often a host that stands by checks whether its revision is current again.
const STAND_BY_RECHECK: Duration = Duration::from_secs(2);

impl Node {
    pub(super) fn plan_job(&mut self, id: &RecordId, cell: &mut Cell) -> Plan {
        let new;
        let (expect, job) = match (&cell.known, self.offers.get(&id.key)) {
            (Known::Job(version, job), _) => (Some(*version), &**job),
            (Known::Missing, Some(offer)) if self.claimant().is_some() => {
                new = JobRecord::new(&id.key, offer.definition.clone(), self.time());
                (None, &new)
            }
            _ => {
                cell.has_mail = false;
                return Plan::Nothing;
            }
        };
        self.review_offer(job);

        let (_, saves) = cell.next_saves();
        let mut draft = Draft::new(&self.settings.namespace, job, self.time()).within(cell.limit.clone(), saves);
        let messages = cell.inbox.as_ref().map_or(0, |inbox| inbox.messages());
        let delivered = cell.inbox.take().map_or(0, |inbox| draft.read_inbox(*inbox));
        cell.has_mail = (cell.has_mail || delivered < messages) && cell.limit.takes_mail();
        let mut notice = None;
        if let Some(closing) = self.closing(cell).filter(|_| !draft.is_full()) {
            draft.end_seated(closing.ending, closing.at);
            notice = closing.notice;
        }
        // The smallest write carries one thing, so that a rejection tells what is at fault.
        let takes_more = cell.limit.bytes() > 0 || (saves == 0 && !draft.is_changed());
        let host = self.claimant().filter(|_| takes_more && self.revise(&mut draft) && expect.is_some());
        let preferred = host.is_some_and(|host| self.fleet.prefers(host, &id.key, &draft.job().definition));
        let room = host.map_or(0, |_| self.room_for(&id.key, draft.job().policy(), cell));
        if let Some(host) = host {
            let (name, definition) = (&id.key, self.offers.get(&id.key).map(|offer| &offer.definition));
            let fleet = || self.fleet.candidates(host, self.running.len() as u32, name, definition?);
            self.work(&mut draft, Claimant { host, room, fleet: &fleet }, preferred, cell.learned_at);
        }
        // Messages that cannot be delivered may hide the runs behind them, and reading again would not help.
        let is_hidden = |lane: &Lane| *lane == Lane::Admitted && messages > 0 && !cell.limit.takes_mail();
        let lane_to_read = draft.lane_to_read().filter(|lane| room > 0 && !is_hidden(lane));

        if draft.is_changed() || cell.doubt || expect.is_none() {
            let host = host.cloned();
            let proposal = draft.propose(expect, &mut self.tokens);
            let is_new = |claim: &Claim| job.run.as_ref().is_none_or(|before| !claim.is_of(before));
            let is_mine = |record: &RunRecord| {
                record.invitation.as_ref().is_none_or(|invited| Some(&invited.host) == host.as_ref())
            };
            let result_of = proposal.write.items.iter().find_map(|item| match item {
                Item::History(row) if row.result.is_some() => Some(row.id.clone()),
                _ => None,
            });
            let staged = Staged {
                claim: proposal.job.run.as_deref().and_then(Claim::of).filter(is_new),
                children: proposal
                    .detached
                    .into_iter()
                    .filter(is_mine)
                    .map(|record| (record, proposal.version))
                    .collect(),
                // Or a job of lower priority would take the room while this one reads its inbox.
                reserved: lane_to_read.is_some().into(),
                contents: Contents { has_mail: delivered > 0, result_of, ..Contents::default() },
                prune: proposal.prune,
                notices: notice.into_iter().chain(proposal.notices).collect(),
                ..Staged::new(id, Known::Job(proposal.version, proposal.job))
            };
            return Plan::Write(Box::new(proposal.write), Box::new(staged));
        }
        if let Some(version) = expect.filter(|_| cell.has_saves()) {
            return Staged::new(id, cell.known.clone()).write(cell, Change::Put(job.record(version)), Vec::new());
        }
        // In turn, or a handler that enqueues without pause would keep its runs from starting.
        if let Some(lane) = lane_to_read.filter(|_| !cell.has_mail || cell.read_mail_last) {
            cell.read_mail_last = false;
            return Plan::ReadInbox(lane, 1);
        }
        if cell.has_mail {
            cell.read_mail_last = true;
            return Plan::ReadInbox(Lane::Admitted, lane_to_read.is_some().into());
        }
        let recheck = self.is_understudy(job).then(|| cell.learned_at + STAND_BY_RECHECK);
        if recheck.is_some_and(|due| due <= self.time()) {
            return Plan::Read;
        }
        let wake = if preferred { job.wake() } else { recheck };
        let wants_room = wake.into_iter().chain(host.and(job.next_start())).any(|due| due <= self.time());
        // A run that is due but cannot start must not make the preferred host sleep through the next slot.
        let wake = wake.filter(|wake| *wake > self.time()).or_else(|| job.next_slot_due().filter(|_| preferred));
        self.wait(id, cell, wake, wants_room);
        Plan::Nothing
    }

    /// Whether this host would be the preferred one if its revision came back. No poll need tell it
    /// so: another host may take each overdue slot first, and all of them would start late.
    fn is_understudy(&self, job: &JobRecord) -> bool {
        let offer = self.offers.get(&job.name).filter(|offer| offer.standing_by);
        offer
            .zip(self.claimant())
            .is_some_and(|(offer, host): (_, &HostId)| self.fleet.prefers(host, &job.name, &offer.definition))
    }

    /// Keeps track of how this host's revision stands to the one in the store.
    fn review_offer(&mut self, job: &JobRecord) {
        let Some(offer) = self.offers.get_mut(&job.name) else { return };
        let (revision, current) = (&offer.definition.revision, &job.definition.revision);
        offer.changed_to &= revision != current;
        let standing_by = !offer.changed_to && job.superseded.contains(revision);
        if standing_by && !offer.standing_by {
            let notice =
                Notice::StandingBy { job: job.name.clone(), revision: revision.clone(), current: current.clone() };
            self.commands.push(Command::Notice(notice));
        }
        offer.standing_by = standing_by;
    }

    /// Settles which revision is current, and tells whether this host is eligible for it.
    fn revise(&self, draft: &mut Draft) -> bool {
        let name = &draft.job().name;
        let offer = self.offers.get(name);
        let own = offer.map(|offer| &*offer.definition);
        if let Some(offer) = offer.filter(|offer| offer.definition.revision != draft.job().definition.revision) {
            let hosting = self.hosting(name, &draft.job().definition, own);
            draft.offer(&offer.definition, offer.changed_to, hosting);
        }
        let job = draft.job();
        let eligible = self.is_eligible(&job.definition, own);
        if let Some(hosting) = self.hosting(&job.name, &job.definition, own) {
            draft.note_hosting(hosting);
        }
        eligible
    }

    fn is_eligible(&self, current: &Definition, own: Option<&Definition>) -> bool {
        own.is_some_and(|own| own.revision == current.revision) && current.policy.accepts(&self.settings.labels)
    }

    fn hosting(&self, job: &str, current: &Definition, own: Option<&Definition>) -> Option<Hosting> {
        if self.is_eligible(current, own) {
            return Some(Hosting::Current);
        }
        self.fleet.hosting(job, current, own.map(|own| &own.revision))
    }

    /// The part of an eligible host.
    fn work(&self, draft: &mut Draft, claimant: Claimant, preferred: bool, learned_at: Time) {
        // Other hosts act only on what they have seen to be overdue, not on an old copy.
        let is_my_turn = |due: Option<Time>| {
            due.is_some_and(|due| if preferred { due <= self.time() } else { due + OVERDUE_AFTER <= learned_at })
        };
        let job = draft.job();
        // A full host leaves a slot that could start to a host with room.
        if is_my_turn(job.next_slot_due()) && (self.room() > 0 || !job.admits() || job.paused.is_some()) {
            draft.account();
        }
        draft.claim(claimant);
        if draft.is_changed() || is_my_turn(draft.job().prune_overdue()) {
            draft.prune();
        }
    }
}
