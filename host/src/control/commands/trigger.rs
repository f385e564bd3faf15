//! Extra runs, one at a time or in batches.
//!
//! Requests for one job that come while a commit is in flight share the next one.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use serde::Serialize;
use tokio::time::Instant;
use wasmcron_model::{Run, RunId, Status, Time};
use wasmcron_protocol::client::{Caller, Enqueued, NewRun};
use wasmcron_protocol::stored::JobRecord;

use super::sharing::{Requests, Shared};
use crate::control::why::standstill;
use crate::control::{Control, Error, Result, RunView};

const MAX_BATCH: usize = 1_000;
/// A batch of this size gains nothing by sharing a commit, and need not wait for one.
const LARGE_BATCH: usize = 200;
/// While requests keep coming, what was read of their job and of the fleet serves for this long.
const REREAD_AFTER: Duration = Duration::from_millis(250);

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Triggered {
    #[serde(flatten)]
    pub run: Known,
    /// The same request had been made with this key, so this is its run.
    pub duplicate: bool,
    /// The key's run was waiting, and has been given this request's time, input and group.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replaced: bool,
    /// The run is stored, but no host can start it at present, and this says why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// What is known of a run. A key may be remembered for longer than its run's history.
#[derive(Debug, Serialize, schemars::JsonSchema)]
#[serde(untagged)]
pub enum Known {
    Run(Box<RunView>),
    Pruned { id: RunId, job: String },
}

pub type Triggers = Shared<Vec<NewRun>, Result<Stored>>;

pub struct Stored {
    runs: Vec<Result<Enqueued>>,
    warning: Option<String>,
}

/// What has been read of a job.
struct Target {
    job: Arc<JobRecord>,
    room: u64,
    /// The store's clock at `read_at`.
    clock: Time,
    read_at: Instant,
    hosts: Option<Hosts>,
}

#[derive(Clone)]
struct Hosts {
    hold_the_job: bool,
    warning: Option<String>,
}

impl Known {
    pub fn id(&self) -> &RunId {
        match self {
            Known::Run(view) => &view.run.id,
            Known::Pruned { id, .. } => id,
        }
    }

    pub fn row(&self) -> Option<&Run> {
        if let Known::Run(view) = self { Some(&view.run) } else { None }
    }
}

impl Target {
    fn now(&self) -> Time {
        self.clock + self.read_at.elapsed()
    }

    fn warning(&self) -> Option<String> {
        self.hosts.as_ref()?.warning.clone()
    }

    /// Whether a wake-up would make a host start one of these runs.
    fn can_start_any(&self, runs: &[Result<Enqueued>]) -> bool {
        let is_due = |run: &Enqueued| run.row.as_ref().and_then(|row| row.due).is_some_and(|due| due <= self.now());
        self.warning().is_none() && runs.iter().flatten().any(is_due)
    }
}

impl Control {
    /// A request of this operator, for a run that is due at once.
    pub fn new_run(&self) -> NewRun {
        NewRun::new(Caller::Operator((*self.origin).into()))
    }

    pub async fn trigger(&self, name: &str, run: NewRun) -> Result<Triggered> {
        run.check().map_err(Error::Invalid)?;
        self.store_runs(name, vec![run]).await?.remove(0)
    }

    /// Stores nothing unless every item is valid. Each item then has an answer of its own.
    pub async fn trigger_all(&self, name: &str, mut runs: Vec<NewRun>) -> Result<Vec<Result<Triggered>>> {
        if runs.len() > MAX_BATCH {
            let count = runs.len();
            return Err(Error::Invalid(format!(
                "a batch holds at most {MAX_BATCH} runs, and this has {count}; split it"
            )));
        }
        for (index, run) in runs.iter_mut().enumerate() {
            run.check().map_err(|why| Error::in_batch(index, why))?;
            run.caller = Caller::Batch((*self.origin).into());
        }
        self.store_runs(name, runs).await
    }

    async fn store_runs(&self, name: &str, runs: Vec<NewRun>) -> Result<Vec<Result<Triggered>>> {
        let inputs = Vec::from_iter(runs.iter().map(|run| run.input.clone()));
        let Stored { runs, warning } = if runs.len() < LARGE_BATCH {
            self.triggers.ask(name, runs, |requests| self.clone().serve_triggers(requests)).await?
        } else {
            self.store_alone(name, runs).await?
        };
        let mut answers = Vec::with_capacity(runs.len());
        for (run, mut input) in runs.into_iter().zip(inputs) {
            // A key of the last release has no request to compare with, so its run may have another input.
            if let Ok(Enqueued { row: Some(row), duplicate: true, .. }) = &run {
                input = self.input_of(row).await.unwrap_or(input);
            }
            answers.push(run.map(|Enqueued { id, row, duplicate, replaced }| Triggered {
                warning: warning.clone().filter(|_| row.as_ref().is_some_and(|row| row.status == Status::Waiting)),
                run: match row {
                    Some(run) => Known::Run(Box::new(RunView { run, input })),
                    None => Known::Pruned { id, job: name.to_owned() },
                },
                duplicate,
                replaced,
            }));
        }
        Ok(answers)
    }

    async fn store_alone(&self, name: &str, runs: Vec<NewRun>) -> Result<Stored> {
        let mut target = self.read_target(name).await?;
        let runs = self.enqueue(&mut target, runs).await;
        if target.can_start_any(&runs) {
            self.wake(name).await;
        }
        Ok(Stored { runs, warning: target.warning() })
    }

    async fn serve_triggers(self, mut requests: Requests<Vec<NewRun>, Result<Stored>>) {
        let (name, mut known, mut owes_wake_up) = (requests.job.clone(), None::<Target>, false);
        while let Some(mut waiting) = requests.take().await {
            let target = match known.take().filter(|target| target.read_at.elapsed() < REREAD_AFTER) {
                Some(target) => Ok(target),
                None => self.read_target(&name).await,
            };
            let mut target = match target {
                Ok(target) => target,
                Err(error) => {
                    waiting.into_iter().for_each(|(_, answer)| drop(answer.send(Err(error.clone()))));
                    continue;
                }
            };
            let counts = Vec::from_iter(waiting.iter().map(|(runs, _)| runs.len()));
            let runs = Vec::from_iter(waiting.iter_mut().flat_map(|(runs, _)| std::mem::take(runs)));
            let wake = OptionFuture::from(owes_wake_up.then(|| self.wake(&name)));
            let (answers, _) = tokio::join!(self.enqueue(&mut target, runs), wake);
            owes_wake_up = target.can_start_any(&answers);
            // A command exits once it has its answer. Otherwise the wake-up can go along with the next commit.
            if owes_wake_up && requests.is_empty() {
                owes_wake_up = false;
                self.wake(&name).await;
            }
            let mut answers = answers.into_iter();
            for ((_, answer), count) in waiting.into_iter().zip(counts) {
                drop(
                    answer.send(Ok(Stored { runs: answers.by_ref().take(count).collect(), warning: target.warning() })),
                );
            }
            known = Some(target);
        }
    }

    async fn read_target(&self, name: &str) -> Result<Target> {
        let client = self.client();
        let clock = async { Ok((client.now().await?, Instant::now())) };
        let ((job, cursor), (clock, read_at), ()) =
            tokio::try_join!(self.on_job(name, client.live_job(name)), clock, self.require_room())?;
        Ok(Target { job, room: cursor.room(), clock, read_at, hosts: None })
    }

    async fn enqueue(&self, target: &mut Target, runs: Vec<NewRun>) -> Vec<Result<Enqueued>> {
        let (client, job, now) = (self.client(), &target.job, target.now());
        // The runs are stored in any case, so a failure to look at the hosts is none of the command's.
        let hosts = async { if target.hosts.is_some() { target.hosts.clone() } else { self.hosts_of(job).await.ok() } };
        let (answers, hosts) = tokio::join!(client.enqueue_all(job, runs, target.room, now), hosts);
        // With no host to do so, the job's cursor is made to count the runs.
        if hosts.as_ref().is_some_and(|hosts| !hosts.hold_the_job) {
            let _ = client.deliver(&job.name).await;
        }
        let added = answers.iter().flatten().filter(|run| !run.duplicate && !run.replaced).count();
        (target.room, target.hosts) = (target.room.saturating_sub(added as u64), hosts);
        answers
    }

    async fn hosts_of(&self, job: &JobRecord) -> Result<Hosts> {
        let (fleet, pauses) = tokio::try_join!(self.fleet_for(&job.name), self.namespace_pauses())?;
        let warning = standstill(job, &pauses, &fleet).map(|obstacle| obstacle.warning(&job.name));
        Ok(Hosts { hold_the_job: fleet.holders(&job.name).next().is_some(), warning })
    }
}
