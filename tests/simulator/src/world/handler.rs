//! Handlers, under the sandbox's contract: an attempt acts only while it was not aborted and its
//! host's deadline has not passed on the host's own clock.

use wasmcron_model::{Attachment, Change, Item, Kind, Outcome, Progress, Record, RunId, Version};
use wasmcron_protocol::client::{Caller, NewRun, When};
use wasmcron_protocol::stored::{self, Ending, INPUT, state_id};
use wasmcron_protocol::{AttemptId, Event, Save, SaveError, Start, child_key};

use super::procedures::{self, Failure};
use super::process::{Input, Process};
use super::{Started, World, trace};
use crate::violation::{ensure, fail};
use crate::{Branch, Checked, Handler, Keeps, SINK, ms, secs};

const CHECKPOINT: &str = "checkpoint";
const COUNTER: &str = "counter";

pub(super) struct Attempt {
    pub start: Start,
    handler: Handler,
    /// The steps done, once it has begun.
    progress: Option<u64>,
    /// Whether it stopped short of its last step, to go on in the next attempt.
    more: bool,
    has_failed: bool,
    aborted: Option<Outcome>,
    awaited: Option<Note>,
    /// The procedure of its latest call about a run of another job.
    call: Option<u64>,
}

/// The body of every save. It tells the judge who made it.
#[derive(Clone, Debug)]
pub(crate) struct Note {
    pub run: RunId,
    pub fence: u64,
    /// Grows with every save, and is its ticket too.
    pub serial: u64,
    pub value: u64,
}

impl Note {
    pub fn of(item: &Item) -> Option<Note> {
        match item {
            Item::Attach(attachment) if attachment.name != INPUT => Note::decode(&attachment.body),
            Item::Record(Change::Put(record)) if record.id.kind == Kind::State => Note::decode(&record.body),
            _ => None,
        }
    }

    /// The run that an item asks for, and its input.
    pub fn enqueued(item: &Item) -> Option<(RunId, Note)> {
        let Item::Attach(Attachment { run, name, body }) = item else { return None };
        Some((run.clone(), Note::decode(body).filter(|_| name == INPUT)?))
    }

    fn decode(body: &[u8]) -> Option<Note> {
        let mut words = std::str::from_utf8(body).ok()?.splitn(5, ' ');
        let run = RunId(words.next()?.into());
        let mut number = || words.next()?.parse().ok();
        Some(Note { run, fence: number()?, serial: number()?, value: number()? })
    }

    fn encode(&self, padding: usize) -> Vec<u8> {
        format!("{} {} {} {} {}", self.run, self.fence, self.serial, self.value, "x".repeat(padding)).into_bytes()
    }
}

impl World {
    pub(super) fn start(&mut self, process: &mut Process, start: Start) -> Checked {
        let Start { host, job, run, number, slot, revision, .. } = &start;
        trace!(self, "{} starts {job} {run} #{number} for {slot}", host.name());
        let Some(file) = process.files.get(job.as_str()).filter(|file| file.definition.revision == *revision) else {
            fail!(Revisions, "{host} started revision {revision} of {job}, which it does not hold");
        };
        let limit = self.hosts[process.pid.host].settings.concurrency as usize;
        ensure!(Concurrency, process.attempts.len() < limit, "{host} runs more than {limit} attempts");
        let policy = &file.definition.policy;
        ensure!(Placement, self.hosts[process.pid.host].settings.suits(policy), "{host} lacks the labels of {job}");
        if let Some(limit) = policy.per_host {
            let here = 1 + process.attempts.values().filter(|attempt| attempt.start.job == *job).count() as u32;
            ensure!(Concurrency, here <= limit, "{host} runs {here} attempts of {job}, with per_host = {limit}");
            self.judge.coverage.reach_if(here == limit, Branch::AtPerHost);
        }
        ensure!(P7, !process.stopping, "{host} started {run} while it was stopping");
        self.judge.attempts.started(&start, self.now, self.store.latest_time(self.now))?;
        self.check_input(&start)?;
        self.judge.brakes.started(&start)?;
        self.judge.slot_started(&start)?;
        self.judge.check_shared_limit(&start, self.now)?;
        self.judge.coverage.reach(Branch::Start);

        let handler = if self.easy_going { Handler::QUICK } else { file.handler };
        let delay = self.dice.up_to(ms(1));
        self.input(delay, process.pid, Input::Act(start.attempt));
        self.starts.push(Started { start: start.clone(), at: self.time() });
        process.attempts.insert(
            start.attempt,
            Attempt {
                start,
                handler,
                progress: None,
                more: false,
                has_failed: false,
                aborted: None,
                awaited: None,
                call: None,
            },
        );
        self.judge.coverage.reach_if(process.attempts.len() == limit, Branch::HostFull);
        process.review_room(limit, self.now);
        Ok(())
    }

