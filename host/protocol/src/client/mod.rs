//! What operators and handlers ask for, and the chores that take many requests.
//!
//! Each is a procedure over a [`Connection`], and does no I/O of its own, so the simulator runs these very procedures.
//! None is conditional on a cursor that hosts keep changing, so none can starve. Each write can be sent twice.
//!
//! | module | does |
//! |---|---|
//! | `new_run`, `enqueue` | checks and adds runs, and moves those that wait |
//! | `keys` | finds and cancels the run of a key |
//! | `commands` | cancels, retries and backfills, by message |
//! | `orders` | cancels and retries many runs, page by page |
//! | `schedules`, `keyed_upkeep` | changes and reads keyed schedules, and sees to all of a job's at once |
//! | `pauses` | pauses a job or the namespace |
//! | `removal`, `clearing` | deletes and renames a job, and clears up after one |
//! | `upkeep` | expires records, and repairs rows after a wrong clock |

mod clearing;
mod commands;
mod enqueue;
mod keyed_upkeep;
mod keys;
mod new_run;
mod orders;
mod pauses;
mod removal;
mod schedules;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use wasmcron_model::{Name, RecordId, Run, RunId, Snapshot, Time, Version, Write};

pub use enqueue::Enqueued;
pub(crate) use enqueue::{INPUT_BYTES_PER_COMMIT, RUNS_PER_COMMIT};
pub use new_run::{Caller, MAX_INPUT_BYTES, NewRun, When, check_key, check_label};
pub use pauses::{Brake, NamespacePause};
pub use schedules::{KeyedSchedule, MAX_SCHEDULE_CHANGES, ScheduleChange, check_schedule_key};

use crate::stored::{Action, Cursor, JobRecord, Life, Parent, StoredJob, Unreadable, decode, is_keyed, job_of};
use crate::{Found, Read, Refusal, Tokens};

/// How long a procedure waits in all before it gives up.
const GIVE_UP_AFTER: Duration = Duration::from_secs(20);

/// A store, as a procedure sees it. A request that fails is sent again for a while before its error is returned. A write
/// that had landed then reads as lost, and the procedure finds out by reading.
pub trait Connection {
    type Error: From<Refusal> + From<Unreadable>;

    /// A poll that asks for no due records.
    fn snapshot(&self) -> impl Future<Output = Result<Snapshot, Self>>;
    fn read(&self, read: Read) -> impl Future<Output = Result<Found, Self>>;
    fn commit(&self, writes: Vec<Write>) -> impl Future<Output = Result<Vec<bool>, Self>>;
    /// Whether the store has said that it will never take a write as it is, as when that is too large.
    fn is_rejection(_error: &Self::Error) -> bool {
        false
    }
    fn sleep(&self, duration: Duration) -> impl Future<Output = ()>;
    /// A random number.
    fn token(&self) -> u64;
}

pub struct Client<C> {
    pub(crate) connection: C,
    pub(crate) namespace: Name,
    /// Who asks, as the audit log names them.
    origin: String,
}

type Result<T, C> = std::result::Result<T, <C as Connection>::Error>;

/// What one step of a longer procedure has come to.
#[derive(PartialEq, Eq)]
enum Step {
    Taken,
    /// The step must wait for something, or its write has lost.
    Blocked,
    /// There was nothing left to do.
    Finished,
}

impl From<bool> for Step {
    fn from(won: bool) -> Step {
        if won { Step::Taken } else { Step::Blocked }
    }
}

/// Paces the tries of a procedure, and ends them.
struct Tries {
    waited: Duration,
    count: u32,
}

impl Tries {
    fn new() -> Tries {
        Tries { waited: Duration::ZERO, count: 0 }
    }

    /// Waits before the next try, or returns false when the time is up.
    async fn wait(&mut self, connection: &impl Connection) -> bool {
        let longest = Duration::from_millis((2 << self.count.min(7)).min(200));
        let pause = longest / 2 + longest / 2 * (connection.token() % 100) as u32 / 100;
        (self.waited, self.count) = (self.waited + pause, self.count + 1);
        connection.sleep(pause).await;
        self.waited < GIVE_UP_AFTER
    }
}

