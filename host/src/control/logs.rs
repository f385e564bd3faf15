//! What handlers wrote, and how their attempts ended, in order and as it arrives.

use serde::{Deserialize, Serialize};
use wasmcron_model::{Attempt, LOG_DROPPED, LOG_PREFIX, Outcome, Run, RunId, Status, Time};
use wasmcron_protocol::stored::{Cursor, LogEntry, decode};

use super::runs::parse_run_id;
use super::{Control, Error, Result, with_retries};

/// The statuses of a run that has attempts, open ones first: one that ends between two queries is still found.
pub(super) const STARTED: [Status; 5] =
    [Status::Running, Status::Waiting, Status::Succeeded, Status::Failed, Status::Cancelled];
/// History is ordered by slot and not by start, so a search for recent attempts goes on past this many older ones.
const LOOK_PAST: usize = 31;

#[derive(Debug, Serialize, schemars::JsonSchema)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum LogEvent {
    Start { run: RunId, attempt: u32, at: Time, job: String, slot: Time, shard: u32, shards: u32, host: String },
    Line { run: RunId, attempt: u32, at: Time, level: String, text: String },
    End(AttemptEnd),
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct AttemptEnd {
    pub run: RunId,
    pub attempt: u32,
    pub at: Time,
    #[serde(flatten)]
    pub details: Attempt,
    pub result: Option<String>,
    /// The attempt succeeded, and the run went on.
    pub more: bool,
}

/// Whose log it is.
#[derive(Clone, Debug)]
pub enum Subject {
    Job(String),
    Run(RunId),
}

/// A place in the log of a run, or of a job's runs.
pub struct LogReader {
    pub(super) control: Control,
    pub subject: Subject,
    /// The job's attempts up to this fence have been found.
    fence: Option<u64>,
    open: Vec<Position>,
}

/// How much of one run's log has been read.
#[derive(Clone)]
struct Position {
    run: RunId,
    /// The last attachment that was read.
    after: Option<String>,
    /// The numbers of the last attempts whose start and end were told.
    started: u32,
    ended: u32,
}

/// How much of one run's log a caller has, for a caller that keeps no reader. The default is nothing.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Bookmark {
    after: Option<String>,
    started: u32,
    ended: u32,
}

impl Control {
    /// What the run's log has gained since the bookmark, and the bookmark for next time.
    pub async fn log_since(&self, run: &Run, bookmark: Bookmark) -> Result<(Vec<LogEvent>, Bookmark)> {
        let Bookmark { after, started, ended } = bookmark;
        if after.as_deref().is_some_and(|after| !super::lookup::is_storable(after)) {
            return Err(Error::Invalid("`after` names no place in a log".to_owned()));
        }
        let (mut position, mut events) =
            (Position { after, started, ended, ..Position::new(run.id.clone()) }, Vec::new());
        if run.attempts.last().is_some_and(|last| last.number > ended) {
            position.read(self, &mut events).await?;
        }
        let Position { after, started, ended, .. } = position;
        Ok((events, Bookmark { after, started, ended }))
    }

    /// A job's log begins with its latest run that has attempts.
    pub async fn logs(&self, job_or_run: &str) -> Result<LogReader> {
        let (subject, open) = if self.is_job(job_or_run).await? {
            (Subject::Job(job_or_run.to_owned()), Vec::new())
        } else if let Some(run) = self.find_run(job_or_run).await? {
            (Subject::Run(run.id.clone()), vec![Position::new(run.id)])
        } else if parse_run_id(job_or_run).is_some() {
            return Err(Error::NoSuchRun(job_or_run.to_owned()));
        } else {
            return Err(self.missing_job(job_or_run).await?);
        };
        Ok(LogReader { control: self.clone(), subject, fence: None, open })
    }

    /// A run's log so far.
    pub(super) async fn log_of(&self, run: &RunId) -> Result<Vec<LogEvent>> {
        let mut events = Vec::new();
        Position::new(run.clone()).read(self, &mut events).await?;
        Ok(events)
    }

    /// The runs with an attempt after the fence `seen`, each with its latest fence, in order. Without `seen` it is only
    /// the run that started last.
    async fn started_since(&self, job: &str, seen: Option<u64>) -> Result<Vec<(u64, RunId)>> {
        // A job of an older format has no cursor to tell whether anything has started.
        let cursor = self.record(Cursor::id(job)).await?.as_ref().map(decode::<Cursor>).transpose()?;
        let newest = cursor.as_ref().map_or(u64::MAX, |cursor| cursor.fence);
        if Some(newest) <= seen {
            return Ok(Vec::new());
        }
        let is_new = |attempt: &&Attempt| Some(attempt.fence) > seen && attempt.fence <= newest;
        let fence = |run: &Run| run.attempts.iter().rfind(is_new).map(|attempt| (attempt.fence, run.id.clone()));
        let mut found = Vec::from_iter(cursor.and_then(|cursor| fence(&cursor.run?.row)));
        for status in STARTED {
            let mut rows = self.rows(Some(job), Some(status), None);
            let mut passed = 0;
            while passed <= LOOK_PAST
                && let Some(row) = rows.next().await?
            {
                let new = fence(&row);
                passed += usize::from(new.is_none() || seen.is_none());
                found.extend(new);
            }
        }
        found.sort_unstable();
        found.dedup();
        let unwanted = if seen.is_none() { found.len().saturating_sub(1) } else { 0 };
        Ok(found.split_off(unwanted))
    }
}

