//! An operator at a terminal. Each order takes round trips, so it races with the hosts.

use std::time::Duration;

use wasmcron_model::{Change, Outcome, Record, RunId, Time, Write};
use wasmcron_protocol::stored::{JobRecord, Lane, Letter, RunRecord, decode};
use wasmcron_protocol::{Draft, Tokens, keyed_run_id};

use super::{Event, NAMESPACE, World, trace};
use crate::{Branch, Checked};

const MAX_TRIES: u32 = 30;

#[derive(Clone, Debug)]
pub enum Order {
    Pause,
    Resume,
    Trigger { key: String, delay: Duration },
    Cancel(RunId),
    Retry(RunId),
    Backfill { from: Time, to: Time },
}

pub(super) struct Errand {
    job: String,
    order: Order,
    tries: u32,
    stage: Stage,
}

enum Stage {
    ReadJob,
    ReadRest(Record, Time),
    Commit(Write, Option<Branch>),
}

impl World {
    pub fn order(&mut self, job: &str, order: Order) {
        trace!(self, "the operator orders {job}: {order:?}");
        self.after_a_trip(Errand { job: job.into(), order, tries: 0, stage: Stage::ReadJob });
    }

    fn after_a_trip(&mut self, errand: Errand) {
        let delay = self.trip() * self.dice.pick(&[2, 2, 20]);
        self.schedule(delay, Event::Errand(Box::new(errand)));
    }

    pub(super) fn go_on(&mut self, mut errand: Errand) -> Checked {
        let next = match &errand.stage {
            Stage::ReadJob => {
                self.memory().get(&JobRecord::id(&errand.job)).map(|job| Stage::ReadRest(job.clone(), self.time()))
            }
            Stage::ReadRest(job, now) => self.draft(job, *now, &errand.order),
            Stage::Commit(write, branch) if self.commit(write, None)? => {
                branch.iter().for_each(|branch| self.judge.coverage.reach(*branch));
                None
            }
            Stage::Commit(..) => {
                self.judge.coverage.reach(Branch::OrderRetried);
                errand.tries += 1;
                (errand.tries < MAX_TRIES).then_some(Stage::ReadJob)
            }
        };
        if let Some(stage) = next {
            self.after_a_trip(Errand { stage, ..errand });
        }
        Ok(())
    }

    /// `None` if the order is refused, or there is nothing to do.
    fn draft(&mut self, record: &Record, now: Time, order: &Order) -> Option<Stage> {
        let mut tokens = Tokens::new(self.dice.token());
        let memory = self.memory();
        let job: JobRecord = decode(record).ok()?;
        let mut draft = Draft::new(NAMESPACE, &job, now);
        let mut branch = None;
        match order {
            Order::Pause => draft.pause(),
            Order::Resume => draft.resume(),
            Order::Trigger { key, delay } => {
                let id = keyed_run_id(NAMESPACE, &job.name, key);
                if memory.get(&Draft::key_id(&id)).is_none() {
                    let row = draft.trigger(id, now + *delay, Some(b"input".to_vec())).ok()?;
                    draft.remember_key(&row);
                }
            }
            Order::Cancel(id) if draft.cancel_seated(id) => {}
            Order::Cancel(id) => {
                let row = memory.run(id)?;
                if let Some(detached) = memory.scan(&RunRecord::find(row)).first() {
                    let mut marked: RunRecord = decode(detached).ok()?;
                    marked.run.mark = Some(Outcome::Cancelled);
                    let change = Change::Put(marked.record(tokens.version()));
                    let write = Write::new(Some(detached.version), change, Vec::new());
                    return Some(Stage::Commit(write, Some(Branch::CancelledDetached)));
                }
                let letter = Lane::ALL.into_iter().find_map(|lane| memory.get(&lane.id_of(row)))?;
                let Letter::Waiting(waiting) = decode(letter).ok()? else { return None };
                draft.cancel_waiting(waiting);
                branch = Some(Branch::CancelledWaiting);
            }
            Order::Retry(id) => {
                draft.retry(memory.run(id)?).ok()?;
                branch = Some(Branch::RetriedByOperator);
            }
            Order::Backfill { from, to } => {
                let mut rows = self.history(&job.name);
                rows.retain(|row| row.slot <= *to && row.last_slot >= *from);
                draft.backfill(*from, *to, rows).ok()?;
                branch = Some(Branch::Backfilled);
            }
        }
        draft.is_changed().then(|| Stage::Commit(draft.into_write(record.version, &mut tokens), branch))
    }
}
