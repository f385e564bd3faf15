//! Once the faults stop, a fleet must get well by itself: first the backlog goes, then slots run on
//! time, and with nothing to do it does next to nothing. A host whose fault never heals must not keep the others from
//! any of that.

use std::iter::successors;
use std::sync::Arc;
use std::time::Duration;

use wasmcron_model::{HistoryQuery, Kind, Poll, Record, Scan, Status};
use wasmcron_protocol::client::ScheduleChange;
use wasmcron_protocol::stored::{
    Cursor, JobRecord, LeaseRecord, NamespaceRecord, Parent, Queue, StoredJob, Waiting, address, decode, schedule_key,
};
use wasmcron_protocol::{Route, Shards};

use crate::violation::{ensure, fail};
use crate::world::{Host, trace};
use crate::{Checked, Command, Job, JobState, World, ms, secs};

/// A fallback takes a minute, and the longest lease and the longest handler fit in the rest.
const PATIENCE: Duration = secs(150);
const LONG_BACKLOG: u64 = 200;
const WATCHED: Duration = secs(4);
/// The least time between two prunings, and the most by which one may be late.
const PRUNING_DELAY: Duration = secs(4);

impl World {
    /// Gives every host these jobs, makes handlers quick, and checks that all ends well.
    pub fn settle(&mut self, jobs: &[Job]) -> Checked {
        trace!(self, "the faults stop");
        self.easy_going = true;
        self.run_for(self.network.calm_from.saturating_sub(self.now))?;
        let calm_from = self.now;
        let hosts: Vec<_> = self.sound_hosts().map(|host| host.settings).collect();
        let jobs = &jobs.iter().map(|job| job.within_reach(&hosts)).collect::<Vec<_>>();
        self.recover(jobs)?;
        self.check_punctuality(jobs)?;
        let idle = |job: &Job| job.clone().with_revision("idle").with_policy(|policy| policy.schedule = None);
        let idle: Vec<Job> = jobs.iter().map(idle).collect();
        for job in jobs {
            let keys = self.schedules(&job.name).into_iter().filter_map(|keyed| keyed.job.key());
            let deletions = Vec::from_iter(keys.filter_map(|key| ScheduleChange::delete(&key).ok()));
            if !deletions.is_empty() {
                self.command(&job.name, Command::Schedules(deletions));
            }
        }
        self.recover(&idle)?;
        self.judge.settled(&self.store.memory)?;
        self.judge.outbox.settled(&self.outbox)?;
        self.check_idleness(jobs.len() as u64)?;
        jobs.iter().try_for_each(|job| self.check_pruning(job, calm_from))
    }

    fn sound_hosts(&self) -> impl Iterator<Item = &Host> {
        self.hosts.iter().filter(|host| !host.is_broken)
    }

    fn recover(&mut self, jobs: &[Job]) -> Checked {
        let (mut deadline, mut fewest) = (self.now + PATIENCE, None);
        for host in 0..self.hosts.len() {
            jobs.iter().for_each(|job| self.deploy(host, job));
        }
        loop {
            (0..self.hosts.len()).for_each(|host| self.boot(host));
            if self.judge.is_all_paused(self.memory()) {
                self.command("", Command::ResumeAll);
            }
            for job in jobs {
                match self.stored_job(&job.name) {
                    Some(StoredJob::Job(record)) if record.pauses.is_paused() => {
                        _ = self.command(&job.name, Command::Resume)
                    }
                    // A rename that was thought to have failed has landed after all.
                    Some(StoredJob::Tombstone(it)) if it.renamed_to.is_some() => {
                        _ = self.command(&job.name, Command::Delete)
                    }
                    _ => {}
                }
            }
            self.run_for(ms(730))?;
            // A long backlog may take its time, for as long as it reaches new lows.
            let waiting = self.memory().count(Kind::Inbox, "");
            if waiting > LONG_BACKLOG && fewest.is_none_or(|fewest| waiting < fewest) {
                (deadline, fewest) = (self.now + PATIENCE, Some(waiting));
            }
            let trouble = self.fleet_trouble().or_else(|| self.stray_attempt(jobs));
            match trouble.or_else(|| jobs.iter().find_map(|job| self.job_trouble(job))) {
                None => return Ok(()),
                Some(trouble) if self.now > deadline => fail!(Settling, "{PATIENCE:?} after the faults, {trouble}"),
                Some(_) => {}
            }
        }
    }

    pub fn stored_job(&self, name: &str) -> Option<StoredJob> {
        decode(self.memory().get(&JobRecord::id(name))?).ok()
    }

    /// A job's keyed cursors, each with the job that it follows now.
    fn schedules(&self, job: &str) -> Vec<JobState> {
        let Some(parent) = self.record(job).map(|record| Parent::new(record.job.clone(), None)) else {
            return Vec::new();
        };
        let all = Scan::Prefix { kind: Kind::Schedule, prefix: address(job, "").into(), after: None, limit: u32::MAX };
        let state = |record: Record| {
            let cursor: Cursor = decode(&record).ok()?;
            Some(JobState { job: Arc::new(parent.job_for(&record.id.key, &cursor)), cursor })
        };
        self.memory().scan(&all).into_iter().filter_map(state).collect()
    }

