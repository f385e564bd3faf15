//! The regular poll, which is how a host finds work and failures that it was not expecting.

use std::time::Duration;

use wasmcron_model::{Change, Kind, Poll, Record, Scan, Snapshot, Time, Write};

use super::{Backoff, Command, Node, Phase, Purpose, Request, RequestId};
use crate::stored::{JobRecord, owner};
use crate::{HostId, Uptime};

const INTERVAL: Duration = Duration::from_millis(125);
const PAGE: u32 = 512;
const SWEEP_PAGE: u32 = 2_048;
/// How often a host checks that it really runs what the store says it does.
const OWN_SWEEP_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Polling {
    due: Uptime,
    backoff: Backoff,
    /// The offset of the poll in flight.
    asking: Option<u32>,
    /// When more is due than a page holds, every other poll walks through the rest, so that work
    /// which this host cannot take never hides work that it can.
    further: u32,
    next_offset: u32,
    next_own_sweep: Uptime,
}

impl Polling {
    pub fn next(&self) -> Option<Uptime> {
        self.asking.is_none().then(|| self.due.max(self.backoff.until))
    }

    pub fn hurry(&mut self) {
        self.due = Uptime::ZERO;
    }

    pub fn failed(&mut self, now: Uptime) {
        self.asking = None;
        self.backoff.record(false, now);
    }

    fn answered(&mut self, due: usize, now: Uptime) {
        let is_full = due >= PAGE as usize;
        self.backoff.record(true, now);
        self.next_offset = match self.asking.take() {
            Some(0) if is_full => self.further + PAGE,
            offset => {
                self.further = offset.filter(|_| is_full).unwrap_or(0);
                0
            }
        };
    }
}

impl Node {
    pub(super) fn poll_if_due(&mut self) {
        if self.polling.next().is_some_and(|due| self.now >= due) {
            self.health.polled.get_or_insert(self.now);
            let offset = self.polling.next_offset;
            (self.polling.due, self.polling.asking) = (self.now + INTERVAL, Some(offset));
            self.ask(Request::Poll(Poll { offset, limit: PAGE }), Purpose::Poll { sent: self.now });
        }
    }

    pub(super) fn polled(&mut self, request: RequestId, sent: Uptime, snapshot: Snapshot) {
        self.polling.answered(snapshot.due.len(), self.now);
        self.backoff = Backoff::default();
        self.health.polled = Some(self.now);
        self.probe_if_in_doubt();
        self.clock = Some((snapshot.now, self.now));
        self.fleet.observe(&snapshot, sent, self.now);
        if self.phase != Phase::Working {
            // A host on its way out only listens for marks on what it still runs.
            for record in &snapshot.due {
                if self
                    .cells
                    .get(&record.id)
                    .is_some_and(|cell| record.id.kind == Kind::Job || !cell.attempts.is_empty())
                {
                    self.overhear(request, record, snapshot.now);
                }
            }
            return;
        }

        let mut chores = self.fleet.chores(self.now, &mut self.tokens);
        for record in &snapshot.due {
            match record.id.kind {
                Kind::Job if self.leaves_to_others(record) => {}
                Kind::Job | Kind::Run => self.overhear(request, record, snapshot.now),
                Kind::Inbox => self.touch(&owner(&record.id)).has_mail = true,
                Kind::Key | Kind::Action => {
                    let change = Change::Delete(record.id.clone());
                    chores.push(Write::new(Some(record.version), change, Vec::new()));
                }
                Kind::Alert => self.commands.push(Command::Deliver(Box::new(record.clone()))),
                Kind::Lease | Kind::Catalog | Kind::State | Kind::Deployments | Kind::Chunk => {}
            }
        }
        self.do_chores(chores);
        self.read_catalogs();
        self.sweep(&snapshot);
    }

    /// A host that is behind with its own jobs would only get in the way of another's. Marks are due
    /// from the epoch on, and concern whoever runs the attempt.
    fn leaves_to_others(&self, job: &Record) -> bool {
        let (offer, own) = (self.offers.get(&job.id.key), self.claimant());
        self.agenda.is_behind()
            && job.due > Some(Time::EPOCH)
            && offer.zip(own).is_some_and(|(offer, own)| !self.fleet.prefers(own, &job.id.key, &offer.definition))
    }

    fn do_chores(&mut self, chores: Vec<Write>) {
        if !chores.is_empty() && !self.pending.values().any(|purpose| matches!(purpose, Purpose::Chores(_))) {
            let revokes = |write: &Write| {
                matches!(write.change, Change::Put(_)).then(|| HostId::from(write.change.id().key.as_str()))
            };
            let purpose = Purpose::Chores(chores.iter().map(revokes).collect());
            self.ask(Request::Commit(chores), purpose);
        }
    }

    fn read_catalogs(&mut self) {
        let unknown = self.fleet.catalogs_to_read(self.offers.catalog.as_ref());
        if !unknown.is_empty() && !self.pending.values().any(|purpose| matches!(purpose, Purpose::Catalogs)) {
            self.ask(Request::Get(unknown), Purpose::Catalogs);
        }
        self.regroup();
    }

    pub(super) fn regroup(&mut self) {
        let Some(gone) = self.fleet.regroup(self.lease.as_ref().map(|(host, _)| host)) else { return };
        // A revision that has left the fleet may be the current one, and if its job is not due, no poll says so.
        for (job, revision) in gone.iter().flat_map(|catalog| &catalog.jobs) {
            if self.offers.get(job).is_some_and(|offer| offer.definition.revision != *revision) {
                self.touch(&JobRecord::id(job)).stale = true;
            }
        }
        self.touch_all();
    }

    /// Looks for this host's invitations, and for the records of dead holders. That repeats for as
    /// long as any names them, because a claim can land after its host died.
    fn sweep(&mut self, snapshot: &Snapshot) {
        let mut holders: Vec<String> = self.fleet.dead().iter().map(HostId::to_string).collect();
        if let Some((own, _)) = &self.lease {
            holders.extend(Some(own.as_invitee()).filter(|invitee| snapshot.holders.contains(invitee)));
            if self.now >= self.polling.next_own_sweep && snapshot.holders.iter().any(|holder| holder == own.as_str()) {
                self.polling.next_own_sweep = self.now + OWN_SWEEP_INTERVAL;
                holders.push(own.to_string());
            }
        }
        for holder in holders {
            if !self.pending.values().any(|purpose| matches!(purpose, Purpose::Sweep(asked) if *asked == holder)) {
                self.ask(
                    Request::Scan(Scan::Holder { holder: holder.clone(), limit: SWEEP_PAGE }),
                    Purpose::Sweep(holder),
                );
            }
        }
    }
}
