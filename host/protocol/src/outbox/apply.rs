//! Carries out the parts of a batch, with the procedures that the API uses too.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use futures_util::future::join_all;
use wasmcron_model::Time;

use super::parts::{Part, Work};
use super::row::Request;
use super::ticketed::{Failure, Ticketed};
use crate::Refusal;
use crate::client::{Client, Connection, MAX_SCHEDULE_CHANGES, NewRun, RUNS_PER_COMMIT, ScheduleChange};
use crate::stored::{EditOutcome, JobRecord, OutboxBatch};

const PROCEDURES_AT_ONCE: usize = 8;

#[derive(Clone)]
pub(super) enum Outcome {
    /// The part has taken effect, or had nothing to change.
    Done,
    /// Only its ticket can tell. If it has not taken effect, the text says why its job must wait.
    Unknown(Option<String>),
    /// It must be carried out again later, even if its ticket is gone.
    Repeat(String),
    TooLarge(String),
    Failed(String),
}

/// Parts of one job that go through one procedure, each with its place in the batch.
enum Procedure<'a> {
    Keyless(usize, &'a [NewRun]),
    Keyed(Vec<(usize, &'a NewRun)>),
    Cancel(usize, &'a str),
    Schedules(Vec<(usize, &'a ScheduleChange, bool)>),
}

struct Applier<'a, C> {
    client: &'a Client<C>,
    batch: &'a OutboxBatch,
    now: Time,
}

/// Returns an outcome for each part.
pub(super) async fn carry_out<C: Connection<Error: Clone + Display>>(
    client: &Client<C>,
    batch: &OutboxBatch,
    parts: &[Part],
    is_loading: impl AsyncFn(&str) -> bool,
) -> Result<Vec<Outcome>, C::Error> {
    let mut by_job = BTreeMap::<&str, Vec<(usize, &Work)>>::new();
    for (place, part) in parts.iter().enumerate() {
        by_job.entry(&part.job).or_default().push((place, &part.work));
    }
    let (applier, reader) = (Applier { client, batch, now: client.now().await? }, Ticketed::client(client, None));
    let jobs = few_at_once(by_job.keys().map(|name| reader.live_job(name))).await;

    let (mut outcomes, mut procedures) = (vec![Outcome::Unknown(None); parts.len()], Vec::new());
    for ((name, works), job) in by_job.iter().zip(&jobs) {
        let outcome = match job {
            Ok((job, cursor)) => {
                // The runs that share a ticket must all fit or none, so a batch may take a job past its limit.
                let room = if cursor.room() == 0 { 0 } else { u64::MAX / 2 };
                procedures
                    .extend(into_procedures(works).into_iter().map(|procedure| applier.make(procedure, job, room)));
                continue;
            }
            Err(Failure::Refused(Refusal::NoSuchJob(_))) if is_loading(name).await => {
                Outcome::Unknown(Some("no host has loaded the job yet".to_owned()))
            }
            Err(failure) => judge::<C>(failure),
        };
        works.iter().for_each(|(place, _)| outcomes[*place] = outcome.clone());
    }
    few_at_once(procedures).await.into_iter().flatten().for_each(|(place, outcome)| outcomes[place] = outcome);
    Ok(outcomes)
}

fn into_procedures<'a>(works: &[(usize, &'a Work)]) -> Vec<Procedure<'a>> {
    let (mut procedures, mut runs, mut changes) = (Vec::new(), Vec::new(), Vec::new());
    for &(place, work) in works {
        match work {
            Work::Keyless(runs, _) => procedures.push(Procedure::Keyless(place, runs)),
            Work::Keyed(Request::Cancel(key)) => procedures.push(Procedure::Cancel(place, key)),
            Work::Keyed(Request::Run(run)) => runs.push((place, run)),
            Work::Keyed(Request::Schedule { change, must_exist }) => changes.push((place, change, *must_exist)),
        }
    }
    procedures.extend(runs.chunks(RUNS_PER_COMMIT).map(|runs| Procedure::Keyed(runs.to_vec())));
    procedures.extend(changes.chunks(MAX_SCHEDULE_CHANGES).map(|changes| Procedure::Schedules(changes.to_vec())));
    procedures
}