impl LogReader {
    /// What has been added since the last call.
    pub async fn read(&mut self) -> Result<Vec<LogEvent>> {
        let (fence, open, events) = self.advance().await?;
        (self.fence, self.open) = (fence, open);
        Ok(events)
    }

    /// Reads as [`LogReader::read`] does, but rides out a store that is away.
    pub async fn read_with_retries(&mut self) -> Result<Vec<LogEvent>> {
        let (fence, open, events) = with_retries(|| self.advance()).await?;
        (self.fence, self.open) = (fence, open);
        Ok(events)
    }

    /// Whether nothing more can come. A job's log has no end.
    pub fn is_finished(&self) -> bool {
        matches!(self.subject, Subject::Run(_)) && self.open.is_empty()
    }

    /// Changes nothing, so that a read which fails half-way loses no line.
    async fn advance(&self) -> Result<(Option<u64>, Vec<Position>, Vec<LogEvent>)> {
        let (mut fence, mut positions) = (self.fence, self.open.clone());
        if let Subject::Job(name) = &self.subject {
            self.control.require_job(name).await?;
            for (started, run) in self.control.started_since(name, self.fence).await? {
                if positions.iter().all(|position| position.run != run) {
                    positions.push(Position::new(run));
                }
                fence = Some(started);
            }
            fence.get_or_insert(0);
        }
        let (mut open, mut events) = (Vec::new(), Vec::new());
        for mut position in positions {
            if position.read(&self.control, &mut events).await? {
                open.push(position);
            }
        }
        Ok((fence, open, events))
    }
}

impl Position {
    fn new(run: RunId) -> Position {
        Position { run, after: None, started: 0, ended: 0 }
    }

    /// Tells whether more may follow.
    async fn read(&mut self, control: &Control, events: &mut Vec<LogEvent>) -> Result<bool> {
        // The row comes first: once it shows an attempt as ended, that attempt's log is all there.
        let Some(run) = control.store.run(&self.run).await? else { return Ok(false) };
        let latest = run.attempts.last().map_or(0, |attempt| attempt.number);
        for piece in control.store.attachments(&self.run, LOG_PREFIX, self.after.as_deref()).await? {
            let entries = LogEntry::decode(&piece);
            if run.status.is_open() && entries.first().is_some_and(|entry| entry.attempt > latest) {
                break;
            }
            for LogEntry { at, attempt, level, text } in entries {
                self.tell_attempts(&run, attempt, events);
                events.push(LogEvent::Line { run: run.id.clone(), attempt, at, level, text });
            }
            self.after = Some(piece.name);
        }
        if let Some(last) = run.attempts.last().filter(|_| self.after.is_none() && !run.status.is_open())
            && !control.store.attachments(&self.run, LOG_DROPPED, None).await?.is_empty()
        {
            self.tell_attempts(&run, latest, events);
            let text = "this run's log was dropped to keep the job's logs within `keep_logs`".to_owned();
            events.push(LogEvent::Line {
                run: run.id.clone(),
                attempt: latest,
                at: last.started,
                level: "warn".into(),
                text,
            });
        }
        self.tell_attempts(&run, u32::MAX, events);
        Ok(run.status.is_open())
    }

    /// Tells of the starts and ends that come before the lines of attempt `until`.
    fn tell_attempts(&mut self, run: &Run, until: u32, events: &mut Vec<LogEvent>) {
        for details in run.attempts.iter().take_while(|details| details.number <= until) {
            let attempt = details.number;
            if attempt > self.started {
                self.started = attempt;
                let (job, host) = (run.job.clone(), details.host.clone());
                events.push(LogEvent::Start {
                    run: run.id.clone(),
                    attempt,
                    at: details.started,
                    job: job.into(),
                    slot: run.slot,
                    shard: run.shard,
                    shards: details.shards,
                    host: host.into(),
                });
            }
            if let Some(at) = details.ended.filter(|_| attempt > self.ended && attempt < until) {
                self.ended = attempt;
                let is_last = run.attempts.last() == Some(details);
                let result = run.result.clone().filter(|_| is_last);
                let more = details.outcome == Outcome::Succeeded && !(is_last && run.status == Status::Succeeded);
                events.push(LogEvent::End(AttemptEnd {
                    run: run.id.clone(),
                    attempt,
                    at,
                    details: details.clone(),
                    result,
                    more,
                }));
            }
        }
    }
}
