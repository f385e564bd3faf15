//! An operator at a terminal, and the chores that hosts do through the same procedures.

use std::time::Duration;

use wasmcron_model::{Name, Record, RunId, Time};
use wasmcron_protocol::Refusal;
use wasmcron_protocol::client::{Brake, Caller, Client, NewRun, ScheduleChange, When};
use wasmcron_protocol::stored::EditOutcome;

use super::procedures::{Ending, Failure, Wire};
use super::process::{Input, Process};
use super::{Pid, World, trace};
use crate::violation::ensure;
use crate::{Branch, Checked};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Pause,
    Hold,
    Resume,
    /// These two ignore the job that they are given for.
    PauseAll,
    ResumeAll,
    Trigger {
        key: String,
        delay: Duration,
    },
    /// An application's batch, and its cancel by key.
    Enqueue(Vec<NewRun>),
    Withdraw(String),
    Schedules(Vec<ScheduleChange>),
    Cancel(RunId),
    Retry(RunId),
    Backfill {
        from: Time,
        to: Time,
    },
    Delete,
    Rename(String),
}

/// A command that has ended.
#[derive(Clone, Debug)]
pub struct Answer {
    pub command: Command,
    /// Whether it did something, and all of it.
    pub result: Result<bool, Failure>,
    pub took: Duration,
}

impl World {
    /// Returns a number for [`World::interrupt`].
    pub fn command(&mut self, job: &str, command: Command) -> u64 {
        trace!(self, "the operator commands {job}: {command:?}");
        let row =
            if let Command::Cancel(id) | Command::Retry(id) = &command { self.memory().run(id).cloned() } else { None };
        let (job, began) = (job.to_owned(), self.now);
        if command == Command::ResumeAll {
            self.judge.brakes.resuming();
        }
        let resumes = self.judge.brakes.resumes;
        self.spawn(Pid::OPERATOR, move |client| async move {
            let result = carry_out(&client, &job, &command, row).await;
            Box::new(move |world: &mut World| {
                if matches!(command, Command::Enqueue(_)) {
                    world.wake(&job);
                }
                world.answered(Answer { command, result, took: world.now - began }, resumes)
            }) as Ending
        })
    }

    /// A wake-up reaches most hosts.
    fn wake(&mut self, job: &str) {
        for pid in Vec::from_iter(self.hosts.iter().filter_map(|host| Some(host.process.as_ref()?.pid))) {
            if self.dice.percent(90) {
                self.input(Duration::ZERO, pid, Input::Woken(job.into()));
            }
        }
    }

    /// The operator's process is killed.
    pub fn interrupt(&mut self, command: u64) {
        self.procedures.remove(&command);
    }

    pub fn answers(&self) -> &[Answer] {
        &self.answers
    }

    fn answered(&mut self, answer: Answer, resumes: u64) -> Checked {
        trace!(self, "the operator hears {answer:?}");
        ensure!(Records, !matches!(answer.result, Err(Failure::Unreadable(_))), "the operator heard {answer:?}");
        let is_starved = matches!(answer.result, Err(Failure::Refused(Refusal::Unanswered | Refusal::Contended(_))));
        ensure!(
            Commands,
            !is_starved || self.network.calm_from + answer.took > self.now,
            "on a calm network, {answer:?}"
        );
        let branch = match answer.command {
            Command::Hold => Some(Branch::Held),
            Command::PauseAll => Some(Branch::HeldAll),
            Command::Retry(_) => Some(Branch::RetriedByOperator),
            Command::Backfill { .. } => Some(Branch::Backfilled),
            _ => None,
        };
        if answer.result == Ok(true) {
            branch.into_iter().for_each(|branch| self.judge.coverage.reach(branch));
            if answer.command == Command::PauseAll && self.network.calm_from + answer.took <= self.now {
                self.judge.brakes.confirmed(resumes);
            }
        }
        if answer.command == Command::ResumeAll {
            self.judge.brakes.resumed(answer.result.is_ok());
        }
        self.answers.push(answer);
        Ok(())
    }

