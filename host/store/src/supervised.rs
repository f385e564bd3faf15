//! What every back end gets for free: a bound on the calls in flight, a timeout on each, errors that name the store,
//! wake-ups beside its commits, and opening on first use.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use tokio::sync::{Notify, OnceCell, Semaphore};
use tokio::task::JoinHandle;
use wasmcron_model::{
    Attachment, HistoryQuery, Kind, Poll, Record, RecordId, Retention, Run, RunId, Scan, Snapshot, Write, duration,
};

use crate::url::BackEnd;
use crate::{NO_JOB, Options, Result, Store, StoreError, WakeUps};

/// A back end that sends all its calls over one connection may have this many times more of them in flight.
const MULTIPLEXED: usize = 16;
/// An upgrade may have to index or rewrite the whole history, which takes far longer than any other call.
pub const UPGRADE_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const ANNOUNCE_EVERY: Duration = Duration::from_millis(500);
/// How long a command waits for that wake-up, which would be lost if the command exited first.
const ANNOUNCE_WITHIN: Duration = Duration::from_secs(1);

pub struct Supervised {
    back_end: OnceCell<Arc<dyn Store>>,
    options: Options,
    announced: Mutex<Option<Instant>>,
    // Each kind of call has a queue of its own, so that a burst of reads holds up neither a poll nor a commit.
    polls: Queue,
    commits: Queue,
    records: Queue,
    /// Also counts, which only handlers and operators ask for.
    history: Queue,
    pruning: Queue,
}

/// Calls wait here for their turn. That wait does not count toward their timeout: a store with a long queue is slow,
/// not away.
struct Queue {
    in_flight: Semaphore,
    /// Fails the calls that wait, which would otherwise each sit out a timeout of their own, one after the other.
    timed_out: Notify,
}

impl Supervised {
    pub fn new(options: Options) -> Supervised {
        let is_multiplexed = matches!(options.url.back_end(), BackEnd::Redis | BackEnd::Nats | BackEnd::RabbitMq);
        let [polls, commits, records, history, pruning] = [1, 3, 3, 3, 1].map(|connections| Queue {
            in_flight: Semaphore::new(if is_multiplexed { connections * MULTIPLEXED } else { connections }),
            timed_out: Notify::new(),
        });
        let (back_end, announced) = Default::default();
        Supervised { back_end, options, announced, polls, commits, records, history, pruning }
    }

    pub async fn back_end(&self) -> Result<&Arc<dyn Store>> {
        if let Some(back_end) = self.back_end.get() {
            return Ok(back_end);
        }
        let opened =
            self.back_end.get_or_try_init(|| async { crate::open::connect(&self.options).await.map(Arc::from) });
        let opened = self.explain(tokio::time::timeout(self.options.timeout, opened).await.ok());
        opened.map_err(StoreError::full_as_unavailable)
    }

    /// Wakes the hosts that rest. It goes beside the commit, so that it adds no round trip.
    fn announce(&self, back_end: &Arc<dyn Store>, writes: &[Write]) -> Option<JoinHandle<()>> {
        let mut announced = self.announced.lock().unwrap_or_else(PoisonError::into_inner);
        let is_recent = announced.is_some_and(|at| at.elapsed() < ANNOUNCE_EVERY);
        if is_recent || writes.iter().all(|write| write.change.id().kind == Kind::Lease) {
            return None;
        }
        *announced = Some(Instant::now());
        let (back_end, timeout) = (back_end.clone(), self.options.timeout);
        Some(tokio::spawn(async move { drop(tokio::time::timeout(timeout, back_end.wake(NO_JOB)).await) }))
    }

    /// Only a commit that does not use the reserve has a use for [`StoreError::Full`], and it does not come here.
    async fn supervise<T>(&self, queue: &Queue, call: impl Future<Output = Result<T>>) -> Result<T> {
        self.in_turn(queue, call).await.map_err(StoreError::full_as_unavailable)
    }

    /// Drops `call` at the timeout.
    async fn in_turn<T>(&self, queue: &Queue, call: impl Future<Output = Result<T>>) -> Result<T> {
        let _turn = tokio::select! {
            biased;
            () = queue.timed_out.notified() => return self.explain(None),
            turn = queue.in_flight.acquire() => turn,
        };
        let answer = tokio::time::timeout(self.options.timeout, call).await;
        self.explain(answer.inspect_err(|_| queue.timed_out.notify_waiters()).ok())
    }