    fn fleet_trouble(&self) -> Option<String> {
        let due = self.memory().poll(Poll { offset: 0, limit: u32::MAX }, self.time() + secs(10)).due;
        if let Some(record) = due.iter().find(|record| matches!(record.id.kind, Kind::Job | Kind::Inbox)) {
            return Some(format!("{:?} is still due", record.id));
        }
        if self.judge.is_all_paused(self.memory()) || self.has_operator() {
            return Some("the operator is not done".to_owned());
        }
        if self.outbox.has_pending() {
            return Some("rows wait in the outbox".to_owned());
        }
        // A lease whose renewal a fault has held up may yet run out.
        let is_well = |host: &&Host| {
            let later = self.now + host.settings.lease / 3;
            host.process.as_ref().is_some_and(|process| process.is_healthy(self.now) && process.is_healthy(later))
        };
        let well = self.sound_hosts().filter(is_well).count();
        let leases = self.memory().poll(Poll { offset: 0, limit: 0 }, self.time()).leases;
        let is_live = |record: &&Record| decode::<LeaseRecord>(record).is_ok_and(|lease| !lease.state.is_over());
        let live = leases.iter().filter(is_live).count();
        if let Some(host) = self.hosts.iter().find_map(|host| host.lease_lost_by(self.memory())) {
            return Some(format!("{host} holds a lease that the store has lost"));
        }
        (well != self.sound_hosts().count() || live != well)
            .then(|| format!("{well} hosts are well, and {live} leases are live"))
    }

    /// An attempt outlives its job's file, and keeps its place on a host meanwhile.
    fn stray_attempt(&self, jobs: &[Job]) -> Option<String> {
        let query = HistoryQuery { status: Some(Status::Running), limit: u32::MAX, ..HistoryQuery::default() };
        let stray = self.memory().history(&query).into_iter().find(|row| jobs.iter().all(|job| job.name != row.job));
        stray.map(|row| format!("{} is still running, though no host holds {}", row.id, row.job))
    }

    fn job_trouble(&self, Job { name, definition, .. }: &Job) -> Option<String> {
        let Some(record) = self.record(name) else { return Some(format!("{name} has no record")) };
        if *record.job.definition != *definition {
            return Some(format!("{name} is at another revision"));
        } else if record.job.pauses.is_paused() || !record.job.is_live() || record.unhosted.is_some() {
            return Some(format!("{name} is paused or shows no host"));
        }
        [record].into_iter().chain(&self.schedules(name)).find_map(|record| self.cursor_trouble(record))
    }

    fn cursor_trouble(&self, record: &JobState) -> Option<String> {
        let name = &record.job.name;
        let entries = self.memory().scan(&Scan::Prefix {
            kind: Kind::Inbox,
            prefix: format!("{name}/"),
            after: None,
            limit: u32::MAX,
        });
        // What was put off while the clock was ahead rightly waits for its time.
        let is_far_off =
            |waiting: Waiting| waiting.queue() == Queue::Pending && waiting.row().slot > self.time() + secs(600);
        // The judge holds a group's records to its runs.
        let is_run =
            |entry: &Record| !Queue::is_marker(&entry.id) && !matches!(entry.id.key.split('/').nth(1), Some("3" | "4"));
        let is_open = |entry: &Record| is_run(entry) && !decode(entry).is_ok_and(is_far_off);
        let trouble = if record.is_parked() {
            "is parked"
        } else if record.run.is_some()
            || record.detached > 0
            || entries.iter().any(is_open)
            || record.turns.is_some_and(|turn| turn < self.time() + secs(600))
        {
            "has open runs"
        } else if record.rewound.is_some() || record.position > self.time() + secs(30) {
            "is ahead of the clock"
        } else if record.next_slot().is_some_and(|slot| slot + record.follows.delay <= self.time()) {
            "has a slot overdue"
        } else {
            return None;
        };
        Some(format!("{name} {trouble}"))
    }