    /// An input that has come with its run must be the one that the last `replace` gave it.
    fn check_input(&self, start: &Start) -> Checked {
        let first = start.run.with_shard(start.shard);
        if start.input != stored::Input::Attached && self.store.losses == 0 && self.memory().run(&first).is_some() {
            let attached = self.memory().attachments(&first, INPUT, None).pop();
            let attached = stored::Input::of(attached.as_ref().and_then(|it| str::from_utf8(&it.body).ok()));
            ensure!(Enqueued, start.input == attached, "{first} starts with {:?}, and has {attached:?}", start.input);
        }
        Ok(())
    }

    pub(super) fn abort(&mut self, process: &mut Process, id: AttemptId, outcome: Outcome) {
        if let Some(attempt) = process.attempts.get_mut(&id) {
            attempt.aborted = Some(outcome);
            self.judge.attempts.stopped(&attempt.start);
            let unwinding = self.dice.up_to(ms(20));
            self.input(unwinding, process.pid, Input::Act(id));
        }
    }

    pub(super) fn act(&mut self, process: &mut Process, id: AttemptId) -> Checked {
        let Some(mut attempt) = process.attempts.remove(&id) else { return Ok(()) };
        let outcome = match attempt.aborted {
            Some(outcome) => Some(outcome),
            None if process.may_act_as(&attempt.start.host, self.now) => self.work(process, &mut attempt)?,
            None => {
                self.judge.coverage.reach(Branch::SelfFenced);
                Some(Outcome::LeaseLost)
            }
        };
        let Some(outcome) = outcome else {
            process.attempts.insert(id, attempt);
            return Ok(());
        };
        attempt.call.and_then(|call| self.procedures.remove(&call));
        let Start { host, run, number, .. } = &attempt.start;
        trace!(self, "{} ends {run} #{number}: {outcome}", host.name());
        let ending = Ending {
            retry: attempt.handler.retry,
            more: attempt.more,
            result: Some(run.0.to_string()),
            progress: attempt.progress.filter(|_| attempt.handler.keeps == Keeps::Log).map(progress),
            ..Ending::new(outcome, None)
        };
        self.judge.attempts.ended(&attempt.start, &ending);
        process.review_room(self.hosts[process.pid.host].settings.concurrency as usize, self.now);
        process.node.handle(Event::Ended(id, ending), process.uptime(self.now));
        Ok(())
    }

    /// Takes one step, and returns the outcome if it was the last.
    fn work(&mut self, process: &mut Process, attempt: &mut Attempt) -> Checked<Option<Outcome>> {
        let (start, handler) = (&attempt.start, attempt.handler);
        self.judge.attempts.acted(start, self.now)?;
        if attempt.has_failed {
            return Ok(Some(Outcome::Failed));
        }
        let done = match attempt.progress {
            Some(done) => done,
            None if handler.streams && handler.keeps != Keeps::Checkpoint => start.step.into(),
            None => self.read_checkpoint(start)?,
        };
        attempt.more = handler.streams && attempt.progress.is_some() && done < handler.steps;
        if done >= handler.steps || attempt.more {
            return Ok(Some(if self.dice.percent(handler.failures) { Outcome::Failed } else { Outcome::Succeeded }));
        }
        if handler.heeds_stop && process.stopping {
            return Ok(Some(Outcome::HandedOver));
        }
        attempt.progress = Some(done + 1);

        let mut note = Note { run: start.run.clone(), fence: start.fence, serial: self.next_serial(), value: done + 1 };
        let attach = |name: String| {
            Item::Attach(Attachment { run: start.run.clone(), name, body: note.encode(handler.padding) })
        };
        let item = match handler.keeps {
            Keeps::Nothing => None,
            Keeps::Checkpoint => Some(attach(CHECKPOINT.into())),
            Keeps::Log => {
                process.node.handle(Event::Progress(start.attempt, progress(done + 1)), process.uptime(self.now));
                Some(attach(format!("log/{}/{done}", start.number)))
            }
            Keeps::Children | Keeps::Timer => {
                attempt.call = Some(self.call(process, start, handler, note));
                return Ok(None);
            }
            Keeps::State => {
                note.value = self.read_counter(start)? + 1;
                let version = Version(self.dice.token().cast_signed());
                Some(Item::Record(Change::Put(Record::plain(
                    state_id(&start.job, COUNTER),
                    version,
                    note.encode(handler.padding),
                ))))
            }
        };
        let ticket = item.as_ref().and_then(Note::of).filter(|_| handler.keeps != Keeps::Log).map(|note| note.serial);
        if let Some(item) = item {
            process.node.handle(Event::Save(start.attempt, Save { item, ticket }), process.uptime(self.now));
        }
        match ticket {
            Some(_) => attempt.awaited = Some(note),
            None => self.take_a_while(process, attempt),
        }
        Ok(None)
    }