impl<C: Connection> Client<C> {
    pub fn new(connection: C, namespace: &str, origin: &str) -> Client<C> {
        Client { connection, namespace: namespace.into(), origin: origin.to_owned() }
    }

    /// On the store's clock.
    pub async fn now(&self) -> Result<Time, C> {
        Ok(self.connection.snapshot().await?.now)
    }

    /// A job that takes requests, and its cursor.
    pub async fn live_job(&self, name: &str) -> Result<(Arc<JobRecord>, Cursor), C> {
        let (stored, cursor) = self.job_and_cursor(name).await?;
        let (_, job) = live(name, stored)?;
        Ok((job, cursor.ok_or_else(|| Refusal::NoSuchJob(name.to_owned()))?.1))
    }

    async fn job_and_cursor(&self, name: &str) -> Result<(Option<(Version, StoredJob)>, Option<(Version, Cursor)>), C> {
        let ids = [JobRecord::id(name), Cursor::id(name)];
        let found = self.connection.read(Read::Get(ids.to_vec())).await?;
        Ok((body(&found, &ids[0])?, body(&found, &ids[1])?))
    }

    /// The cursor at an address, with the job that it follows. A key that has no cursor gets a vacant one.
    async fn cursor_at(&self, address: &str) -> Result<Option<(Arc<JobRecord>, Option<Version>, Cursor)>, C> {
        let (stored, own) = self.job_and_cursor(job_of(address)).await?;
        let Some(job) = stored.and_then(|(_, stored)| stored.job().cloned()) else { return Ok(None) };
        if !is_keyed(address) {
            return Ok(own.map(|(version, cursor)| (job, Some(version), cursor)));
        }
        let (version, cursor) = match self.get(Cursor::id(address)).await? {
            Some((version, cursor)) => (Some(version), cursor),
            None if job.is_live() => (None, Cursor::vacant(self.now().await?)),
            None => return Ok(None),
        };
        let job = Parent::new(job, own.map(|(_, own)| own)).job_for(address, &cursor);
        Ok(Some((Arc::new(job), version, cursor)))
    }

    async fn get<T: DeserializeOwned>(&self, id: RecordId) -> Result<Option<(Version, T)>, C> {
        Ok(body(&self.connection.read(Read::Get(vec![id.clone()])).await?, &id)?)
    }

    async fn row(&self, id: &RunId) -> Result<Option<Run>, C> {
        Ok(self.connection.read(Read::Runs(vec![id.clone()])).await?.rows.pop())
    }

    async fn commit(&self, write: Write) -> Result<bool, C> {
        Ok(self.connection.commit(vec![write]).await? == [true])
    }

    /// Waits before another try at a record that someone else has changed.
    async fn try_again(&self, tries: &mut Tries, what: &str) -> Result<(), C> {
        if tries.wait(&self.connection).await { Ok(()) } else { Err(Refusal::Contended(format!("{what:?}")).into()) }
    }

    pub(crate) fn tokens(&self) -> Tokens {
        Tokens::new(self.connection.token())
    }

    pub(crate) fn action(&self, action: &str, job: &str, at: Time) -> Action {
        Action { at, action: action.into(), job: job.into(), run: None, detail: None, origin: self.origin.clone() }
    }
}

fn body<T: DeserializeOwned>(found: &Found, id: &RecordId) -> std::result::Result<Option<(Version, T)>, Unreadable> {
    found.record(id).map(|record| Ok((record.version, decode(record)?))).transpose()
}

fn live(name: &str, stored: Option<(Version, StoredJob)>) -> std::result::Result<(Version, Arc<JobRecord>), Refusal> {
    let renamed = |new: &Name| Refusal::Renamed { old: name.to_owned(), new: new.to_string() };
    match stored {
        Some((version, StoredJob::Job(job))) => match &job.life {
            Life::Live => Ok((version, job)),
            Life::Moving { .. } | Life::Deleting { .. } | Life::Receiving { .. } => Err(Refusal::Busy(name.to_owned())),
        },
        Some((_, StoredJob::Tombstone(tombstone))) => {
            Err(tombstone.renamed_to.as_ref().map_or_else(|| Refusal::NoSuchJob(name.to_owned()), renamed))
        }
        None => Err(Refusal::NoSuchJob(name.to_owned())),
    }
}