    /// The preferred host starts a slot at once. A full one may leave it to the others.
    fn check_punctuality(&mut self, jobs: &[Job]) -> Checked {
        // Time for a host that stood by to learn that its revision is back.
        self.run_for(ms(2_300))?;
        trace!(self, "slots must be on time");
        let own = jobs.iter().filter_map(|job| self.record(&job.name)).cloned();
        let records = Vec::from_iter(own.chain(jobs.iter().flat_map(|job| self.schedules(&job.name))));
        let runs: u32 = records.iter().map(|record| record.policy().shards.count().unwrap_or(1)).sum();
        let roomy = self.sound_hosts().all(|host| host.settings.concurrency >= runs);
        let shares_a_limit =
            |it: &JobState| it.keyed.is_some() && it.policy().concurrency.or(it.policy().per_host).is_some();
        let limit = if roomy && !records.iter().any(shares_a_limit) { ms(50) } else { ms(700) };
        let namespace = self.memory().get(&NamespaceRecord::id()).and_then(|record| decode(record).ok());
        let (seen, NamespaceRecord { pauses: all_paused }) = (self.starts().len(), namespace.unwrap_or_default());
        self.run_for(WATCHED)?;
        for record in &records {
            let (name, delay) = (&record.job.name, record.follows.delay);
            // Another host learns of its invitation with its next poll.
            let is_placed = record.policy().shards != Shards::One || record.policy().route != Route::Spread;
            let limit = limit + if is_placed { ms(150) } else { ms(0) };
            // A host that invites another keeps the permit that it borrowed until that lapses, once for each key.
            let limit = limit + if is_placed && records.iter().any(shares_a_limit) { ms(3 * 375) } else { ms(0) };
            // After its first slot, those of a fixed delay depend on how long the runs take.
            let schedule = record.policy().schedule.as_ref().filter(|schedule| schedule.fixed_delay().is_none());
            let slots = successors(record.next_slot(), |slot| schedule?.next_after(*slot));
            let slots = slots.take_while(|slot| *slot + delay + limit < self.time());
            // After its next slot, a keyed schedule may have another share of `jitter`.
            let slots = slots.take(if record.keyed.is_some() { 1 } else { usize::MAX });
            let is_passed = |slot| {
                let mut spans = record
                    .job
                    .pauses
                    .spans(self.time())
                    .chain(all_paused.spans(self.time()))
                    .chain(record.ahead.clone());
                spans.any(|(after, until)| after < slot + delay && slot <= until)
            };
            for slot in slots.filter(|slot| !record.policy().except.contains(*slot) && !is_passed(*slot)) {
                let mut starts = self.starts()[seen..].iter();
                let started = starts
                    .find(|started| started.start.run == record.job.identity.slot_run_id(slot, started.start.shard));
                // A run that may be later than the next slot may also cost that slot.
                let is_overlapped = || {
                    schedule.and_then(|it| it.next_after(slot)).is_some_and(|next| next < slot + limit)
                        && self.judge.was_overlapped(name, slot)
                };
                let Some(late) = started.map(|started| started.at.since(slot + delay)) else {
                    if is_overlapped() {
                        continue;
                    }
                    fail!(Settling, "{name} did not start {slot}");
                };
                ensure!(Settling, late <= limit, "{name} started {slot} late by {late:?}");
            }
        }
        Ok(())
    }

    fn check_idleness(&mut self, jobs: u64) -> Checked {
        trace!(self, "hosts must be idle");
        let keys = self.memory().count(Kind::Schedule, "");
        self.hosts.iter_mut().for_each(|host| host.requests = 0);
        self.run_for(WATCHED)?;
        // Eight polls a second on a clock that may be off, and the prunings that are still to come.
        // The cursors of deleted schedules may expire meanwhile.
        let expected = if self.network.wakes { 1 } else { 30 }..=35 + 4 * (jobs + keys);
        for host in self.sound_hosts() {
            let (name, requests) = (&host.name, host.requests);
            ensure!(Settling, expected.contains(&requests), "idle {name} made {requests} requests in {WATCHED:?}");
        }
        Ok(())
    }

    fn check_pruning(&self, Job { name, .. }: &Job, calm_from: Duration) -> Checked {
        // Pruning is best effort: one that a fault swallowed is only made up by the next.
        if self.judge.owes_pruning_since(name).is_some_and(|since| since <= calm_from) {
            return Ok(());
        }
        let Some(record) = self.record(name).filter(|record| record.rows.surplus.is_none()) else { return Ok(()) };
        let (keep, mut rows) = (record.job.keep(self.time() - PRUNING_DELAY), self.history(name));
        // A run that was put off while the clock was ahead still waits, and no pruning takes an open row.
        rows.retain(|row| !row.status.is_open());
        // A host that dies takes with it the count of the keyed rows that it has closed in its last second.
        rows.retain(|row| schedule_key(row).is_none());
        rows.sort_by_key(|row| row.ended);
        for spared in [Status::Succeeded, Status::Failed] {
            rows.iter().rposition(|row| row.status == spared).map(|latest| rows.remove(latest));
        }
        // The two that the last pruning spared stay until the next, and a skipped row comes back if it grows.
        let rows = rows.get(3..).unwrap_or_default();
        let limit = keep.rows.max(self.judge.most_shards(name)) as usize * 11 / 10;
        // Failures have an allowance of their own.
        let failures = rows.iter().filter(|row| row.status == Status::Failed).count();
        let most = failures.max(rows.len() - failures);
        ensure!(Settling, most <= limit, "{name} keeps {most} rows of one kind, with history = {}", keep.rows);
        let age = rows.first().and_then(|row| row.ended).map(|ended| self.time().since(ended));
        ensure!(
            Settling,
            self.store.may_be_spared || age <= Some(keep.time * 11 / 10 + PRUNING_DELAY),
            "{name} keeps a row that is {age:?} old"
        );
        Ok(())
    }
}