    /// Enqueues or cancels a run. The note's value tells the judge which of its run's children that is.
    fn call(&mut self, process: &Process, start: &Start, handler: Handler, mut note: Note) -> u64 {
        let (now, done) = (process.node.store_time(process.uptime(self.now)).unwrap_or_default(), note.value - 1);
        let mut run = NewRun::new(Caller::Handler);
        if handler.keeps == Keeps::Timer {
            note.value = u64::MAX;
            (run.key, run.when) = (Some(start.run.0.to_string()), When::In(secs(1)));
        } else {
            // The judge's note aside, all children have the same input.
            let repeat = if handler.streams { 0 } else { done as u32 };
            note.value = u64::from(start.step) << 32 | u64::from(repeat);
            run.once = Some(child_key(&start.run, start.step, SINK, None, repeat));
        }
        run.input = String::from_utf8(note.encode(handler.padding)).ok();
        let (pid, attempt, cancel) = (process.pid, start.attempt, child_key(&start.run, start.step, "cancel", None, 0));
        self.spawn(pid, move |client| async move {
            let call = async {
                let (job, _) = client.live_job(SINK).await?;
                match &run.key {
                    Some(key) if done == 1 => client.withdraw(&job, key, Some(cancel), now).await.map(|()| false),
                    _ => Ok(client.enqueue(&job, run, now).await?.duplicate),
                }
            };
            let is_duplicate: Result<bool, Failure> = call.await;
            Box::new(move |world: &mut World| {
                world.judge.coverage.reach_if(is_duplicate == Ok(true), Branch::EnqueuedAgain);
                world.input(ms(0), pid, Input::Called(attempt, is_duplicate.is_ok()));
                Ok(())
            }) as procedures::Ending
        })
    }

    /// A handler whose call has failed fails too.
    pub(super) fn called(&mut self, process: &mut Process, id: AttemptId, succeeded: bool) {
        process.node.handle(Event::Messages(SINK.into()), process.uptime(self.now));
        if let Some(attempt) = process.attempts.get_mut(&id).filter(|attempt| attempt.aborted.is_none()) {
            attempt.has_failed = !succeeded;
            self.take_a_while(process, &process.attempts[&id]);
        }
    }

    fn take_a_while(&mut self, process: &Process, attempt: &Attempt) {
        let step = attempt.handler.step;
        let delay = self.dice.between(step * 9 / 10, step * 11 / 10);
        self.input(delay, process.pid, Input::Act(attempt.start.attempt));
    }

    fn read_checkpoint(&mut self, start: &Start) -> Checked<u64> {
        let stored = self.memory().attachments(&start.run, CHECKPOINT, None);
        let done = stored.first().and_then(|checkpoint| Note::decode(&checkpoint.body)).map_or(0, |note| note.value);
        self.judge.coverage.reach_if(done > 0, Branch::ResumedFromCheckpoint);
        self.judge.saves.read(&start.run.0, done)?;
        Ok(done)
    }

    fn read_counter(&self, start: &Start) -> Checked<u64> {
        let stored = self.memory().get(&state_id(&start.job, COUNTER));
        let counter = stored.and_then(|record| Note::decode(&record.body)).map_or(0, |note| note.value);
        // Runs that work side by side overwrite each other's increments.
        if !self.judge.ever_overlapped(&start.job) {
            self.judge.saves.read(&start.job, counter)?;
        }
        Ok(counter)
    }

    pub(super) fn saved(&mut self, process: &mut Process, ticket: u64, result: Result<(), SaveError>) -> Checked {
        self.judge.coverage.reach_if(result == Err(SaveError::Superseded), Branch::SaveRefused);
        let awaiting = |(id, attempt): (&AttemptId, &mut Attempt)| {
            attempt.awaited.take_if(|note| note.serial == ticket).map(|note| (*id, note))
        };
        let Some((id, note)) = process.attempts.iter_mut().find_map(awaiting) else { return Ok(()) };
        let attempt = &process.attempts[&id];
        match result {
            Err(SaveError::Superseded) => {
                ensure!(P5, attempt.aborted.is_some(), "a save of {} was refused, but the attempt goes on", note.run);
                return Ok(());
            }
            Err(SaveError::Rejected(_)) => fail!(P5, "a save of {} was rejected, though it fits the store", note.run),
            Ok(()) => {}
        }
        if self.judge.attempts.is_trusted(&attempt.start) {
            let key = match attempt.handler.keeps {
                Keeps::Checkpoint => &note.run.0,
                Keeps::State => &attempt.start.job,
                // Nothing reads these back.
                _ => "",
            };
            self.judge.saves.acknowledged(key, &note)?;
        }
        if attempt.aborted.is_none() {
            self.take_a_while(process, attempt);
        }
        Ok(())
    }
}

fn progress(done: u64) -> Progress {
    Progress { done, failed: 0, total: None }
}