    /// `None` is an answer that did not come in time.
    fn explain<T>(&self, answer: Option<Result<T>>) -> Result<T> {
        let answer = answer.unwrap_or_else(|| Err(self.no_answer(self.options.timeout)));
        answer.map_err(|error| error.at(&self.options.url))
    }

    fn no_answer(&self, timeout: Duration) -> StoreError {
        let advice = self.options.url.back_end().timeout_advice();
        StoreError::Unavailable(format!("no answer within {}; {advice}", duration::format(timeout)))
    }
}

#[async_trait]
impl Store for Supervised {
    async fn commit(&self, writes: &[Write]) -> Result<Vec<bool>> {
        if writes.is_empty() {
            return Ok(vec![]);
        }
        let back_end = self.back_end().await?;
        let (announcement, commit) = (self.announce(back_end, writes), back_end.commit(writes));
        let won = if writes.iter().all(|write| write.uses_reserve) {
            self.supervise(&self.commits, commit).await?
        } else {
            self.in_turn(&self.commits, commit).await?
        };
        // Hosts may have gone back to rest during a slow commit.
        if let Some(announcement) = self.announce(back_end, writes).or(announcement).filter(|_| !self.options.create) {
            let _ = tokio::time::timeout(ANNOUNCE_WITHIN, announcement).await;
        }
        Ok(won)
    }

    async fn poll(&self, poll: Poll) -> Result<Snapshot> {
        self.supervise(&self.polls, self.back_end().await?.poll(poll)).await
    }

    async fn get(&self, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        if ids.is_empty() {
            return Ok(vec![]);
        }
        self.supervise(&self.records, self.back_end().await?.get(ids)).await
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Record>> {
        self.supervise(&self.records, self.back_end().await?.scan(scan)).await
    }

    async fn count(&self, kind: Kind, prefix: &str) -> Result<u64> {
        self.supervise(&self.history, self.back_end().await?.count(kind, prefix)).await
    }

    async fn runs(&self, ids: &[RunId]) -> Result<Vec<Option<Run>>> {
        if ids.is_empty() {
            return Ok(vec![]);
        }
        self.supervise(&self.history, self.back_end().await?.runs(ids)).await
    }

    async fn history(&self, query: &HistoryQuery) -> Result<Vec<Run>> {
        self.supervise(&self.history, self.back_end().await?.history(query)).await
    }

    async fn attachments(&self, run: &RunId, prefix: &str, after: Option<&str>) -> Result<Vec<Attachment>> {
        self.supervise(&self.history, self.back_end().await?.attachments(run, prefix, after)).await
    }

    async fn prune(&self, retentions: &[Retention]) -> Result<()> {
        self.supervise(&self.pruning, self.back_end().await?.prune(retentions)).await
    }

    async fn format(&self) -> Result<i64> {
        self.supervise(&self.records, self.back_end().await?.format()).await
    }

    async fn leases_before_upgrade(&self) -> Result<Vec<Record>> {
        self.supervise(&self.records, self.back_end().await?.leases_before_upgrade()).await
    }

    async fn upgrade(&self) -> Result<()> {
        let answer = tokio::time::timeout(UPGRADE_TIMEOUT, self.back_end().await?.upgrade()).await;
        let answer = answer.unwrap_or_else(|_| Err(self.no_answer(UPGRADE_TIMEOUT)));
        answer.map_err(|error| error.full_as_unavailable().at(&self.options.url))
    }

    async fn require_room(&self) -> Result<()> {
        self.in_turn(&self.records, self.back_end().await?.require_room()).await
    }

    async fn wake(&self, job: &str) -> Result<()> {
        self.supervise(&self.records, self.back_end().await?.wake(job)).await
    }

    async fn listen(&self) -> Result<Option<WakeUps>> {
        self.explain(tokio::time::timeout(self.options.timeout, self.back_end().await?.listen()).await.ok())
    }

    async fn warnings(&self) -> Result<Vec<String>> {
        self.supervise(&self.history, self.back_end().await?.warnings()).await
    }
}