    pub(super) fn maintain(&mut self, process: &mut Process, job: Name) {
        if process.chores.get(&job).is_none_or(|id| !self.procedures.contains_key(id)) {
            let name = job.clone();
            let id = self.spawn(process.pid, move |client| async move { chore_ended(client.maintain(&name).await) });
            process.chores.insert(job, id);
        }
    }

    pub(super) fn finish_order(&mut self, process: &mut Process, key: Name) {
        if process.chores.get(&key).is_none_or(|id| !self.procedures.contains_key(id)) {
            let order = key.clone();
            let id = self.spawn(process.pid, move |client| async move {
                chore_ended(client.finish_order(&order).await.map(drop))
            });
            process.chores.insert(key, id);
        }
    }

    pub(super) fn expire(&mut self, process: &mut Process, records: Vec<Record>) {
        if process.chores.get("").is_none_or(|id| !self.procedures.contains_key(id)) {
            let now = process.node.store_time(process.uptime(self.now)).unwrap_or_default();
            let id =
                self.spawn(process.pid, move |client| async move { chore_ended(client.expire(records, now).await) });
            process.chores.insert(Name::default(), id);
        }
    }
}

fn chore_ended(result: Result<(), Failure>) -> Ending {
    Box::new(move |_| {
        ensure!(Records, !matches!(result, Err(Failure::Unreadable(_))), "a chore ended with {result:?}");
        Ok(())
    })
}

async fn carry_out(
    client: &Client<Wire>,
    job: &str,
    command: &Command,
    row: Option<wasmcron_model::Run>,
) -> Result<bool, Failure> {
    match (command, row) {
        (Command::Pause, _) => client.set_brake(job, Brake::Pause).await,
        (Command::Hold, _) => client.set_brake(job, Brake::Hold).await,
        (Command::Resume, _) => client.set_brake(job, Brake::Resume).await,
        (Command::PauseAll, _) => Ok(client.set_namespace_paused(true).await?.unconfirmed.is_empty()),
        (Command::ResumeAll, _) => Ok(client.set_namespace_paused(false).await?.changed),
        (Command::Trigger { key, delay }, _) => {
            let (now, (job, _)) = (client.now().await?, client.live_job(job).await?);
            let (when, key) = (When::In(*delay), Some(key.clone()).filter(|key| !key.is_empty()));
            let run = NewRun { when, input: Some("input".into()), key, ..NewRun::new(Caller::Operator("".into())) };
            Ok(!client.enqueue(&job, run, now).await?.duplicate)
        }
        (Command::Enqueue(runs), _) => {
            let (now, (job, cursor)) = (client.now().await?, client.live_job(job).await?);
            let answers = client.enqueue_all(&job, runs.clone(), cursor.room(), now).await;
            answers.into_iter().try_fold(true, |are_new, answer| Ok(!answer?.duplicate && are_new))
        }
        (Command::Withdraw(key), _) => {
            let (now, (job, _)) = (client.now().await?, client.live_job(job).await?);
            client.withdraw(&job, key, None, now).await.map(|()| true)
        }
        (Command::Schedules(changes), _) => {
            let outcomes = client.change_schedules(job, changes).await?;
            Ok(outcomes.iter().all(|outcome| matches!(outcome, EditOutcome::Created | EditOutcome::Changed)))
        }
        (Command::Cancel(_), Some(row)) => client.cancel(&row).await.map(|_| true),
        (Command::Retry(_), Some(row)) => client.retry(&row).await.map(|_| true),
        (Command::Cancel(id) | Command::Retry(id), None) => Err(Refusal::NoSuchRun(id.clone()).into()),
        (Command::Backfill { from, to }, _) => Ok(client.backfill(job, *from, *to).await?.queued > 0),
        (Command::Delete, _) => client.delete(job).await,
        (Command::Rename(to), _) => client.rename(job, to).await,
    }
}