impl<C: Connection<Error: Clone + Display>> Applier<'_, C> {
    async fn make(&self, procedure: Procedure<'_>, job: &JobRecord, room: u64) -> Vec<(usize, Outcome)> {
        let (client, ticket) = (Ticketed::client(self.client, None), |place| Some(self.batch.ticket(place)));
        let outcome = |failure: Option<&Failure<C::Error>>| failure.map_or(Outcome::Done, judge::<C>);
        match procedure {
            Procedure::Keyless(place, runs) => {
                let mut runs = runs.to_vec();
                runs[0].consumes = ticket(place);
                // Runs start in the order in which they are due, so each part is due just after the one before.
                let now = self.now + Duration::from_micros(place as u64);
                let answers = client.enqueue_all(job, runs, room, now).await;
                vec![(place, outcome(answers.iter().find_map(|answer| answer.as_ref().err())))]
            }
            Procedure::Keyed(runs) => {
                let ticketed = runs.iter().map(|&(place, run)| NewRun { consumes: ticket(place), ..run.clone() });
                let answers = client.enqueue_all(job, ticketed.collect(), room, self.now).await;
                runs.iter().zip(answers).map(|((place, _), answer)| (*place, outcome(answer.as_ref().err()))).collect()
            }
            Procedure::Cancel(place, key) => {
                let answer = Ticketed::client(self.client, ticket(place)).withdraw(job, key, None, self.now).await;
                vec![(place, outcome(answer.as_ref().err()))]
            }
            Procedure::Schedules(changes) => self.change_schedules(job, &changes).await,
        }
    }

    async fn change_schedules(
        &self,
        job: &JobRecord,
        parts: &[(usize, &ScheduleChange, bool)],
    ) -> Vec<(usize, Outcome)> {
        let mut changes = Vec::from_iter(parts.iter().map(|(_, change, _)| (*change).clone()));
        changes
            .iter_mut()
            .zip(parts)
            .for_each(|(change, (place, ..))| change.consumes = Some(self.batch.ticket(*place)));
        let answer = Ticketed::client(self.client, None).change_schedules(&job.name, &changes).await;
        let outcome = |(index, &(place, change, must_exist)): (usize, &(usize, &ScheduleChange, bool))| {
            let outcome = match &answer {
                Ok(edits) if must_exist && edits[index] == EditOutcome::Missing => {
                    Outcome::Failed(format!("the job has no schedule with the key {:?}", change.key()))
                }
                Ok(_) => Outcome::Done,
                // A rename that is under way can miss a schedule that has just been written.
                Err(Failure::Refused(busy @ Refusal::Busy(_))) => Outcome::Repeat(busy.to_string()),
                Err(failure) => judge::<C>(failure),
            };
            (place, outcome)
        };
        parts.iter().enumerate().map(outcome).collect()
    }
}

/// Only a refusal that is known to be final fails a row, so that no trouble that passes can lose one.
fn judge<C: Connection<Error: Display>>(failure: &Failure<C::Error>) -> Outcome {
    match failure {
        Failure::Spent => Outcome::Unknown(None),
        Failure::Refused(
            refusal @ (Refusal::NoSuchJob(_)
            | Refusal::Renamed { .. }
            | Refusal::Monitor
            | Refusal::KeyTaken { .. }
            | Refusal::KeyCancelled { .. }),
        ) => Outcome::Failed(refusal.to_string()),
        Failure::Refused(refusal) => Outcome::Unknown(Some(refusal.to_string())),
        Failure::Store(error) if C::is_rejection(error) => Outcome::TooLarge(error.to_string()),
        Failure::Store(error) => Outcome::Unknown(Some(error.to_string())),
    }
}

async fn few_at_once<F: Future>(work: impl IntoIterator<Item = F>) -> Vec<F::Output> {
    let (mut work, mut outputs) = (work.into_iter().peekable(), Vec::new());
    while work.peek().is_some() {
        outputs.extend(join_all(work.by_ref().take(PROCEDURES_AT_ONCE)).await);
    }
    outputs
}
